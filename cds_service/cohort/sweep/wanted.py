"""Whose lines the second pass copies out. The list grows with the population, so it is on disk."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from cds_service.cohort.sweep.work import SweepError

# An owner of lines, and a patient whose chart needs them. The owner is that patient, or the
# `Type/id` of a resource that names no patient, such as a Binary.
Want = tuple[str, str]

# With a million wanted owners, one in nine of the others is looked up in vain.
SIEVE_BYTES = 2**23  # a power of two
_TABLE = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE wanted (owner TEXT, patient TEXT, PRIMARY KEY (owner, patient)) WITHOUT ROWID;
"""


def save_wanted(path: Path, wants: Iterable[Want]) -> None:
    """The file takes its name only once it is complete."""
    draft = path.with_suffix(".part")
    draft.unlink(missing_ok=True)
    with _opened(draft, "mode=rwc") as database, database:
        database.executescript(_TABLE)
        database.executemany("INSERT OR IGNORE INTO wanted VALUES (?, ?)", wants)
    draft.replace(path)


@contextmanager
def takers(path: Path) -> Iterator[Callable[[str], list[str]]]:
    """A function that gives the patients who want an owner's lines."""
    sieve = _sieve(path, path.stat().st_mtime_ns)
    mask = len(sieve) - 1
    with _opened(path, "immutable=1") as database:

        def takers_of(owner: str) -> list[str]:
            if not sieve[hash(owner) & mask]:
                return []
            rows = database.execute("SELECT patient FROM wanted WHERE owner = ?", [owner])
            return [patient for (patient,) in rows]

        yield takers_of


@lru_cache(maxsize=1)
def _sieve(path: Path, _version: int) -> bytearray:
    """A mark at the hash of each wanted owner, so that most others need no query."""
    sieve = bytearray(SIEVE_BYTES)
    with _opened(path, "immutable=1") as database:
        for (owner,) in database.execute("SELECT owner FROM wanted"):
            sieve[hash(owner) & (SIEVE_BYTES - 1)] = 1
    return sieve


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """Without locks, which a cluster's shared folder may lack: it is written before it is read."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}&nolock=1", uri=True)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise SweepError(f"{path}: {error}") from None
