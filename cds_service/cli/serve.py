"""`nodule-cds serve`."""

from pathlib import Path

import click
from msgspec.structs import replace

from cds_service.app import create_app
from cds_service.config import ConfigError, Settings, dev_settings, load_settings
from cds_service.ledger import Ledger, LedgerUnavailableError
from cds_service.server import LOOPBACK, listen, server_for
from scoring.guidelines import GUIDELINES
from scoring.policy import GuidelineId, Policy

_NO_SITE = """No site is configured. Either:
  name a configuration file:  nodule-cds serve --config FILE  (see docs/configuration.md)
  try a client on loopback:   nodule-cds serve --dev
  or see it work:             nodule-cds demo"""


class CannotStartError(click.ClickException):
    exit_code = 2


@click.command()
@click.option("--config", type=Path, envvar="NODULE_CDS_CONFIG", metavar="FILE", help="The sites.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@click.option("--database", metavar="URL", help="The ledger.  [default: sqlite:///nodule-cds.db]")
@click.option("--dev", is_flag=True, help="No JWT, on loopback only, for trying a client.")
@click.option("--no-write-back", is_flag=True, help="With --dev: write nothing to the server.")
@click.option("--guideline", type=click.Choice(list(GUIDELINES)), help="With --dev.")
def serve(
    config: Path | None,
    port: int,
    host: str,
    database: str | None,
    dev: bool,
    no_write_back: bool,
    guideline: GuidelineId | None,
) -> None:
    """Run the CDS Hooks service."""
    if dev and (config or host != LOOPBACK):
        raise click.UsageError("--dev checks no caller, so it takes no --config and no --host")
    if not dev and (no_write_back or guideline):
        raise click.UsageError("--no-write-back and --guideline go with --dev; a site sets its own")
    if not dev and not config:
        raise CannotStartError(_NO_SITE)
    try:
        listener = listen(host, port)
    except OSError as error:
        raise CannotStartError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
    with listener:
        port = listener.getsockname()[1]
        try:
            settings = (
                load_settings(config)
                if config
                else dev_settings(port, not no_write_back, guideline or Policy().guideline)
            )
            settings = _with_ledger(settings, database)
        except (ConfigError, LedgerUnavailableError, ValueError) as error:
            raise CannotStartError(str(error)) from None
        click.echo(f"Nodule CDS is at http://{host}:{port}/cds-services", err=True)
        server = server_for(create_app(settings))
        server.run([listener])
    if not server.started:
        raise CannotStartError("The service could not start")


def _with_ledger(settings: Settings, database: str | None) -> Settings:
    """Opens the ledger once, so that a wrong URL gets a message and not a traceback."""
    settings = replace(settings, database=database) if database else settings
    Ledger.open(settings.database).close()
    return settings
