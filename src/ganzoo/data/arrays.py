"""Samples and FID statistics in .npz files, as other projects exchange them. No pickled array is ever opened."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ganzoo.core import UserError
from ganzoo.core.errors import first_line
from ganzoo.data.source import ArraySource

MOST_BYTES = 16 * 10**9  # of one array. 50,000 samples of 256 px are 9.8 GB
MOST_FEATURES = 8192


def is_npz(path: Path) -> bool:
    return path.suffix.casefold() == ".npz" and path.is_file()


@contextmanager
def _opened(path: Path, key: str) -> Iterator[Any]:
    try:
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as arrays:  # type: ignore[arg-type]
            yield arrays
    except UserError:
        raise
    except (BadZipFile, ValueError, EOFError, zlib.error) as error:
        reason = first_line(error, 100)
        raise UserError(f"{key}={path} is damaged or is not an .npz of numbers ({reason}). Make it again.") from None


def _shapes(arrays: Any) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
    """Each array's shape and type, from its header alone."""
    found = {}
    for member in (name for name in arrays.zip.namelist() if name.endswith(".npy")):
        with arrays.zip.open(member) as file:
            first = np.lib.format.read_magic(file) == (1, 0)
            shape, _, dtype = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(
                file
            )
        found[member.removesuffix(".npy")] = shape, dtype
    return found


def statistics_in(path: Path, key: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The mean and the covariance of some images' features, if the file has them as `mu` and `sigma`."""
    with _opened(path, key) as arrays:
        shapes = _shapes(arrays)
        if not {"mu", "sigma"} <= shapes.keys():
            return None
        width = prod(shapes["mu"][0])
        if shapes["sigma"][0] != (width, width) or width > MOST_FEATURES:
            raise UserError(f"{key}={path} needs a mu of up to {MOST_FEATURES:,} values, and a square sigma to match.")
        mean, covariance = arrays["mu"].astype(np.float64).ravel(), arrays["sigma"].astype(np.float64)
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise UserError(f"{key}={path} has statistics that are not finite. Make it again.")
    return mean, covariance


def images_in(path: Path, key: str) -> ArraySource:
    """Its one array of images, which is uint8 (N, H, W), (N, H, W, C) or (N, C, H, W)."""
    with _opened(path, key) as arrays:
        found = {name: own for name, own in _shapes(arrays).items() if len(own[0]) in (3, 4) and 0 not in own[0]}
        if len(found) != 1:
            names = f": {', '.join(list(found)[:5])}" if found else ""
            raise UserError(f"{key}={path} has {len(found)} arrays of images{names}. Save one, as uint8 (N, H, W, 3).")
        ((name, (shape, dtype)),) = found.items()
        channels = [axis for axis in (1, 3) if len(shape) == 4 and shape[axis] in (1, 3)]
        if dtype != np.uint8 or len(channels) != len(shape) - 3:  # floats could be in any of three ranges
            raise UserError(
                f"{key}={path} has {name} as {dtype} {shape}. Save it as uint8 (N, H, W, 3), from 0 to 255."
            )
        if prod(shape) > MOST_BYTES:
            raise UserError(
                f"{key}={path} has over {MOST_BYTES / 1e9:.0f} GB of images. Give a folder or a zip of PNGs."
            )
        images = np.moveaxis(arrays[name], channels[0], -1) if channels else arrays[name][..., None]
    return ArraySource(path.name, images[..., 0] if images.shape[-1] == 1 else images, [""] * len(images))
