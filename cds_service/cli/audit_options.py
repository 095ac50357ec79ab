"""How the `audit` commands find their ledger and their site, and how they fail."""

import datetime as dt
import getpass
import os
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import Any

import click
import msgspec

from cds_service.audit.auditor import Auditor
from cds_service.audit.opening import open_existing, sites_in
from cds_service.cli.errors import UnusableError
from cds_service.config import DATABASE_VARIABLE, ConfigError, Settings, load_settings
from cds_service.errors import RefusalError
from cds_service.ledger import Ledger

Command = Callable[..., None]


def patient_id(text: str) -> str:
    """The type of each command's patient, who is given as `ID` or `Patient/ID`."""
    name = text.removeprefix("Patient/")
    if not (name and name.isprintable()):
        raise click.BadParameter("an id cannot be empty, or hold a control character")
    return name


def with_ledger(command: Command) -> Command:
    """Gives the command, as its first argument, the ledger that `serve` would open."""

    @click.option("--config", type=Path, envvar="NODULE_CDS_CONFIG", metavar="FILE")
    @click.option(
        "--database",
        metavar="URL",
        envvar=DATABASE_VARIABLE,
        help=f"The ledger.  [default: that of --config, or {Settings().database}]",
    )
    @wraps(command)
    def run(config: Path | None, database: str | None, **options: Any) -> None:
        try:
            url = database or (load_settings(config) if config else Settings()).database
            with closing(open_existing(url)) as ledger:
                command(ledger, **options)
        except (ConfigError, RefusalError) as error:
            raise UnusableError(str(error)) from None
        except msgspec.DecodeError:  # Its message can quote the record.
            raise UnusableError("A record cannot be read: run `audit verify`") from None

    return run


def with_auditor(command: Command) -> Command:
    """Gives the command, as its first argument, this account as an auditor of one site."""

    @click.option("--site", metavar="ID", help="Needed if the ledger has several.")
    @with_ledger
    @wraps(command)
    def run(ledger: Ledger, site: str | None, **options: Any) -> None:
        sites = sites_in(ledger)
        site = sites[0] if site is None and len(sites) == 1 else site
        if not sites:
            raise UnusableError("The ledger has no records yet")
        if site is None or site not in sites:
            raise UnusableError(f"--site must be one of the ledger's: {', '.join(sites)}")
        auditor = Auditor(ledger, site, f"cli:{_account()}", lambda: dt.datetime.now(dt.UTC))
        command(auditor, **options)

    return run


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have a number and no name.
        return str(os.getuid())
