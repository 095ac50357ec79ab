"""Brings a database to this version's tables, with Alembic."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from cds_service.ledger.errors import LedgerUnavailableError

# Alembic keeps the running migration in a global.
_ONE_AT_A_TIME = threading.Lock()


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Runs inside the caller's transaction, so that a migration happens whole or not at all."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        with _ONE_AT_A_TIME:
            command.upgrade(config, revision)
    except CommandError:
        raise LedgerUnavailableError("a later version of nodule-cds wrote it") from None
