"""`nodule-cds doctor`."""

import asyncio
import datetime as dt
from pathlib import Path
from typing import TextIO

import click

from cds_service.cli.output import emit
from cds_service.config import ConfigError, Site, load_settings
from cds_service.doctor.sheet import setup_sheet
from cds_service.doctor.site import check_site
from cds_service.ehr.pools import Pools
from mappings.assessment_text import printable


@click.command()
@click.option("--config", required=True, type=Path, envvar="NODULE_CDS_CONFIG", metavar="FILE")
@click.option("--site", "site_id", metavar="ID", help="One site.  [default: all]")
@click.option("--patient", metavar="ID", help="A test patient, on whom each search is tried.")
@click.option(
    "--token-file",
    type=click.File(errors="replace"),
    help="An access token for the searches; - is stdin.  [default: the backend credentials]",
)
@click.option("--sheet", is_flag=True, help="Print what the EHR's analyst enters; check nothing.")
def doctor(
    config: Path, site_id: str | None, patient: str | None, token_file: TextIO | None, sheet: bool
) -> None:
    """Check each site against its FHIR server, and say what to fix. Nothing is written.

    Exit status: 0, no check failed; 1, one did; 2, the configuration is unusable.
    """
    try:
        settings = load_settings(config)
    except ConfigError as error:
        raise click.UsageError(str(error)) from None
    sites = [it for it in settings.sites if site_id in (None, it.id)]
    if not sites:
        names = ", ".join(it.id for it in settings.sites)
        raise click.BadParameter(f"must be one of {names}", param_hint="--site")
    if sheet:
        emit("\n\n".join(setup_sheet(settings, site) for site in sites))
        return
    # One site's token or patient id must not reach another site's server.
    if (patient or token_file) and len(sites) > 1:
        raise click.UsageError("--patient and --token-file belong to one site: give --site")
    token = token_file.read().strip() if token_file else None
    if not asyncio.run(_report(sites, patient, token)):
        raise click.exceptions.Exit(1)


async def _report(sites: list[Site], patient: str | None, token: str | None) -> bool:
    """Print each check as it ends. True if none failed."""
    pools, failures = Pools(), 0
    today = dt.datetime.now(dt.UTC).date()
    try:
        for site in sites:
            emit(f"Site {site.id} ({site.profile})")
            async for check in check_site(
                site, pools, patient_id=patient, token=token, today=today
            ):
                failures += check.status == "fail"
                emit(str(check._replace(found=printable(check.found))))
    finally:
        await pools.aclose()
    emit(f"Checks that failed: {failures}")
    return not failures
