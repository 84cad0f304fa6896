"""The one way in which a command writes its results. It never replaces an input, or a file that is not ganzoo's."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, Self

from ganzoo.core import UserError
from ganzoo.files.atomic import atomic, create, encoded
from ganzoo.files.signatures import CHECKSUMS_FILE, Role, checksums_in, is_ours, record_checksums, signed


@contextmanager
def _locked(path: Path, timeout: float = -1) -> Iterator[None]:
    """The lock's file lies among the temporary files, and not beside the results."""
    from filelock import FileLock  # here, because --help would wait for it

    name = sha256(ascii([os.path.expanduser("~"), os.path.realpath(path)]).encode()).hexdigest()[:24]
    with FileLock(file := Path(tempfile.gettempdir(), f"ganzoo-{name}.lock"), timeout=timeout):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no file that is open
                file.unlink()  # while it is held, so that whoever waits for it starts again on a new one


def _record(folder: Path, names: list[str]) -> None:
    with _locked(folder / CHECKSUMS_FILE):
        record_checksums(folder, names)


class Outputs:
    """What one command writes at `path`, which is its `out=`. Within `with`, no other command writes there.

    With `overwrite`, it may replace the very file that `path` names, and files that ganzoo wrote and nobody changed.
    With `renew`, it replaces the latter without being asked. `inputs` are the files and folders that the command reads.
    """

    def __init__(self, path: Path, overwrite: bool, inputs: Iterable[object] = (), renew: bool = False) -> None:
        self.path, self.overwrite, self.renew = path, overwrite, renew
        self._lock, self._inputs = ExitStack(), set[str]()
        self.protect(inputs)

    def __enter__(self) -> Self:
        try:
            self._lock.enter_context(_locked(self.path, timeout=0))
        except TimeoutError:
            raise UserError(f"Another command is writing {self.path}. Wait for it, or choose another out=.") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def protect(self, inputs: Iterable[object]) -> None:
        """Add to the inputs. Any None among them is a key that was not given."""
        self._inputs.update(os.path.realpath(os.path.expanduser(str(own))) for own in inputs if own is not None)

    def check_outside_inputs(self, path: Path) -> None:
        real, below = os.path.realpath(path), None
        while real != below:
            if real in self._inputs:
                raise UserError(
                    f"Writing {path} would change {real}, which is being read. Choose an out= apart from it."
                )
            real, below = os.path.dirname(real), real

    def _needs_checksum(self, path: Path) -> bool:
        return path.suffix.lower() != ".png" and (self.renew or path != self.path)

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse unless all of these may be written. Calling it first makes a refusal come before any change."""
        for path in paths:
            if self._needs_checksum(path):
                checksums_in(path.parent)
            if not os.path.lexists(path):
                continue
            self.check_outside_inputs(path)
            ours = is_ours(path)
            if not ours and (path != self.path or path.is_dir()):
                raise UserError(
                    f"{path} already exists, and is not known to be ganzoo's own, unchanged output, so it is never "
                    "replaced. Choose another out=, or remove it yourself."
                )
            if not self.overwrite and not (ours and self.renew):
                raise UserError(f"{path} already exists. Choose another out=, or add overwrite=true.")

    def remove(self, paths: list[Path]) -> None:
        """Remove earlier results. Nothing goes unless all may."""
        self.check(paths)
        for path in paths:
            path.unlink(missing_ok=True)

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        with atomic(path, durable=path.suffix.lower() != ".png") as file:
            yield file
            self.check([path])  # it may have appeared in the meantime
        if self._needs_checksum(path):
            _record(path.parent, [path.name])

    def write(self, path: Path, content: bytes | str) -> None:
        content = encoded(content) if isinstance(content, str) else content
        if self._needs_checksum(path) or not create(path, content):  # most files are new pictures, which need no check
            with self.open(path) as file:
                file.write(content)

    def write_all(self, files: Iterable[tuple[Path, bytes]]) -> None:
        """As `write`, but each folder's checksums are recorded once, even if the work is cut short."""
        new = defaultdict(list)
        try:
            for path, content in files:
                if not create(path, content):
                    self.write(path, content)
                elif self._needs_checksum(path):
                    new[path.parent].append(path.name)
        finally:
            for folder, names in new.items():
                _record(folder, names)

    def write_png(self, path: Path, png: bytes, role: Role) -> None:
        self.write(path, signed(png, path.name, role))


def write_own(path: Path, text: str) -> None:
    """Write a small file that ganzoo keeps up to date beside other results."""
    Outputs(path.parent, overwrite=True).write(path, text)
