"""The folder that holds a sweep's work, which is patient data."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK = "nodule-cds-sweep.lock"


class SweepError(Exception):
    """The sweep cannot go on. The message says why, and holds no patient data."""


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """The folder, private and for this sweep alone. It is kept only if it holds some work."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _LOCK).exists():
        raise SweepError(f"{folder} holds other files: give --work a new or an empty folder")
    folder.chmod(0o700)
    with (folder / _LOCK).open("wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SweepError(f"another sweep is working in {folder}") from None
        try:
            yield folder
        finally:
            if [it.name for it in folder.iterdir()] == [_LOCK]:
                (folder / _LOCK).unlink()
                with suppress(OSError):  # it may be a mount point
                    folder.rmdir()


def clear(folder: Path, *, keep: str = "") -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in (_LOCK, keep):
            path.unlink()
