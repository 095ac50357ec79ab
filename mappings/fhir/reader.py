"""One patient's FHIR resources, read into a Chart and a Care."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Mapping

from mappings.fhir.care import care_of
from mappings.fhir.documents import Document, find_documents
from mappings.fhir.exams import Exams
from mappings.fhir.findings import Findings
from mappings.fhir.history import History
from mappings.fhir.index import Index, Json
from mappings.fhir.measurements import read_measurements
from mappings.fhir.nodules import CodedNodules
from mappings.fhir.orders import order_of
from mappings.fhir.report_text import read_document
from mappings.fhir.resources import ServiceRequest, is_fetchable
from mappings.fhir.smoking import read_smoking
from mappings.reports.reader import Reading
from mappings.terminology import STANDARD, Code, Terminology
from scoring.care import Care, Order
from scoring.chart import Chart, Topic


class Record:
    """Resources are JSON or dicts, in any order, with repeats and with anything unrelated.

    Bad input never raises: it becomes a Problem of the chart.
    """

    def __init__(
        self,
        patient_id: str,
        resources: Iterable[Json],
        *,
        as_of: dt.date,
        terminology: Terminology = STANDARD,
    ) -> None:
        self._patient_id = patient_id
        self._index = Index(patient_id, resources, as_of, terminology)
        self._exams = Exams(self._index)
        self._coded = CodedNodules(self._index, self._exams)
        self._measured = read_measurements(self._index, self._exams)
        self._smoking = read_smoking(self._index)
        self._documents = find_documents(self._index, self._exams)
        self._has_read_chart = self._has_read_care = False

    @property
    def foreign(self) -> list[str]:
        """`Type/id` of the resources that are another patient's. None of them is read."""
        return sorted(self._index.foreign)

    @property
    def unmapped(self) -> Counter[Code]:
        """The codes that look relevant and are in no table, with how many resources have each."""
        if not self._has_read_chart:
            self.chart(readings={})
        if not self._has_read_care:
            self.care()
        return self._index.unmapped

    def missing_references(self) -> list[str]:
        """`Type/id` of the members, structures and results to fetch, for a new Record with them."""
        return sorted(filter(is_fetchable, self._index.missing))

    def documents(self) -> list[Document]:
        """The reports whose text is to be read."""
        return [document for document, _ in self._documents]

    def chart(
        self, *, unread: Iterable[Topic] = (), readings: Mapping[str, Reading] | None = None
    ) -> Chart:
        """`unread` names the topics whose searches failed.

        `readings` holds `read_document` of each document, by its key; one that is not there yet
        leaves the findings unread. Without `readings`, the documents are parsed here.
        """
        self._has_read_chart = True
        topics = set(unread)
        findings = Findings(self._index, self._exams, self._coded)
        for document, exam in self._documents:
            reading = read_document(document) if readings is None else readings.get(document.key)
            if reading is None:
                topics.add("findings")
            else:
                findings.add(document, exam, reading)
        all_findings = findings.finish()
        history = History(self._index)
        for seen in findings.patient_facts:
            history.add_seen(seen)
        return Chart(
            self._patient_id,
            history.facts,
            history.born,
            self._smoking,
            tuple(history.cancers),
            all_findings,
            tuple(sorted(topics | self._index.unread)),
            tuple(findings.unread),
            tuple(sorted(self._index.problems, key=lambda it: (it.reference, it.message))),
            self._measured,
        )

    def care(self, *, complete: bool = True) -> Care:
        """`complete` is false if a search for orders or procedures failed."""
        self._has_read_care = True
        return care_of(self._index, self._exams, complete=complete)

    def order(self, resource: Json) -> Order | None:
        """Like `read_order`, but looks up a reason that is a reference, and checks the patient."""
        index = self._index
        draft = Index(index.patient_id, [resource], index.as_of, index.terminology)
        return next((order_of(index, request) for request in draft.all(ServiceRequest)), None)


def read_chart(
    patient_id: str,
    resources: Iterable[Json],
    *,
    as_of: dt.date,
    unread: Iterable[Topic] = (),
    terminology: Terminology = STANDARD,
) -> Chart:
    return Record(patient_id, resources, as_of=as_of, terminology=terminology).chart(unread=unread)


def read_order(resource: Json, *, terminology: Terminology = STANDARD) -> Order | None:
    """A draft or signed order, without the chart; None if it is no step in a nodule's care."""
    index = Index(None, [resource], dt.date.max, terminology)
    return next((order_of(index, request) for request in index.all(ServiceRequest)), None)
