"""The folder that holds a sweep's work, which is patient data. A file there is whole or absent."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

T = TypeVar("T")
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


@contextmanager
def written(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A private file that takes its name only once it is complete.

    Only a `durable` one is sure to outlast a power cut. Waiting for the disk takes some 10 ms
    a file, so a sweep's steps do not, and are made again after the machine has restarted.
    """
    descriptor, name = tempfile.mkstemp(".part", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb", 2**18) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def save(path: Path, value: T, *, durable: bool = False) -> T:
    with written(path, durable=durable) as file:
        file.write(msgspec.json.encode(value))
    return value


def load(path: Path, kind: type[T]) -> T | None:
    return msgspec.json.decode(path.read_bytes(), type=kind) if path.exists() else None
