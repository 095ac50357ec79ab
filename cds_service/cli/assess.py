"""`nodule-cds assess`: FHIR files or reports in, one assessment a patient out."""

import datetime as dt
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from cds_service.cli import options
from cds_service.cli.model_files import model_files
from cds_service.cli.output import ALL_READ, SOME_REFUSED, UNUSABLE, emit, emit_json, warn
from mappings.assessment_json import assessment_json
from mappings.assessment_text import assessment_text
from mappings.fhir.files import read_files
from mappings.fhir.reader import Record
from mappings.fhir.risk_assessment import risk_assessments
from mappings.report_file import is_report, read_report_file
from mappings.tables.cells import allowed, read_fact
from mappings.tables.columns import Column
from mappings.tables.errors import RowError
from mappings.terminology import STANDARD, Code, LocalCodesError, Terminology
from scoring.assess import assess as assess_chart
from scoring.chart import Chart
from scoring.facts import Fact, Facts, Source
from scoring.model_file import ModelFile
from scoring.policy import GuidelineId, Policy
from scoring.vocabulary import PATIENT


def _fact(_context: click.Context, option: click.Parameter, text: str | None) -> Fact | None:
    try:
        return read_fact(Column(str(option.name)), text or "", Source("command line"))
    except RowError as error:
        raise click.BadParameter(str(error)) from error


def _terminology(
    _context: click.Context, _option: click.Parameter, path: str | None
) -> Terminology:
    try:
        return STANDARD.with_local_codes(path) if path else STANDARD
    except LocalCodesError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@options.as_of
@options.guideline
@model_files
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "fhir"]),
    default="text",
    show_default=True,
)
@click.option("--unmapped", is_flag=True, help="List the relevant codes that no table maps.")
@click.option(
    "--local-codes",
    "terminology",
    metavar="FILE",
    callback=_terminology,
    help="A site's own codes, as a ConceptMap or CSV.",
)
@click.option(
    "--scan-date",
    callback=options.date,
    metavar="YYYY-MM-DD",
    help="A report's scan date.  [default: the one in its header]",
)
@options.encoding
def assess(
    files: tuple[Path, ...],
    as_of: dt.date,
    guideline: GuidelineId,
    models: tuple[ModelFile, ...],
    form: str,
    unmapped: bool,
    terminology: Terminology,
    scan_date: dt.date | None,
    encoding: str,
    **stated: Fact | None,
) -> None:
    """Assess FHIR Bundles, single resources or NDJSON, grouped by subject.

    A .txt, .html, .rtf or .pdf file is one patient's radiology report. The options from --age on
    give that patient's facts:

    \b
      nodule-cds assess report.txt --age 64 --sex f --smoking former --emphysema
    """
    facts: Facts = {name: fact for name, fact in stated.items() if fact}
    if (facts or scan_date) and not (len(files) == 1 and is_report(files[0])):
        raise click.UsageError("A patient's facts and --scan-date go with one report file only.")
    inputs = _Inputs(as_of)
    policy = Policy(guideline, models=models)
    entries: list[msgspec.Raw] = []  # held as JSON, which is far smaller than as objects
    for chart in chain(
        inputs.reports(list(filter(is_report, files)), facts, scan_date, encoding),
        inputs.fhir([it for it in files if not is_report(it)], terminology, unmapped),
    ):
        assessment = assess_chart(chart, (), policy, as_of)
        for problem in assessment.problems[len(chart.problems) :]:
            warn(problem.reference, problem.message)
        if form == "fhir":
            for resource in risk_assessments(assessment, policy):
                entries.append(msgspec.Raw(msgspec.json.encode({"resource": resource})))
        elif form == "json":
            emit_json(assessment_json(assessment))
        else:
            emit(assessment_text(assessment))
    if form == "fhir" and inputs.any_read:
        bundle = {"resourceType": "Bundle", "type": "collection"}
        emit_json(bundle | {"entry": entries} if entries else bundle)
    sys.exit((SOME_REFUSED if inputs.any_refused else ALL_READ) if inputs.any_read else UNUSABLE)


def _fact_option(name: str) -> click.Option:
    spec = PATIENT[name]
    option = partial(click.Option, [f"--{name.replace('_', '-')}"], callback=_fact)
    if spec.kind == "flag":
        return option(is_flag=False, flag_value="yes", metavar="[yes|no]", help=f"{spec.label}.")
    return option(metavar=spec.kind.upper(), help=f"{spec.label}: {allowed(name)}.")


assess.params += map(_fact_option, PATIENT)


class _Inputs:
    """Reads charts, and says on stderr what could not be read."""

    def __init__(self, as_of: dt.date) -> None:
        self._as_of = as_of
        self.any_read = False
        self.any_refused = False

    def reports(
        self, paths: list[Path], facts: Facts, scanned: dt.date | None, encoding: str
    ) -> Iterator[Chart]:
        for path in paths:
            chart = read_report_file(
                path, facts, as_of=self._as_of, scanned=scanned, encoding=encoding
            )
            self.any_read |= bool(chart.findings or not chart.unread_reports)
            yield self._told(chart)

    def fhir(self, paths: list[Path], terminology: Terminology, listing: bool) -> Iterator[Chart]:
        files = read_files(paths)
        for problem in files.problems:
            self._tell(problem.reference, problem.message, refused=problem.refused)
        if not files.patients and not self.any_refused:
            for path in paths:
                self._tell(str(path), "holds no patient's record")
        unmapped: Counter[Code] = Counter()
        for patient, resources in files.patients.items():
            record = Record(patient, resources, as_of=self._as_of, terminology=terminology)
            chart = record.chart()
            unmapped.update(record.unmapped if listing else ())
            self.any_read = True
            problems = tuple(map(files.locate, chart.problems))
            yield self._told(replace(chart, problems=problems), files.places)
        for code, count in unmapped.most_common():
            warn("unmapped", f"{count} × {code.system}|{code.code} {code.display}".rstrip())
        if listing and not unmapped:
            warn("unmapped", "none")

    def _told(self, chart: Chart, places: dict[str, str] | None = None) -> Chart:
        for problem in chart.problems:
            self._tell(problem.reference, problem.message, refused=problem.refused)
        for report in chart.unread_reports:
            place = (places or {}).get(report.reference)
            where = f"{place}, {report.reference}" if place else report.reference
            self._tell(where, f"not read: {report.quote}")
        return chart

    def _tell(self, place: str, message: str, *, refused: bool = True) -> None:
        self.any_refused |= refused
        warn(place, message)
