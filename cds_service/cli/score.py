"""`nodule-cds score`: a table of facts in, one assessment a row out."""

import datetime as dt
import sys
from functools import partial
from pathlib import Path

import click

from cds_service.cli import options
from cds_service.cli.model_files import model_files
from cds_service.cli.output import ALL_READ, SOME_REFUSED, UNUSABLE, emit, emit_json, warn
from mappings.assessment_json import assessment_json
from mappings.assessment_text import assessment_text
from mappings.tables.assessment import assess_row
from mappings.tables.errors import RowError, TableError
from mappings.tables.layout import Layout
from mappings.tables.reader import Table, open_table
from mappings.tables.results import header_line, result_line
from scoring.model_file import ModelFile
from scoring.models import ALL_MODELS
from scoring.policy import GuidelineId, Policy


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--model",
    type=click.Choice(list(ALL_MODELS)),
    metavar="ID",
    help=f"Compute this model even where it is excluded, and flag it: {', '.join(ALL_MODELS)}.",
)
@model_files
@options.guideline
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv"]),
    default="text",
    show_default=True,
)
@options.as_of
@options.table
def score(
    file: Path,
    model: str | None,
    models: tuple[ModelFile, ...],
    guideline: GuidelineId,
    form: str,
    as_of: dt.date,
    layout: Layout,
) -> None:
    """Assess a table of facts (CSV, xlsx or JSON Lines), one nodule a row.

    Columns are named for facts: age, sex, smoking, pack_years, long_axis_mm, composition, lobe,
    spiculated and the others in docs/facts.md. An empty cell is silence.
    """
    note = partial(warn, file)
    try:
        with open_table(file, as_of, note=note, layout=layout, models=models) as table:
            status = _print_rows(file, table, Policy(guideline, models=models), as_of, model, form)
    except TableError as error:
        warn(file, error)
        status = UNUSABLE
    sys.exit(status)


def _print_rows(
    file: Path, table: Table, policy: Policy, as_of: dt.date, model: str | None, form: str
) -> int:
    status = ALL_READ
    if form == "csv":
        emit(header_line(table.carried))
    for row in table.rows:
        assessment = None
        if isinstance(row.chart, RowError):
            status = SOME_REFUSED
            warn(f"{file} row {row.number}", row.chart)
        else:
            assessment = assess_row(row.chart, policy, as_of, model)
        if form == "csv":
            emit(result_line(row, assessment, model, table.carried))
        elif form == "json" and assessment:
            emit_json(assessment_json(assessment))
        elif form == "json":
            emit_json({"row": row.number, "error": str(row.chart)})
        elif assessment:
            emit(assessment_text(assessment))
    return status
