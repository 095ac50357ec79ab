"""All of a chart's findings, each with what its scan says of it."""

import datetime as dt

from msgspec.structs import replace

from mappings.fhir.care import resections_of
from mappings.fhir.documents import Document
from mappings.fhir.exams import WHOLE_CHEST, Exam, Exams
from mappings.fhir.index import Index
from mappings.fhir.nodules import CodedNodules, read_mentions
from mappings.fhir.resources import DiagnosticReport
from mappings.reports.reader import Reading
from scoring.chart import Finding, Resection
from scoring.facts import Facts, Source, recorded, value_of

NEEDS_A_NODULE = ("3", "4A", "4B", "4X")  # Lung-RADS categories
UNDATED = dt.datetime.min.replace(tzinfo=dt.UTC)


class Findings:
    """`unread` lists the reports that may describe a nodule which is not among the findings."""

    def __init__(self, index: Index, exams: Exams, coded: CodedNodules) -> None:
        self._index = index
        self._exams = exams
        self._findings = list(coded.findings)
        self._exam_facts = dict(coded.verdicts)
        self._dates: dict[str, dt.datetime] = {}
        self.unread: list[Source] = []
        self.patient_facts: list[Facts] = []

    def add(self, document: Document, exam: Exam, reading: Reading) -> None:
        """Add what a report's text states. What is coded comes first."""
        if reading.date and not exam.when:
            if reading.date > self._index.as_of:
                return
            self._dates[exam.id] = dt.datetime.combine(reading.date, dt.time(), dt.UTC)
        if reading.unread:
            self.unread.append(replace(document.source, quote=reading.unread))
        for number, facts in enumerate(reading.nodules, 1):
            name = f"{document.source.reference}#text-{number}"
            finding = Finding(name, exam.id, None, facts, "text", complete=not reading.unread)
            self._findings.append(finding)
        self._exam_facts[exam.id] = reading.exam_facts | self._exam_facts.get(exam.id, {})
        # That part of the lungs is free of a disease does not clear the rest.
        is_partial = exam.kind == "partial" or "partial_scan" in reading.exam_facts
        stated = reading.patient_facts.items()
        self.patient_facts.append(
            {n: it for n, it in stated if not is_partial or it.value is not False}
        )

    def finish(self) -> tuple[Finding, ...]:
        """The findings, oldest first."""
        if self._exams.reports:
            self._drop_placeholders()
            self._add_conclusion_codes()
        described = {it.exam for it in self._findings}
        for exam_id, verdict in self._exam_facts.items():
            category = verdict.get("reported_category")
            if exam_id not in described and category and category.value in NEEDS_A_NODULE:
                why = f"Lung-RADS {category.value}, but no nodule could be read"
                self.unread.append(replace(category.sources[0], quote=why))
        exams = {exam.id: exam for exam in self._exams.taken()}
        findings = [self._on(exams[it.exam], it) for it in self._findings if it.exam in exams]
        if len(described) > 1 and (resections := resections_of(self._index)):
            findings = [_after(resections, it) for it in findings]
        findings += read_mentions(self._index)
        return tuple(sorted(findings, key=lambda it: (it.at or UNDATED, it.id)))

    def _drop_placeholders(self) -> None:
        """A coded nodule that gives only its lobe adds nothing to text that describes that lobe."""
        in_words = {
            (it.exam, value_of(it.facts, "lobe")) for it in self._findings if it.origin == "text"
        }
        self._findings = [
            it
            for it in self._findings
            if it.origin == "text"
            or it.tracking
            or it.facts.keys() != {"lobe"}
            or (it.exam, it.facts["lobe"].value) not in in_words
        ]

    def _add_conclusion_codes(self) -> None:
        """A report that is coded as showing a nodule, and describes none, mentions one."""
        meaning = self._index.terminology.meaning
        described = {it.exam for it in self._findings}
        for report, exam in self._exams.reports:
            codes = report.conclusion_code if isinstance(report, DiagnosticReport) else ()
            is_coded = any(meaning("conditions", it) == ("nodule",) for it in codes)
            if is_coded and exam.id not in described:
                described.add(exam.id)
                self._findings.append(Finding(report.key, exam.id, None, {}, "mention"))

    def _on(self, exam: Exam, finding: Finding) -> Finding:
        facts: Facts = {}
        verdict: Facts = {}
        for name, fact in self._exam_facts.get(exam.id, {}).items():
            (verdict if name.startswith("reported_") else facts)[name] = fact
        if exam.kind in WHOLE_CHEST:
            facts.pop("partial_scan", None)
        facts |= finding.facts | exam.facts()
        if category := facts.get("reported_category") or verdict.get("reported_category"):
            facts.setdefault("setting", recorded("screening", *category.sources))
        at = exam.when.at if exam.when else self._dates.get(exam.id)
        return replace(finding, at=at, facts=facts, exam_facts=verdict)


def _after(resections: list[Resection], finding: Finding) -> Finding:
    before = tuple(it for it in resections if finding.at and it.day < finding.at.date())
    return replace(finding, resections=before)
