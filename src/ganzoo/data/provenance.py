"""Which photos a generated picture may have learnt from. The record travels inside the PNG files themselves.

A record lists the fingerprints of photos, such as all that a model was trained on. Each picture has a private chunk for
each record that it derives from. All of those name the record, and the first few of a set also hold it.
"""

from collections.abc import Iterable
from hashlib import file_digest, sha256
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ganzoo.files import signatures

CHUNK = b"gaNz"
COPIES = 8

Identity = tuple[bytes, list[bytes]]
"""A picture's fingerprint, and its chunks: each is a record's name, and in some pictures then the record."""


def fingerprints(digests: Iterable[str]) -> np.ndarray:
    """From hexadecimal to int64."""
    return np.frombuffer(bytes.fromhex("".join(digests)), "<i8").copy()


def fingerprint_of(path: Path) -> int:
    with path.open("rb") as file:
        return int(fingerprints([file_digest(file, "sha256").hexdigest()[:16]])[0])


def identity_of(content: bytes) -> Identity:
    chunks = getattr(Image.open(BytesIO(content)), "private_chunks", []) if content.startswith(b"\x89PNG") else []
    return sha256(content).digest()[:8], [chunk[1] for chunk in chunks if chunk[0] == CHUNK]


def role_of(image: Image.Image) -> str | None:
    """What ganzoo wrote a picture as: see `signatures`. One with a record and no signature is an older sample."""
    chunks = [chunk[:2] for chunk in getattr(image, "private_chunks", [])]
    if signature := dict(chunks).get(signatures.CHUNK):
        return signature[signatures.CHECKSUM_BYTES :].decode("ascii", "replace")
    if any(kind == CHUNK and data != data[:8] * 2 for kind, data in chunks):
        return "sample"
    return "sheet" if image.info.get("comment") == signatures.GIF_COMMENT else None


class Stamp:
    """Makes the chunks for a set of pictures that derive from the photos with the fingerprints `seen`."""

    def __init__(self, seen: np.ndarray) -> None:
        self.record = np.unique(seen).astype("<i8").tobytes()
        self.name, self.count = sha256(self.record).digest()[:8], 0

    def next(self, inputs: Iterable[Identity] = ()) -> PngInfo:
        """For the next picture, which may also be made from some `inputs`."""
        chunks = [self.name + (self.record if self.count < COPIES else b"")] * bool(self.record)
        for fingerprint, own in inputs:
            chunks += [fingerprint * 2, *own]
        self.count += 1
        info = PngInfo()
        for chunk in chunks:
            info.add(CHUNK, chunk)
        return info
