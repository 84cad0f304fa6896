"""Classes, from the folders that images lie in."""

from dataclasses import dataclass

import numpy as np

from ganzoo.errors import UserError

SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


@dataclass(frozen=True)
class Classes:
    names: list[str]
    labels: np.ndarray  # (N,) indices into names


def classes_of(paths: list[str], title: str) -> Classes:
    """An image's class is its first folder, below any that wrap the whole set or only split it (train, test…)."""
    folders = [path.split("/")[:-1] for path in paths]
    while all(folders):
        firsts = {parts[0] for parts in folders}
        if len(firsts) > 1 and not {first.casefold() for first in firsts} <= SPLITS:
            names, labels = np.unique([parts[0] for parts in folders], return_inverse=True)
            return Classes(names.tolist(), labels)
        folders = [parts[1:] for parts in folders]
    if not any(folders):
        raise UserError(f"data.classes=true needs a subfolder for each of two or more classes, and {title} has none.")
    loose = next(path for path, parts in zip(paths, folders, strict=True) if not parts)
    raise UserError(f"{loose} in {title} lies outside the class folders. Move it into one, or use data.classes=false.")
