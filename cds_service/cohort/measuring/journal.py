"""What has been measured so far, on disk, so that a run can be stopped and taken up again."""

import glob
import hashlib
import sqlite3
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mappings.imaging.measurement import EXTRACTION, Measurement, Request

VERSION = version("nodule-cds")


class Journal:
    """Raises sqlite3.Error. A refusal is not kept, so that its row is tried again."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._database = sqlite3.connect(path, isolation_level=None, timeout=0)
        try:
            # The lock keeps a second run out. With WAL, a crash costs at most the last few rows.
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS measured (key TEXT PRIMARY KEY, result BLOB)"
            )
        except sqlite3.Error:
            self.close()
            raise

    def get(self, key: str) -> Measurement | None:
        row = self._database.execute("SELECT result FROM measured WHERE key = ?", [key]).fetchone()
        return msgspec.msgpack.decode(row[0], type=Measurement) if row else None

    def put(self, key: str, measurement: Measurement) -> None:
        row = [key, msgspec.msgpack.encode(measurement)]
        self._database.execute("INSERT OR REPLACE INTO measured VALUES (?, ?)", row)

    def close(self) -> None:
        self._database.close()


def key_of(request: Request) -> str:
    """It changes with the request, the software, and the size or time of any of the files."""
    asked = replace(request, picture=None)
    facts = (VERSION, EXTRACTION, asked, _stamps(Path(request.ct)), _stamps(Path(request.mask)))
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()


def _stamps(path: Path) -> list[tuple[int, int]]:
    stamps = []
    with suppress(OSError):  # Measuring will say what is wrong.
        # A detached NRRD header has its voxels beside it.
        is_detached = path.suffix.lower() == ".nhdr"
        beside = path.parent.glob(f"{glob.escape(path.stem)}.*") if is_detached else [path]
        for file in sorted(path.rglob("*") if path.is_dir() else beside):
            status = file.stat()
            stamps.append((status.st_size, status.st_mtime_ns))
    return stamps
