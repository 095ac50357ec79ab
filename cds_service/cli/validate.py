"""`nodule-cds validate`: the models against a site's own outcomes."""

import datetime as dt
from pathlib import Path

import click
from click.core import ParameterSource

from cds_service.cli import options, studies
from cds_service.cli.model_files import model_files
from cds_service.cli.output import warn
from cds_service.cohort.validation.report import write_report
from cds_service.cohort.validation.table import read_samples
from mappings.tables.layout import Layout
from scoring.model_file import ModelFile
from scoring.policy import Policy

_OF_THE_LEDGER = ("config", "database", "site", "follow_up_days", "complete_to")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@studies.outcome
@studies.out
@model_files
@options.as_of
@options.table
@click.option("--ledger", is_flag=True, help="FILE lists diagnoses; the ledger has the facts.")
@click.option("--config", type=Path, metavar="FILE", help="With --ledger: as for `audit`.")
@click.option("--database", metavar="URL", help="With --ledger: as for `audit`.")
@click.option("--site", metavar="ID", help="With --ledger: needed if it has several.")
@click.option(
    "--follow-up-days",
    type=click.IntRange(1),
    metavar="N",
    default=730,
    show_default=True,
    help="With --ledger: a cancer counts if it is diagnosed this soon after the assessment.",
)
@click.option(
    "--complete-to",
    metavar="YYYY-MM-DD",
    callback=options.date,
    help="With --ledger: FILE lists every lung cancer up to this day, so the unlisted had none.",
)
def validate(
    file: Path,
    outcome: str,
    out: Path,
    models: tuple[ModelFile, ...],
    as_of: dt.date,
    layout: Layout,
    ledger: bool,
    config: Path | None,
    database: str | None,
    site: str | None,
    follow_up_days: int,
    complete_to: dt.date | None,
) -> None:
    """Check the models against outcomes, and write report.html and report.json.

    FILE is a table of facts as for `score`, with a column for the outcome. With --ledger it has
    the columns patient and outcome_date instead of the facts. See docs/validation.md.
    """
    source_of = click.get_current_context().get_parameter_source
    for name in _OF_THE_LEDGER:
        if not ledger and source_of(name) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --ledger")
    if complete_to and complete_to > as_of:
        raise click.UsageError("--complete-to is after the as-of date")

    with studies.tallying(file, out) as tally:
        if ledger:
            # Only here, so that a table does not wait for the database's libraries.
            from cds_service.cli.validate_ledger import ledger_study
            from cds_service.cohort.validation.ledger import FollowUp, read_diagnoses

            diagnoses = read_diagnoses(file, layout, outcome, as_of, tally)
            follow_up = FollowUp(follow_up_days, complete_to or as_of, bool(complete_to))
            study = ledger_study(file, diagnoses, follow_up, models, tally, config, database, site)
        else:
            policy = Policy(models=models)
            samples = read_samples(
                file, layout, outcome=outcome, as_of=as_of, tally=tally, policy=policy
            )
            label = f"the column “{outcome}”"
            study = studies.study_of(
                studies.collect(samples),
                tally,
                source=file.name,
                label=label,
                notes=_fitted_here(file, models),
            )
        studies.print_summary(write_report(study, out), out)


def _fitted_here(file: Path, models: tuple[ModelFile, ...]) -> list[str]:
    digest = studies.sha256_of(file) if models else None
    notes = [
        f"The model file for {it.model.id} was fitted on this very table, so its figures here "
        "are too good. Its own report has held-out ones."
        for it in models
        if it.data.sha256 == digest
    ]
    for note in notes:
        warn(file, note)
    return notes
