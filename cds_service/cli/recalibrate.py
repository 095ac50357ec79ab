"""`nodule-cds fit recalibrate`: a published model, moved to a site's own risks."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import click

from cds_service.cli import options, studies
from cds_service.cohort.fitting.filing import model_file
from cds_service.cohort.validation.recalibrating import HELD_OUT, patients_scored, recalibrated
from cds_service.cohort.validation.report import write_report
from cds_service.cohort.validation.table import read_samples
from mappings.model_files import ModelFileError, write_model_file
from mappings.tables.errors import TableError
from mappings.tables.layout import Layout
from scoring.fitting.calibration import NoFitError
from scoring.models import MODELS


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--model",
    required=True,
    type=click.Choice(list(MODELS)),
    metavar="ID",
    help=f"One of {', '.join(MODELS)}.",
)
@studies.outcome
@studies.out
@click.option("--slope", is_flag=True, help="Fit the slope too, and not only the intercept.")
@studies.label
@options.as_of
@options.table
def recalibrate(
    file: Path,
    model: str,
    outcome: str,
    out: Path,
    slope: bool,
    label: str | None,
    as_of: dt.date,
    layout: Layout,
) -> None:
    """Update a published model's intercept, or its intercept and slope.

    Writes model.json, and a report on held-out rows. See docs/validation.md.
    """
    with studies.tallying(file, out) as tally:
        samples = read_samples(file, layout, outcome=outcome, as_of=as_of, tally=tally)
        collected = studies.collect(samples, only=model)
        study = studies.study_of(collected, tally, source=file.name, label=label or outcome)
        try:
            study, line = recalibrated(study, slope=slope)
            results = write_report(replace(study, title=f"{MODELS[model].name}, recalibrated"), out)
            fitted = model_file(
                line,
                results,
                sha256=studies.sha256_of(file),
                day=as_of,
                method=HELD_OUT,
                patients=patients_scored(study),
            )
            write_model_file(fitted, out / "model.json")
        except (NoFitError, ModelFileError) as error:
            raise TableError(f"cannot recalibrate {model}: {error}") from error
        studies.print_summary(results, out, fitted=True)
