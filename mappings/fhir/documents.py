"""Where the text of each radiology report is. Nothing here fetches or parses it."""

import hashlib
import html
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from mappings.fhir.exams import Exam, Exams, Report, attachments_of
from mappings.fhir.index import Index
from mappings.fhir.resources import (
    Attachment,
    Binary,
    DiagnosticReport,
    DocumentReference,
    Observation,
    key_of,
)
from scoring.facts import Source

# Of the forms in which one report is given, the first of these is read.
FORMATS = ("text/plain", "html", "rtf", "pdf", "xml")
# A report gives way to one of the same scan and code whose status ranks higher.
RANKS = {"partial": 0, "preliminary": 0, "amended": 2, "corrected": 2}
FINAL = 1
_OF_THE_TEXT = frozenset(("presentedForm", "content", "result", "conclusion"))


class Part(Struct, frozen=True):
    """Text in base64, or the URL of it as the report gives it: absolute, or `Binary/id`."""

    content_type: str
    base64: str = ""
    url: str = ""


class Document(Struct, frozen=True):
    """One report with its addenda.

    Within one site, `key` changes whenever the report does. `summary` is the HTML of what the
    resource itself says, which is read when there are no `parts`, or when they cannot be read.
    With a `gap`, some of the text is known to be missing.
    """

    key: str
    source: Source
    parts: tuple[Part, ...]
    summary: str = ""
    gap: str | None = None

    @property
    def urls(self) -> tuple[str, ...]:
        """What must be fetched to read it."""
        return tuple(part.url for part in self.parts if not part.base64)


def find_documents(index: Index, exams: Exams) -> list[tuple[Document, Exam]]:
    """The reports of scans that can show lung, each once."""
    by_exam: dict[str, tuple[Exam, list[Report]]] = {}
    for report, exam in exams.reports:
        if exam.kind != "other" and not index.is_future(exam.when):
            by_exam.setdefault(exam.id, (exam, []))[1].append(report)
    return [
        (document, exam)
        for exam, reports in by_exam.values()
        for group in _groups(index, reports)
        if (document := _document(index, exam, group))
    ]


def _groups(index: Index, reports: list[Report]) -> Iterable[list[Report]]:
    """The records that make up each report of one scan. A report is followed by its addenda."""
    if len(reports) == 1 and isinstance(reports[0], DiagnosticReport):
        return [reports]
    notes = [it for it in reports if isinstance(it, DocumentReference)]
    notes = [it for it in notes if not (it.relates_to and index.is_future(it.date))]
    replaced = {
        index.target(note, it.target)
        for note in notes
        for it in note.relates_to
        if it.code in ("replaces", "transforms")
    }
    addenda: list[Report] = [it for it in notes if _appends(it) and it.key not in replaced]
    copies = _current([it for it in notes if not _appends(it) and it.key not in replaced])
    by_code: dict[bytes, list[Report]] = {}
    for report in reports:
        if isinstance(report, DiagnosticReport):
            codes = sorted(it.code for it in report.code.coding) or report.code.text
            by_code.setdefault(msgspec.json.encode(codes), []).append(report)
    groups = [_current(group) for group in by_code.values()] or [[]]
    if not any(attachments_of(report) for group in groups for report in group):
        groups[0] += copies
    groups[0] += addenda
    return filter(None, groups)


def _appends(note: DocumentReference) -> bool:
    return any(it.code == "appends" for it in note.relates_to)


def _current(reports: Sequence[Report]) -> list[Report]:
    """Those that no later version has replaced, in the order of their issue."""
    statuses = {
        it.key: it.doc_status if isinstance(it, DocumentReference) else it.status for it in reports
    }
    best = max((RANKS.get(it, FINAL) for it in statuses.values()), default=FINAL)
    kept = [
        it
        for it in reports
        if RANKS.get(statuses[it.key], FINAL) == best or statuses[it.key] == "appended"
    ]
    return sorted(kept, key=_issued)


def _issued(report: Report) -> float:
    when = report.issued if isinstance(report, DiagnosticReport) else report.date
    return when.at.timestamp() if when else 0


def _document(index: Index, exam: Exam, group: list[Report]) -> Document | None:
    parts = tuple(dict.fromkeys([part for report in group for part in _parts(index, report)]))
    reports = [it for it in group if isinstance(it, DiagnosticReport)]
    summaries = dict.fromkeys([_summary(index, it, needed=not parts) for it in reports])
    summary = "".join(summaries)
    gap = None
    if [it for it in group if not _OF_THE_TEXT.isdisjoint(it.dropped)]:
        gap = "Part of the report is malformed"
    elif not parts and any(index.lacks(it, it.result) and not it.text for it in reports):
        gap = "Some of the report's results are not available"
    elif not parts and not summary:
        if any(it.result or it.conclusion_code for it in reports):
            return None  # it is all coded
        gap = "The report has no text"
    source = group[0].source(exam.when)
    versions = [(it.meta, it.status, _issued(it), _stamps(it)) for it in group]
    digest = hashlib.sha256(msgspec.json.encode((source, versions, parts, summary, gap)))
    return Document(digest.hexdigest(), source, parts, summary, gap)


def _stamps(report: Report) -> list[tuple[str, str]]:
    return [(it.hash, it.creation) for it in attachments_of(report)]


def _parts(index: Index, report: Report) -> list[Part]:
    """Attachments of different types are forms of one text. Those of one type are its pieces."""
    parts = [_part(index, report, it) for it in attachments_of(report) if it.data or it.url]
    if len(parts) < 2:
        return parts
    best = min(map(_format, parts))
    return [part for part in parts if _format(part) == best]


def _part(index: Index, report: Report, attachment: Attachment) -> Part:
    if attachment.data:
        return Part(attachment.content_type, attachment.data)
    url = attachment.url
    binary = index.get(report.key + url if url[:1] == "#" else key_of(url), Binary)
    if binary and binary.data:
        return Part(binary.content_type or attachment.content_type, binary.data)
    return Part(attachment.content_type, url=url)


def _format(part: Part) -> int:
    named = (rank for rank, name in enumerate(FORMATS) if name in part.content_type.lower())
    return next(named, len(FORMATS))


def _summary(index: Index, report: DiagnosticReport, *, needed: bool) -> str:
    """The results in words, or else the narrative, which repeats them; then the conclusion."""
    if not (report.result or report.text or report.conclusion):
        return ""
    findings: list[str] = []
    impressions: list[str] = []
    for result in index.follow(report, report.result, Observation, needed=needed):
        is_impression = index.terminology.meaning("report_categories", result.code) == (
            "impression",
        )
        texts = filter(None, (result.value_string, *(note.text for note in result.note)))
        (impressions if is_impression else findings).extend(texts)
    body = _paragraphs(findings) or (report.text.div if report.text else "")
    plain = _letters(html.unescape(body))
    impressions = [it for it in (*impressions, report.conclusion) if _letters(it) not in plain]
    if body and impressions:
        impressions.insert(0, "IMPRESSION:")
    return body + _paragraphs(impressions)


def _paragraphs(texts: list[str]) -> str:
    return "".join(f"<pre>{html.escape(text)}</pre>" for text in dict.fromkeys(texts))


def _letters(text: str) -> str:
    return "".join(text.split())
