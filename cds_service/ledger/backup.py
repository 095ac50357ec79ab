"""Copies a SQLite ledger while it is in use. PostgreSQL has `pg_dump` for this."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from cds_service.ledger.database import Database


def back_up(database: Database, target: Path) -> None:
    """Writes one consistent file, for its owner alone. It appears whole or not at all.

    Raises FileExistsError rather than replace anything.
    """
    if not database.is_sqlite:
        raise ValueError("Back up a PostgreSQL ledger with pg_dump")
    if target.exists():
        raise FileExistsError(f"{target} exists")
    handle, name = tempfile.mkstemp(prefix=f"{target.name}.", suffix=".part", dir=target.parent)
    os.close(handle)
    try:
        with database.snapshot() as source, closing(sqlite3.connect(name)) as copy:
            source.connection.backup(copy)
        Path(name).rename(target)
    finally:
        Path(name).unlink(missing_ok=True)
