"""Which scan a study, a report or a finding belongs to, and what kind of scan that was."""

import datetime as dt
from collections.abc import Iterable

from msgspec import Struct

from mappings.fhir.dates import When
from mappings.fhir.index import Index
from mappings.fhir.resources import (
    Attachment,
    DiagnosticReport,
    DocumentReference,
    ImagingStudy,
    Observation,
    Reference,
    Resource,
    each,
)
from mappings.terminology import Concept, meaning_of_words
from scoring.facts import Facts, Source, recorded

Report = DiagnosticReport | DocumentReference
WHOLE_CHEST = ("ct", "screening-ct", "pet-ct")
# Where two records of one scan differ, the later of these holds.
KINDS = (None, "other", "partial", *WHOLE_CHEST)
LAB = ("laboratory",)
RADIOLOGY = (("radiology",), ("radiology-note",))
SAME_VISIT = dt.timedelta(hours=6)


class Exam(Struct):
    """`kind` is one of WHOLE_CHEST, "partial" (some lung), "other" (no lung, or no CT) or None."""

    id: str
    when: When | None
    kind: str | None
    source: Source

    def facts(self) -> Facts:
        """What the kind of scan says of each nodule on it."""
        if self.kind == "screening-ct":
            return {"setting": recorded("screening", self.source)}
        return {"partial_scan": recorded(True, self.source)} if self.kind == "partial" else {}

    def absorb(self, kind: str | None, when: When | None, source: Source) -> None:
        """Take from one more record of this scan what is not known yet."""
        self.when = self.when or when
        if KINDS.index(kind) > KINDS.index(self.kind):
            self.kind, self.source = kind, source


