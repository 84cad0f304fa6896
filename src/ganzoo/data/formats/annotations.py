"""Tells which files of a set are annotations, and has the reader of each one's format read it."""

from collections import defaultdict
from collections.abc import Callable, Container
from types import ModuleType
from typing import Any
from xml.etree import ElementTree

from ganzoo.core import UserError
from ganzoo.data.formats import coco, createml, cvat, labelme, tables, voc, yolo
from ganzoo.data.formats.listing import Listing
from ganzoo.data.formats.names import name_of
from ganzoo.data.formats.sheet import Sheet
from ganzoo.files.parsing import load_json

SUFFIXES = (".json", ".xml", ".txt", ".csv", ".tsv")
ONE_PHOTO_EACH = ("voc", "labelme")


def _load_xml(content: bytes) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(content.removeprefix(b"\xef\xbb\xbf").lstrip() or "<annotation/>")
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(error) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    return root


# Each module has `recognises` and `read`, and the SIGNS by which a file that cannot be parsed is known as its own.
DOCUMENTS: dict[str, tuple[Callable[[bytes], Any], dict[str, ModuleType]]] = {
    ".json": (load_json, {"labelme": labelme, "coco": coco, "createml": createml}),
    ".xml": (_load_xml, {"cvat": cvat, "voc": voc}),
}


def read_document(listing: Listing, file: str, outlines: bool = False) -> tuple[str, list[Sheet]]:
    """A JSON or XML file's format and sheets. A file of another kind has none, even if it is damaged."""
    suffix = "." + name_of(file).rpartition(".")[2]
    (load, readers), kind = DOCUMENTS[suffix], ""
    try:
        try:
            document = load(listing.content(file))
        except ValueError as error:
            head = listing.glimpse(file).casefold()
            kind = next((own for own, reader in readers.items() if any(sign in head for sign in reader.SIGNS)), "")
            raise UserError(f"{file} is not valid {suffix[1:].upper()}: {error}. Mend or remove it.") from None
        kind = next((own for own, reader in readers.items() if reader.recognises(document)), "")
        return kind, readers[kind].read(document, file, outlines) if kind else []
    except UserError as error:
        if not kind or listing.options.format not in (None, kind):
            return "", []
        if kind not in ONE_PHOTO_EACH:
            raise
        return kind, [Sheet(file, alone=True, problem=str(error))]


def read_sheets(listing: Listing, files: list[str], stems: Container[str], outlines: bool) -> dict[str, list[Sheet]]:
    """By format. `stems` are those of the photos."""
    found: dict[str, list[Sheet]] = defaultdict(list)
    wanted = listing.options.format
    if any(name_of(file).startswith("instances_") for file in files):
        files = [file for file in files if not name_of(file).startswith(coco.BESIDE_INSTANCES)]
    suffixes = tuple(suffix for suffix, (_, readers) in DOCUMENTS.items() if wanted in (None, *readers))
    for file in (file for file in files if name_of(file).endswith(suffixes)):
        kind, sheets = read_document(listing, file, outlines)
        found[kind] += sheets
    found["yolo"] = yolo.read(listing, files, stems) if wanted in (None, "yolo") else []
    found["csv"] = tables.read(listing, files) if wanted in (None, "csv") and not outlines else []
    if outlines:
        found = {k: own for k, own in found.items() if any(s.problem or any(b.outline for b in s.boxes) for s in own)}
    return {kind: sheets for kind, sheets in found.items() if sheets and wanted in (None, kind)}
