"""`nodule-cds fit`: a model file from a site's own outcomes."""

import datetime as dt
import sys
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click
from threadpoolctl import threadpool_limits

from cds_service.cli import options, studies
from cds_service.cli.output import UNUSABLE, warn
from cds_service.cli.recalibrate import recalibrate
from cds_service.cohort.fitting import filing
from cds_service.cohort.fitting.cohort import Cohort, cohort_of
from cds_service.cohort.fitting.geospatial import fit_geospatial
from cds_service.cohort.fitting.libra import fit_libra
from cds_service.cohort.fitting.nomogram import fit_clinical, fit_nomogram
from cds_service.cohort.fitting.result import Result
from cds_service.cohort.fitting.table import Reading, pairs_of, read_readings
from cds_service.cohort.validation.report import write_report
from cds_service.cohort.validation.samples import Tally
from mappings.model_files import ModelFileError, write_model_file
from mappings.tables.errors import TableError
from mappings.tables.layout import Layout, load_layout
from scoring.fitting.calibration import NoFitError
from scoring.fitting.folds import cross_validation
from scoring.fitting.geospatial import SENSITIVITY
from scoring.model_file import Geospatial, Libra, Nomogram, NomogramClinical, Refit

Command = Callable[..., None]


@click.group(commands=[recalibrate])
def fit() -> None:
    """Fit or recalibrate a model on a site's own outcomes. See docs/fitting.md."""


_OF_EVERY_FIT = (
    click.argument("file", type=click.Path(path_type=Path)),
    studies.outcome,
    studies.out,
    studies.label,
    click.option(
        "--folds",
        type=click.IntRange(2, 100),
        default=10,
        show_default=True,
        help="Of the cross-validation.",
    ),
    click.option("--all-rows", is_flag=True, help="Keep the nodules that the paper would exclude."),
    options.as_of,
    options.table,
)
_OF_RADIOMICS = (
    click.option(
        "--repeats",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A table with two rows for each `nodule`, for the ICC filter. Repeatable.",
    ),
    click.option(
        "--repeats-mapping",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="As --mapping, for those tables.",
    ),
    click.option(
        "--extraction",
        metavar="ID",
        callback=studies.words,
        help="The features' settings, if the table has no `extraction` column.",
    ),
)


def _with(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda it, add: add(it), reversed(decorators), command)


@fit.command()
@_with(*_OF_EVERY_FIT, *_OF_RADIOMICS)
def libra(**given: Any) -> None:
    """Principal components of radiomics, with an intercept for each centre."""
    _run(Libra, fit_libra, **given)


@fit.command()
@_with(*_OF_EVERY_FIT, *_OF_RADIOMICS)
def nomogram(**given: Any) -> None:
    """A random forest's Rad-score, sex, age and pleural indentation."""
    _run(Nomogram, fit_nomogram, **given)


@fit.command("nomogram-clinical")
@_with(*_OF_EVERY_FIT)
def nomogram_clinical(**given: Any) -> None:
    """The nomogram paper's six variables, without radiomics."""
    _run(NomogramClinical, fit_clinical, **given)


@fit.command()
@_with(*_OF_EVERY_FIT)
@click.option(
    "--sensitivity",
    type=click.FloatRange(0.5, 1),
    default=SENSITIVITY,
    show_default=True,
    help="The share of cancers that the rule-out threshold must find.",
)
def geospatial(sensitivity: float, **given: Any) -> None:
    """Diameter, height and distance from the carina, as a rule-out test."""
    _run(Geospatial, partial(fit_geospatial, sensitivity=sensitivity), **given)


def _run(
    kind: type[Refit],
    method: Callable[[Cohort], Result],
    *,
    file: Path,
    outcome: str,
    out: Path,
    label: str | None,
    folds: int,
    all_rows: bool,
    as_of: dt.date,
    layout: Layout,
    repeats: tuple[Path, ...] = (),
    repeats_mapping: Path | None = None,
    extraction: str | None = None,
) -> None:
    # The matrices are small, and threads would only wait for each other.
    with studies.tallying(file, out) as tally, threadpool_limits(1):
        readings = list(read_readings(file, layout, outcome, as_of, tally))
        pairs = [_read_repeats(it, repeats_mapping, as_of, tally) for it in repeats]
        try:
            cohort = cohort_of(
                kind, readings, tally.left_out, folds=folds, all_rows=all_rows, repeats=pairs,
                extraction=extraction,
            )  # fmt: skip
            out.mkdir(parents=True, exist_ok=True)  # to fail before the wait
            result = method(cohort)
            study = filing.study_of(
                cohort, result, source=file.name, label=label or outcome, left_out=tally.left_out
            )
            results = write_report(study, out)
            fitted = filing.model_file(
                result.model,
                results,
                sha256=studies.sha256_of(file),
                day=as_of,
                method=cross_validation(cohort.folds),
                patients=results["patients"],
                extraction=cohort.extraction,
            )
            write_model_file(fitted, out / "model.json")
        except (NoFitError, ModelFileError) as error:
            raise TableError(f"cannot fit {kind.id}: {error}") from error
        for note in study.notes[1:]:
            warn(file, note)
        studies.print_summary(results, out, fitted=True)


def _read_repeats(
    file: Path, mapping: Path | None, as_of: dt.date, fitted: Tally
) -> list[list[Reading]]:
    tally, faulty = Tally(partial(warn, file)), mapping
    try:
        layout, faulty = load_layout(mapping) if mapping else Layout(), file
        pairs = pairs_of(read_readings(file, layout, None, as_of, tally))
    except TableError as error:
        warn(faulty, error)
        sys.exit(UNUSABLE)
    fitted.refused += tally.refused
    return pairs
