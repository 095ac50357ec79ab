"""`nodule-cds serve`."""

import logging
import os
import socket
from contextlib import ExitStack
from pathlib import Path

import click
from msgspec.structs import replace

from cds_service.app import create_app
from cds_service.auth.backend import public_jwks
from cds_service.cli.errors import UnusableError
from cds_service.cli.model_files import model_files
from cds_service.config import DATABASE_VARIABLE, ConfigError, Settings, dev_settings, load_settings
from cds_service.ledger import Ledger, LedgerUnavailableError
from cds_service.monitoring import logs
from cds_service.serving.server import LOOPBACK, listen, server_for
from cds_service.smart.oauth import key_of, secret_of
from cds_service.smart.registration import clients_of
from scoring.guidelines import GUIDELINES
from scoring.model_file import ModelFile
from scoring.policy import GuidelineId, Policy

_NO_SITE = """No site is configured. Either:
  name a configuration file:  nodule-cds serve --config FILE  (see docs/configuration.md)
  try a client on loopback:   nodule-cds serve --dev
  or see it work:             nodule-cds demo"""

log = logging.getLogger(__name__)


@click.command()
@click.option("--config", type=Path, envvar="NODULE_CDS_CONFIG", metavar="FILE", help="The sites.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@click.option("--database", metavar="URL", help="The ledger.  [default: sqlite:///nodule-cds.db]")
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics only here.")
@click.option("--migrate-only", is_flag=True, help="Bring the ledger up to date, and exit.")
@click.option("--dev", is_flag=True, help="No JWT, on loopback only, for trying a client.")
@click.option("--no-write-back", is_flag=True, help="With --dev: write nothing to the server.")
@click.option("--guideline", type=click.Choice(list(GUIDELINES)), help="With --dev.")
@model_files
def serve(
    config: Path | None,
    port: int,
    host: str,
    database: str | None,
    metrics_port: int | None,
    migrate_only: bool,
    dev: bool,
    no_write_back: bool,
    guideline: GuidelineId | None,
    models: tuple[ModelFile, ...],
) -> None:
    """Run the CDS Hooks service."""
    if dev and (config or host != LOOPBACK):
        raise click.UsageError("--dev checks no caller, so it takes no --config and no --host")
    if not dev and (no_write_back or guideline or models):
        raise click.UsageError(
            "--no-write-back, --guideline and --model-file go with --dev; a site sets its own"
        )
    if migrate_only and not config and (url := database or os.environ.get(DATABASE_VARIABLE)):
        return _prepare(Settings(database=url), say=True)
    if not dev and not config:
        raise UnusableError(_NO_SITE)

    def settings_for(port: int) -> Settings:
        try:
            settings = (
                load_settings(config)
                if config
                else dev_settings(
                    port, not no_write_back, guideline or Policy().guideline, models=models
                )
            )
        except (ConfigError, ValueError) as error:
            raise UnusableError(str(error)) from None
        return replace(settings, database=database) if database else settings

    if migrate_only:
        return _prepare(settings_for(port), say=True)
    with ExitStack() as stack:
        ports = [port] if metrics_port is None else [port, metrics_port]
        listeners = [stack.enter_context(_listen(host, it)) for it in ports]
        settings = settings_for(listeners[0].getsockname()[1])
        _prepare(settings)
        return _run(settings, listeners, metrics_port)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except OSError as error:
        raise UnusableError(f"Cannot listen on {host}:{port}: {error.strerror}") from None


def _prepare(settings: Settings, *, say: bool = False) -> None:
    """Tries our keys and secrets, and migrates the ledger, so that a fault gets a message."""
    try:
        public_jwks(settings)
        for site in settings.sites:
            for client in clients_of(site):
                key_of(site, client)
                secret_of(client)
        Ledger.open(settings.database).close()
    except (ConfigError, LedgerUnavailableError, ValueError) as error:
        raise UnusableError(str(error)) from None
    if say:
        click.echo("The ledger is up to date.")


def _run(settings: Settings, listeners: list[socket.socket], metrics_port: int | None) -> None:
    json_log = logs.start()
    log.info("Nodule CDS is at http://%s:%d/cds-services", *listeners[0].getsockname()[:2])
    app = create_app(settings, request_log=json_log.line, metrics_port=metrics_port)
    server = server_for(app, json_log)
    server.run(listeners)
    if not server.started:
        raise UnusableError("The service could not start")
