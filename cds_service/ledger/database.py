"""Connections and transactions. All that differs between SQLite and PostgreSQL is here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from cds_service.ledger.errors import LedgerUnavailableError
from cds_service.ledger.migrations import upgrade

READERS = 4
_SQLITE_SETUP = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",  # Without it, macOS leaves a commit in the drive's cache.
    "PRAGMA secure_delete = ON",  # What retention removes is overwritten.
)
_POSTGRES_SETUP = (
    "SET lock_timeout = '5s'",
    # A replica that hangs must not hold a patient's lock for ever.
    "SET idle_in_transaction_session_timeout = '60s'",
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'",
)
# So that a server which vanishes without closing its sockets is noticed in seconds.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "2",
}
_MIGRATION_LOCK = int.from_bytes(b"nodule")
_CAUSES = {
    "SQLITE_BUSY": "the database is locked",
    "55P03": "the database is locked",
    "SQLITE_FULL": "the disk is full",
    "53100": "the disk is full",
    "SQLITE_NOTADB": "the file is not a database",
    "SQLITE_CANTOPEN": "its file cannot be opened",
    None: "the database cannot be reached, or refuses the login",
}


class Database:
    """SQLite has one writer, which commits waiting jobs together. PostgreSQL has several, each
    with one job to a transaction, so that no two can hold patients' locks in opposite orders.
    """

    def __init__(self, url: str) -> None:
        address = _address(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.writers, self.batch = (1, 32) if self.is_sqlite else (4, 1)
        self.begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN ISOLATION LEVEL READ COMMITTED"
        if self.is_sqlite:
            create_private(Path(address.database or ""))
        try:
            self.engine = create_engine(
                address,
                isolation_level="AUTOCOMMIT",  # We begin and commit in so many words.
                paramstyle="qmark" if self.is_sqlite else "format",
                hide_parameters=True,
                pool_pre_ping=True,
                pool_size=self.writers + READERS,
            )
        except ImportError:
            raise LedgerUnavailableError("PostgreSQL needs nodule-cds[postgres]") from None
        event.listen(self.engine, "connect", self._set_up)
        self.errors = (SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error)

    def migrate(self) -> None:
        with self.transaction() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            upgrade(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For writes that no call is waiting on."""
        with self._within(self.begin) as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For reads. They all see one state of the ledger, and hold up no writer."""
        begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._within(begin) as connection:
            yield connection

    @contextmanager
    def _within(self, begin: str) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                connection.exec_driver_sql(begin)
                try:
                    yield connection
                    connection.exec_driver_sql("COMMIT")
                except BaseException:
                    connection.invalidate()  # Closing it rolls back, whatever state it is in.
                    raise
        except self.errors as error:
            raise unavailable(error) from None

    def _set_up(self, connection: Any, _record: object) -> None:
        for statement in _SQLITE_SETUP if self.is_sqlite else _POSTGRES_SETUP:
            connection.execute(statement).close()


def unavailable(error: BaseException) -> LedgerUnavailableError:
    cause = error.orig if isinstance(error, DBAPIError) else error
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return LedgerUnavailableError(_CAUSES.get(code, f"the database reported {code}"))


def create_private(path: Path) -> None:
    """Makes an empty file for its owner alone. SQLite gives its side files the same mode."""
    try:
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        raise LedgerUnavailableError(f"{path} cannot be created ({error.strerror})") from None


def _address(url: str) -> URL:
    with suppress(ArgumentError, ValueError):
        address = make_url(url)
        if address.drivername == "sqlite" and address.database not in (None, "", ":memory:"):
            return address
        if address.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            query = {**_POSTGRES_TIMEOUTS, **address.query}
            return address.set(drivername="postgresql+psycopg", query=query)
    raise LedgerUnavailableError("its URL must be sqlite:///FILE or postgresql://USER@HOST/NAME")
