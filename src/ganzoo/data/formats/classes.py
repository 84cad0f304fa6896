"""Photos' classes: from a dataset.json or a table that names them, or else from their folders."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from ganzoo.core import UserError, check_choice
from ganzoo.data.formats.finder import Finder
from ganzoo.data.formats.listing import Listing, Options
from ganzoo.data.formats.names import (
    Layout,
    class_name,
    clean_path,
    name_of,
    role_of,
    spelling_notes,
    split_in_column,
    split_word,
    title_of,
    usual_spellings,
)
from ganzoo.data.formats.sheet import flag, located
from ganzoo.data.formats.tables import FILE_TITLES, LABEL_TITLES, cell
from ganzoo.data.manifest import UNLISTED, Manifest, Photo
from ganzoo.files.parsing import load_json

Row = tuple[str, str | None, str | None]  # a path, its class and its split


def _label(value: object) -> str | None:
    """A spreadsheet may write class 3 as 3.0."""
    return None if value in (None, "") else re.sub(r"^(\d+)[.,]0+$", r"\1", class_name(value))


def _stylegan(listing: Listing, file: str) -> Iterator[Row]:
    if '"labels"' in listing.glimpse(file):
        with located(file, 'a list of "labels", each a path and one class'):
            rows = load_json(listing.content(file)).get("labels") or []
            for path, label in rows if isinstance(rows, list) and all(isinstance(row, list) for row in rows) else []:
                yield path, _label(label), None


def _json_lines(listing: Listing, file: str) -> Iterator[Row]:
    for place, line in enumerate(listing.text(file).splitlines(), 1):
        with located(f"{file}, line {place}", "a JSON object with a file_name"):
            if row := load_json(line) if line.strip() else None:
                yield row["file_name"], _label(cell(row, LABEL_TITLES)), split_in_column(row.get("split"))


def _table(listing: Listing, file: str) -> Iterator[Row]:
    """A column of labels, or in Roboflow's _classes.csv a column of 0 and 1 for each class."""
    records = listing.records(file, FILE_TITLES) if re.search("file|image|path|id", listing.glimpse(file), re.I) else []
    one_hot = records and name_of(file) == "_classes.csv"
    spelt = {title_of(title): title for _, cells in listing.table(file)[:5] for title in cells} if one_hot else {}
    for place, row in records:
        with located(f"{file}, row {place}", "a file name and one class"):
            label = _label(cell(row, LABEL_TITLES))
            if one_hot:
                marked = [spelt.get(key, key) for key, value in row.items() if key not in FILE_TITLES and flag(value)]
                label = " + ".join(marked) or None
            yield cell(row, FILE_TITLES), label, split_in_column(row.get("split"))


READERS = {"dataset.json": _stylegan, "metadata.jsonl": _json_lines, "metadata.csv": _table, "_classes.csv": _table}


def described(listing: Listing, photos: list[Photo]) -> list[Photo]:
    """With the classes and splits that such files give. data.annotations may name a table that is called otherwise."""
    options, chosen = listing.options, listing.chosen("annotations")
    files = listing.with_suffix(".json", ".jsonl", ".csv")
    files = [file for file in files if name_of(file) in READERS or (file in chosen and name_of(file).endswith(".csv"))]
    wanted = (options.classes is True or options.keep) and options.classes != "leaf"
    finder = Finder(listing.layout, (photo.file for photo in photos if files))
    labels: dict[str, tuple[str, str]] = {}  # each photo's, with the file that gives it
    splits: dict[str, str] = {}
    for file in listing.preferred(files) if options.format != "folders" else []:
        if not wanted and "split" not in listing.glimpse(file).casefold():
            continue
        for path, label, split in READERS.get(name_of(file), _table)(listing, file):
            if match := finder.named(file, clean_path(path)):
                photo = match.single(f"{file}, {path},")
                listing.used.add(file)
                splits |= {photo: split} if split else {}
                if wanted and label is not None and (first := labels.setdefault(photo, (label, file)))[0] != label:
                    fix = "Remove one of its rows" if first[1] == file else f"Choose one with data.annotations={file}"
                    raise UserError(f"{first[1]} calls {photo} {first[0]}, and {file} calls it {label}. {fix}.")
    if not labels and not splits:
        return photos
    return [
        photo._replace(class_name=labels.get(photo.file, [None])[0], split=splits.get(photo.file, photo.split))
        for photo in photos
    ]


