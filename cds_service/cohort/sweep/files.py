"""An export's NDJSON files, cut into pieces that workers can read side by side."""

import io
import os
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from isal import igzip, isal_zlib  # It inflates several times as fast as zlib, and we do so twice.
from msgspec import Struct

SUFFIXES = (".ndjson", ".jsonl", ".ndjson.gz", ".jsonl.gz")
PIECE_BYTES = 64 * 2**20
BLOCK_BYTES = 2**17
MAX_LINE_BYTES = 64 * 2**20
# Export clients keep their own log beside the data.
_NOT_DATA = ("log.ndjson", "log.ndjson.gz")


class DamagedError(Exception):
    """The rest of a file cannot be read."""


class Piece(Struct, frozen=True):
    """The lines of a file that start in a range of its bytes. A gzip file is one piece."""

    path: str
    start: int
    end: int
    zipped: bool = False


def files_in(folder: Path, ours: Collection[Path]) -> list[Path]:
    """At any depth, but for hidden files, and the files and folders that the sweep writes."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.name.lower().endswith(SUFFIXES)
        and path.name not in _NOT_DATA
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not any(path.is_relative_to(it) for it in ours)
    )


def pieces_of(path: Path) -> list[Piece]:
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(2) == b"\x1f\x8b":
            return [Piece(str(path), 0, size, zipped=True)]
    starts = range(0, size or 1, PIECE_BYTES)
    return [Piece(str(path), start, min(start + PIECE_BYTES, size)) for start in starts]


def stamp_of(piece: Piece) -> tuple[int, int]:
    """It changes when the file does."""
    status = Path(piece.path).stat()
    return status.st_size, status.st_mtime_ns


def blocks(piece: Piece) -> Generator[tuple[int, bytes]]:
    """Whole lines, some at a time, with their offset."""
    try:
        with _opened(piece) as file:
            if piece.start:
                file.seek(piece.start - 1)
                file.readline(MAX_LINE_BYTES)
            elif file.read(3) != b"\xef\xbb\xbf":
                file.seek(0)
            offset = file.tell()
            while block := file.read(BLOCK_BYTES if piece.zipped else _room(piece, offset)):
                if not block.endswith(b"\n"):
                    block += file.readline(MAX_LINE_BYTES)
                    if len(block) - block.rfind(b"\n", 0, -1) - 1 > MAX_LINE_BYTES:
                        raise DamagedError(f"has a line of over {MAX_LINE_BYTES // 2**20} MiB")
                yield offset, block
                offset += len(block)
    except (EOFError, igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]
        raise DamagedError("is a gzip file that is cut short or damaged") from None


def lines_in(block: bytes) -> list[bytes]:
    """Only a newline ends a line: JSON text can hold U+2028."""
    return io.BytesIO(block).readlines()  # much faster than `split`


@contextmanager
def rereading(piece: Piece) -> Iterator[Callable[[int, int], bytes]]:
    """A function that gives the line at an offset, and of a length. Offsets must not fall."""
    if not piece.zipped:
        with Path(piece.path).open("rb") as file:
            yield lambda offset, length: os.pread(file.fileno(), length, offset)
        return
    start, block = 0, b""

    def read(offset: int, length: int) -> bytes:
        nonlocal start, block
        while offset >= start + len(block):
            start, block = next(later)
        return block[offset - start : offset - start + length]

    with closing(blocks(piece)) as later:
        yield read


def _opened(piece: Piece) -> io.BufferedIOBase:
    if piece.zipped:
        return igzip.IGzipFile(piece.path)  # type: ignore[no-untyped-call]
    return Path(piece.path).open("rb")


def _room(piece: Piece, position: int) -> int:
    return max(0, min(BLOCK_BYTES, piece.end - position))
