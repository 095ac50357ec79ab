"""Opens a ledger that is already there. A new one, made by a slip in a path, would audit clean."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import inspect, make_url, select
from sqlalchemy.exc import ArgumentError

from cds_service.ledger import Ledger, LedgerUnavailableError
from cds_service.ledger.database import Database
from cds_service.ledger.schema import chains


def open_existing(url: str) -> Ledger:
    """Raises LedgerUnavailableError."""
    with suppress(ArgumentError, ValueError):  # `Database` explains a malformed URL.
        address = make_url(url)
        file = Path(address.database or "")
        if address.drivername == "sqlite" and not (file.is_file() and file.stat().st_size):
            raise LedgerUnavailableError(f"there is none at {file.absolute()}")
    database = Database(url)
    try:
        with database.snapshot() as connection:
            if not inspect(connection).has_table(chains.name):
                raise LedgerUnavailableError("this database holds none")
    finally:
        database.engine.dispose()
    return Ledger.open(url)


def sites_in(ledger: Ledger) -> list[str]:
    with ledger.database.snapshot() as connection:
        return sorted(connection.scalars(select(chains.c.site).distinct()))
