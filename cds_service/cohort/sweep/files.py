"""An export's NDJSON files, cut into pieces that workers can read side by side."""

import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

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


def blocks(piece: Piece) -> Iterator[list[bytes]]:
    """Its lines, some at a time. Only a newline ends a line: JSON text can hold U+2028."""
    try:
        with gzip.open(piece.path) if piece.zipped else Path(piece.path).open("rb") as file:
            if piece.start:
                file.seek(piece.start - 1)
                file.readline(MAX_LINE_BYTES)
            elif file.read(3) != b"\xef\xbb\xbf":
                file.seek(0)
            while block := file.read(BLOCK_BYTES if piece.zipped else _room(piece, file.tell())):
                lines = io.BytesIO(block).readlines()  # much faster than `split`
                if not block.endswith(b"\n"):
                    lines[-1] += file.readline(MAX_LINE_BYTES)
                    if len(lines[-1]) > MAX_LINE_BYTES:
                        raise DamagedError(f"has a line of over {MAX_LINE_BYTES // 2**20} MiB")
                yield lines
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DamagedError("is a gzip file that is cut short or damaged") from None


def _room(piece: Piece, position: int) -> int:
    return max(0, min(BLOCK_BYTES, piece.end - position))
