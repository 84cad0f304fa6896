"""The files that name a set's numbered classes: a YOLO data.yaml, classes.txt and their like."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

from ganzoo.core import UserError
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import class_name, folder_of, name_of
from ganzoo.data.formats.sheet import located
from ganzoo.files.parsing import load_yaml

LIST_NAMES = ("classes.txt", "_classes.txt", "labels.txt", "class_names.txt", "labelmap.txt", "predefined_classes.txt")


def is_class_list(file: str) -> bool:
    return name_of(file) in LIST_NAMES or name_of(file).endswith((".names", ".labels"))


def yolo_descriptions(listing: Listing) -> dict[str, dict[str, Any]]:
    """The YAML files that describe a YOLO set. One that does not claim to may hold anything."""
    found = {}
    for file in listing.with_suffix(".yaml", ".yml"):
        if re.search(r"""(^|[\s{,])["']?(names|kpt_shape|train|val)["']?\s*:""", listing.glimpse(file)):
            try:
                document = load_yaml(listing.text(file), as_text=True)
            except ValueError as error:
                if name_of(file).startswith("data") or "names" in listing.glimpse(file):
                    raise UserError(f"{file} cannot be read: {str(error).rstrip('.')}. Mend or remove it.") from None
                continue
            if isinstance(document, dict):
                found[file] = {key.casefold(): value for key, value in document.items()}
    return {file: found[file] for file in listing.preferred(list(found))}


def listed_names(listing: Listing, file: str, numbers: Collection[int]) -> dict[int, str]:
    """One name a line. Some tools count a blank line as a class and some do not, so the `numbers` in use decide."""
    lines = [line.strip().rstrip(",;\t").strip('"') for line in listing.text(file).splitlines()]
    counting = {number: class_name(line) for number, line in enumerate(lines) if line.strip()}
    skipping = dict(enumerate(counting.values()))
    readings = [skipping] if listing.options.literal else [skipping, counting]
    fitting = [names for names in readings if names.keys() >= set(numbers)]
    if (
        len(fitting) == 2
        and (odd := next((n for n in sorted(numbers) if skipping[n] != counting[n]), None)) is not None
    ):
        raise UserError(
            f"{file} has a blank line, so class {odd} could be {skipping[odd]} or {counting[odd]}. "
            "Remove the line, or write a name on it."
        )
    return fitting[0] if fitting else skipping


class ClassLists:
    """A label file's classes are named by the nearest list above it. With none there, all other lists must agree."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing

    @cached_property
    def descriptions(self) -> dict[str, dict[str, Any]]:
        found = yolo_descriptions(self.listing)
        return {file: own for file, own in found.items() if own.keys() & {"names", "kpt_shape"}}

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        texts = filter(is_class_list, self.listing.with_suffix(".txt", ".names", ".labels"))
        described = [file for file, own in self.descriptions.items() if isinstance(own.get("names"), list | dict)]
        found: dict[str, list[str]] = {}
        for file in self.listing.preferred([*described, *texts]):
            found.setdefault(folder_of(file), []).append(file)
        return found

    def lists_for(self, file: str) -> tuple[str, ...]:
        folder = folder_of(file)
        while folder and folder not in self._by_folder:
            folder = folder_of(folder)
        return tuple(self._by_folder.get(folder) or (name for own in self._by_folder.values() for name in own))

    def _read(self, file: str, numbers: Collection[int]) -> dict[int, str]:
        if file not in self.descriptions:
            return listed_names(self.listing, file, numbers)
        names = self.descriptions[file]["names"]
        with located(f"{file}, names", "a list of names, or a name for each number"):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): class_name(label) for number, label in pairs}

    def names_for(self, file: str, numbers: Collection[int]) -> dict[int, str]:
        """Without any list, classes are called by their numbers."""
        lists = {
            own: self._read(own, numbers) for own in self.lists_for(file)[: 1 if self.listing.options.literal else None]
        }
        self.listing.used.update(lists)
        first, names = next(iter(lists.items()), ("", {number: str(number) for number in numbers}))
        for other, theirs in lists.items():
            if (odd := next((n for n in sorted(numbers) if names.get(n) != theirs.get(n)), None)) is not None:
                raise UserError(
                    f"{first} calls class {odd} {names.get(odd, 'nothing')}, and {other} calls it "
                    f"{theirs.get(odd, 'nothing')}. Choose one, as in data.annotations={first}."
                )
        return names
