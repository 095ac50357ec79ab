"""A radiology report in a file of its own, read as the chart of one patient."""

import base64
import datetime as dt
from pathlib import Path

from msgspec.structs import replace

from mappings.fhir.reader import Record
from mappings.fhir.report_text import read_document
from mappings.reports.documents import MOST_BYTES
from scoring.chart import Chart
from scoring.facts import Facts, Source

CONTENT_TYPES = {
    ".txt": "text/plain",
    ".text": "text/plain",
    ".htm": "text/html",
    ".html": "text/html",
    ".rtf": "text/rtf",
    ".pdf": "application/pdf",
}
_RADIOLOGY = {"system": "http://terminology.hl7.org/CodeSystem/v2-0074", "code": "RAD"}
_ID = "report"


def is_report(path: Path) -> bool:
    return path.suffix.lower() in CONTENT_TYPES


def read_report_file(
    path: Path, facts: Facts, *, as_of: dt.date, scanned: dt.date | None, encoding: str
) -> Chart:
    """`facts` are the patient's, and beat the report's. Bad input becomes an unread report.

    The file is wrapped as a DiagnosticReport, so that it is read exactly as the hook would read it.
    """
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        return _unread(path, facts, error.strerror or "The file cannot be read")
    if b'"resourceType"' in data[:1000]:
        return _unread(path, facts, "The file holds FHIR, not a report; name it .json")
    content_type = f"{CONTENT_TYPES[path.suffix.lower()]}; charset={encoding}"
    return _read(path, data, content_type, facts, as_of, scanned)


def read_report_text(text: str, facts: Facts, *, as_of: dt.date) -> Chart:
    """The same for text that was pasted."""
    return _read(Path(_ID), text.encode(), "text/plain; charset=utf-8", facts, as_of, None)


def _read(
    path: Path,
    data: bytes,
    content_type: str,
    facts: Facts,
    as_of: dt.date,
    scanned: dt.date | None,
) -> Chart:
    attachment = {"contentType": content_type, "data": base64.b64encode(data).decode()}
    report = {
        "resourceType": "DiagnosticReport",
        "id": _ID,
        "status": "final",
        "category": [{"coding": [_RADIOLOGY]}],
        "subject": {"reference": f"Patient/{_ID}"},
        "presentedForm": [attachment],
    } | ({"effectiveDateTime": scanned.isoformat()} if scanned else {})
    record = Record(_ID, [report], as_of=as_of)
    readings = {it.key: read_document(it) for it in record.documents()}
    if any(day and day > as_of for day in (scanned, *(it.date for it in readings.values()))):
        return _unread(path, facts, "The scan is dated after the as-of date")
    chart = record.chart(readings=readings)
    unread = tuple(replace(it, reference=str(path)) for it in chart.unread_reports)
    return replace(chart, patient=path.name, facts=chart.facts | facts, unread_reports=unread)


def _unread(path: Path, facts: Facts, cause: str) -> Chart:
    return Chart(path.name, facts, unread_reports=(Source(str(path), quote=cause),))
