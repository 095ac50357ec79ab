"""`nodule-cds phantoms`."""

import datetime as dt
from pathlib import Path

import click

from cds_service.cli.output import emit
from cds_service.cohort.phantoms.cohort import write_cohort
from cds_service.cohort.phantoms.patient import write_patient


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False))
@click.option("--count", type=click.IntRange(1, 5000), default=120, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--chests", is_flag=True, help="Whole chests, of 14 MB each, for `fit geospatial`.")
def phantoms(folder: Path, count: int, seed: int, chests: bool) -> None:
    """Write synthetic scans with made-up outcomes, and one synthetic patient, to a new FOLDER."""
    last_week = dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise click.BadParameter("must be new or empty", param_hint="FOLDER")
        write_cohort(folder, count, seed, chests=chests)
        write_patient(folder / "patient", last_week)
    except OSError as error:
        raise click.UsageError(f"{folder}: {error.strerror}") from None
    emit(f"{folder / 'manifest.csv'}: {count} synthetic nodules")
    emit(f"{folder / 'patient'}: one synthetic patient, in DICOM and FHIR")
