"""Ways for a ledger's database to be out of use for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

from cds_service.ledger import Ledger
from tests.rigs.postgres import Postgres


@contextmanager
def hung(ledger: Ledger) -> Iterator[None]:
    """Every other writer waits for a lock."""
    with ledger.database.transaction() as connection:
        if not ledger.database.is_sqlite:
            connection.exec_driver_sql("LOCK TABLE jtis, chains, probes")
        yield


@contextmanager
def stopped(postgres: Postgres) -> Iterator[None]:
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()
