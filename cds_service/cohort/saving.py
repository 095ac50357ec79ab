"""Files of patients' data: each is its owner's alone, and is whole or absent."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

T = TypeVar("T")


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


@contextmanager
def published(path: Path) -> Iterator[BinaryIO]:
    """A result, which has one writer. The draft of one who was killed is removed first."""
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        left.unlink()
    with written(path, durable=True) as file:
        yield file


def save(path: Path, value: T, *, durable: bool = False) -> T:
    with written(path, durable=durable) as file:
        file.write(msgspec.json.encode(value))
    return value


def load(path: Path, kind: type[T]) -> T | None:
    return msgspec.json.decode(path.read_bytes(), type=kind) if path.exists() else None
