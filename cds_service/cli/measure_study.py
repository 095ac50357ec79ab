"""`nodule-cds measure --study`."""

import asyncio
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from cds_service.cli.output import ALL_READ, SOME_REFUSED, UNUSABLE, emit, emit_json, warn
from cds_service.cohort.measuring import chart
from cds_service.cohort.measuring import study as fetched
from cds_service.cohort.measuring.archive import Archive, ArchiveError
from cds_service.config import ConfigError, Site, load_settings
from cds_service.config.dicomweb import DicomWeb
from cds_service.ehr.errors import EhrError
from mappings.imaging.output import measurement_json, measurement_text


def measure_study(
    *, study: str, config: Path, site: str | None, dry_run: bool, form: str, **choices: Any
) -> int:
    """The exit status. Raises ImageError."""
    ours, dicomweb = _site(config, site)
    choices["centre"] = choices["centre"] or dicomweb.centre
    try:
        name = study.removeprefix("ImagingStudy/")
        found, person = asyncio.run(chart.look_up(ours, dicomweb, name))
        with (
            TemporaryDirectory(prefix="nodule-cds-") as folder,
            closing(Archive(dicomweb, found, person, Path(folder))) as archive,
        ):
            results = fetched.measure_study(archive, found, fetched.Choices(**choices))
        for result in results:
            if result.observation is None:
                warn(result.title, result.remark)
            else:
                write = None if dry_run else chart.write(ours, result.observation)
                _print(result, asyncio.run(write) if write else "not written", form)
    except (ArchiveError, EhrError) as error:
        warn("The archive" if isinstance(error, ArchiveError) else "The FHIR server", error)
        return UNUSABLE
    return SOME_REFUSED if any(it.refused for it in results) else ALL_READ


def _site(config: Path, site_id: str | None) -> tuple[Site, DicomWeb]:
    try:
        sites = load_settings(config).sites
    except ConfigError as error:
        raise click.UsageError(str(error)) from None
    chosen = [it for it in sites if site_id in (None, it.id)]
    if len(chosen) != 1:
        raise click.UsageError(f"give --site, as one of {', '.join(it.id for it in sites)}")
    if chosen[0].dicomweb is None:
        raise click.UsageError(f"site {chosen[0].id}: add [sites.dicomweb] (docs/measuring.md)")
    return chosen[0], chosen[0].dicomweb


def _print(result: fetched.Result, fate: str, form: str) -> None:
    if form == "fhir":
        emit_json(result.observation)
    elif form == "json":
        measured = measurement_json(result.measurement) if result.measurement else {}
        emit_json({"source": result.title, "observation": fate, **measured})
    else:
        emit(f"{result.title}: {fate}")
        if result.measurement:
            emit(measurement_text(result.measurement))