class Exams:
    """The patient's scans. Records join by their references, or else by their time."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._of: dict[str, Exam] = {}
        self._by_day: dict[dt.date, list[Exam]] = {}
        self._reported: set[tuple[str, type[Resource]]] = set()
        self.reports: list[tuple[Report, Exam]] = []
        for study in index.all(ImagingStudy):
            if study.status != "registered":
                self._new(study.key, study, self._kind_of_study(study))
        for report in index.all(DiagnosticReport):
            if report.status != "registered":
                self._add_report(report)
        for document in sorted(index.all(DocumentReference), key=lambda it: bool(it.relates_to)):
            self._add_document(document)

    def taken(self) -> list[Exam]:
        exams = {exam.id: exam for exam in self._of.values()}
        return [exam for exam in exams.values() if not self._index.is_future(exam.when)]

    def of(self, observation: Observation) -> Exam:
        """The scan that an Observation describes."""
        study = self._study_among(observation, (*observation.derived_from, *observation.part_of))
        container = observation.key.partition("#")[0]
        known = (
            self._of.get(study or "") or self._of.get(observation.key) or self._of.get(container)
        )
        when = observation.when
        exam = known or self._at_the_time(when, None)
        if exam is None:
            exam = self._new(
                study or (str(when.day) if when else observation.key), observation, None
            )
        exam.when = exam.when or when
        if study and not exam.when:
            self._index.get(study, ImagingStudy, needed=True)
        return exam

    def _new(self, key: str, resource: Resource, kind: str | None) -> Exam:
        exam = self._of[key] = Exam(key, resource.when, kind, resource.source())
        if exam.when:
            self._by_day.setdefault(exam.when.day, []).append(exam)
        return exam

    def _add_report(self, report: DiagnosticReport) -> None:
        if self._index.terminology.meaning("report_categories", *each(report.category)) == LAB:
            return
        kind = kind_of(self._index, [report.code])
        study = self._study_among(report, (*report.imaging_study, *report.study))
        if kind or study or self._is_radiology(report.code, *each(report.category)):
            exam = self._join(report, study, kind)
            for result in report.result:
                self._of.setdefault(self._index.target(report, result), exam)

    def _add_document(self, document: DocumentReference) -> None:
        context = document.context
        codes = [document.type, *(context.event if context else ())]
        # A clinic's note can be titled "Chest CT results", so a title alone is not enough.
        if not kind_of(self._index, codes) and not self._is_radiology(
            document.type, *each(document.category)
        ):
            return
        titles = [document.description, *(it.attachment.title for it in document.content)]
        kind = kind_of(self._index, [*codes, *(Concept(text=title) for title in titles)])
        related = [
            *(context.related if context else ()),
            *(it.target for it in document.relates_to),
        ]
        keys = [self._index.target(document, it) for it in related]
        keys += _marks(document)
        linked = next((key for key in keys if key in self._of), None)
        self._join(document, linked or self._study_among(document, related), kind)

    def _join(self, report: Report, link: str | None, kind: str | None) -> Exam:
        exam = self._of.get(link or "")
        if exam is None and not link:
            exam = self._at_the_time(report.when, kind)
            # Two reports of one visit are two scans, unless their codes say the same.
            if exam and not kind and (exam.id, type(report)) in self._reported:
                exam = None
        exam = exam or self._new(link or report.key, report, kind)
        exam.absorb(kind, report.when, report.source())
        self._reported.add((exam.id, type(report)))
        for key in (report.key, *_marks(report)):
            self._of.setdefault(key, exam)
        if kind != "other":
            self.reports.append((report, exam))
        return exam

    def _at_the_time(self, when: When | None, kind: str | None) -> Exam | None:
        """The nearest scan of that day that can be of that kind."""
        if when is None or kind == "other":
            return None
        near = []
        for offset in (-1, 0, 1):
            for exam in self._by_day.get(when.day + dt.timedelta(days=offset), ()):
                if exam.when and exam.kind != "other" and _can_be_one(exam.kind, kind):
                    gap = abs(exam.when.at - when.at)
                    if not offset or (when.timed and exam.when.timed and gap <= SAME_VISIT):
                        near.append((gap, exam.id))
        return self._of[min(near)[1]] if near else None

    def _study_among(self, holder: Resource, references: Iterable[Reference]) -> str | None:
        """The first that was given, or else the first that is named."""
        named = None
        for reference in references:
            key = self._index.target(holder, reference)
            if self._index.get(key, ImagingStudy):
                return key
            if key.startswith("ImagingStudy/"):
                named = named or key
        return named

    def _is_radiology(self, *concepts: Concept) -> bool:
        meaning = self._index.terminology.meaning
        return any(meaning("report_categories", it) in RADIOLOGY for it in concepts)

    def _kind_of_study(self, study: ImagingStudy) -> str | None:
        modalities, sites = {it.code for it in study.modality}, []
        for series in study.series:
            modalities |= {series.modality.code} if series.modality else set()
            sites += [series.body_site.display] if series.body_site else []
        scanner = "PET" if "PT" in modalities else "CT" if "CT" in modalities else ""
        if modalities and not scanner:
            return "other"
        name = Concept(text=f"{scanner} {study.description} {' '.join(sites)}")
        kind = kind_of(self._index, [*study.procedure_code, name])
        for reason in study.reason_code if kind in ("ct", None) else ():
            if self._index.terminology.meaning("conditions", reason) == ("screening",):
                return "screening-ct"
        return kind


def kind_of(index: Index, concepts: list[Concept]) -> str | None:
    """The kind of a scan by its code or, since most sites use their own codes, by its name."""
    meaning = index.terminology.meaning
    if words := meaning("exams", *concepts):
        return words[0]
    if words := meaning("orders", *concepts):
        return words[0] if words[0] in WHOLE_CHEST else "other"
    return meaning_of_words("exam", "; ".join(it.name for it in concepts))


def _can_be_one(kind: str | None, other: str | None) -> bool:
    return not kind or not other or kind == other or {kind, other} == {"ct", "screening-ct"}


def attachments_of(report: Report) -> list[Attachment]:
    if isinstance(report, DiagnosticReport):
        return list(report.presented_form)
    return [it.attachment for it in report.content]


def _marks(report: Report) -> list[str]:
    """What two copies of one report can share: an identifier, or the address of their text."""
    identifiers = [f"{it.system}|{it.value}" for it in report.identifier if it.value]
    return identifiers + [it.url for it in attachments_of(report) if it.url[:1] not in ("", "#")]