def _from_folders(photos: list[Photo], layout: Layout, options: Options) -> list[str | None]:
    """Folders that wrap all training photos are looked through. So is images/, unless nothing else is there."""
    folders = [layout.of(photo.file).folders for photo in photos]
    if options.keep:
        keep = {name.casefold() for name in options.keep}
        return [next((name for name in reversed(own) if name.casefold() in keep), None) for own in folders]
    trained = {own for own, photo in zip(folders, photos, strict=True) if photo.split in (None, "train")} or set(
        folders
    )
    wrappers = tuple(own[0] for own in takewhile(lambda own: len(set(own)) == 1, zip(*trained, strict=False)))
    inner = [own[len(wrappers) :] if own[: len(wrappers)] == wrappers else own for own in folders]
    if options.classes == "leaf":
        return [
            next((name for name in reversed(own) if role_of(name) != "photo"), own[0]) if own else None for own in inner
        ]
    return [own[0] if own else None for own in inner]


def _in_order(names: set[str], numbered: bool) -> list[str]:
    return sorted(names, key=int) if numbered and all(map(str.isdecimal, names)) else sorted(names)


def lone_train_class(paths: Sequence[str]) -> list[str]:
    """Among bus/, car/ and train/, the last is a class: it holds photos itself, and no other folder is held out."""
    layout = Layout(paths)
    splits = {folder: layout.place(folder).split for folder in layout.filled}
    own = [folder for folder, split in splits.items() if split]
    lone = all(splits[folder] == "train" and split_word(name_of(folder)) for folder in own) and len(own) < len(splits)
    return [name_of(folder) for folder in own] if lone else []


def with_classes(manifest: Manifest, layout: Layout, options: Options, title: str) -> Manifest:
    """The classes are those of the training photos. Held-out photos need none."""
    if not options.classes and not options.keep:
        return manifest
    photos, stated = manifest.photos, any(photo.class_name for photo in manifest.photos)
    names = [photo.class_name for photo in photos] if stated else _from_folders(photos, layout, options)
    known = set(names) if stated else {name for folder in layout.filled for name in layout.place(folder).folders}
    folded = {name.casefold(): name for name in known if name}
    for wanted in options.keep:
        check_choice("data.keep", folded.get(wanted.casefold(), wanted), sorted(folded.values()))
    usual = usual_spellings(filter(None, names))
    manifest.notes += spelling_notes(usual)
    keep, reasons = {name.casefold() for name in options.keep}, {}
    training = [photo.split in (None, "train") for photo in photos]
    training = training if any(training) else [photo.split != UNLISTED for photo in photos]
    for index, (photo, name) in enumerate(zip(photos, names, strict=True)):
        if keep and (name or "").casefold() not in keep:
            reasons[index] = "outside data.keep"
        elif name is None and training[index] and stated:
            reasons[index] = "photos that the set's description gives no class"
        elif name is None and training[index] and any(names):
            raise UserError(
                f"{photo.file} in {title} lies outside the class folders. Move it into one, name the classes with "
                "data.keep=[A,B], or use data.classes=false."
            )
    labels = {usual[name] for index, name in enumerate(names) if name and training[index] and index not in reasons}
    if len(labels) < 2 and not keep:
        raise UserError(f"data.classes needs a subfolder for each of two or more classes, and {title} has none.")
    photos = [photo._replace(class_name=name and usual[name]) for photo, name in zip(photos, names, strict=True)]
    return replace(manifest, photos=photos, labels=_in_order(labels, stated)).without(reasons)
