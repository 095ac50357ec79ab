"""What was ordered and done for the patient."""

import datetime as dt
from collections.abc import Iterator
from typing import cast

from mappings.fhir.dates import When
from mappings.fhir.exams import WHOLE_CHEST, Exams
from mappings.fhir.history import is_confirmed, meaning_of_disease
from mappings.fhir.index import Index
from mappings.fhir.orders import order_of
from mappings.fhir.resources import (
    Condition,
    DiagnosticReport,
    ImagingStudy,
    Procedure,
    ServiceRequest,
)
from mappings.fhir.sites import lobes_of
from scoring.care import Care, Event, Kind, LungCancer, Order
from scoring.chart import Resection
from scoring.facts import Source
from scoring.vocabulary import LOBES

NOT_ORDERS = ("proposal", "plan", "directive", "option")
# A hospice stay is certified for six months, and a patient can outlive or leave it.
COMFORT_CARE_LASTS = dt.timedelta(days=365)


def care_of(index: Index, exams: Exams, *, complete: bool) -> Care:
    events = sorted(_events(index, exams), key=lambda it: it.source.date or dt.date.min)
    requests = [*index.all(ServiceRequest), *index.all(Procedure)]
    if not requests and not index.all(Condition):
        return Care(events=tuple(events), complete=complete)
    return Care(
        tuple(_open_orders(index)) if requests else (),
        tuple(events),
        tuple(_lung_cancers(index)),
        next(_comfort_care(index), None),
        complete and not any(it.dropped for it in requests),
    )


def _open_orders(index: Index) -> Iterator[Order]:
    """An order can stay active after its result has come, so a result closes it too."""
    results: list[DiagnosticReport | ImagingStudy | Procedure] = [
        *(it for it in index.until_now(DiagnosticReport) if it.status != "registered"),
        *(it for it in index.until_now(ImagingStudy) if it.status != "registered"),
        *(it for it in index.until_now(Procedure) if it.status == "completed"),
    ]
    done = {index.target(result, it) for result in results for it in result.based_on}
    for request in index.until_now(ServiceRequest):
        is_open = request.status == "active" and request.intent not in NOT_ORDERS
        if is_open and request.key not in done and (order := order_of(index, request)):
            yield order


def _events(index: Index, exams: Exams) -> Iterator[Event]:
    scans = set()
    for exam in exams.taken():
        if exam.kind in WHOLE_CHEST and exam.when:
            scans.add((exam.when.day, exam.kind == "pet-ct"))
            source = Source(exam.source.reference, exam.source.version, exam.when.day)
            yield Event(source, cast(Kind, exam.kind))
    for event in _procedures(index):
        if (
            event.kind not in WHOLE_CHEST
            or (event.source.date, event.kind == "pet-ct") not in scans
        ):
            yield event


def resections_of(index: Index) -> list[Resection]:
    done = [it for it in _procedures(index) if it.kind == "resection"]
    dated = {(it.source.date, it.lobes) for it in done if it.source.date}
    return [Resection(day, lobes) for day, lobes in sorted(dated)]


def _procedures(index: Index) -> Iterator[Event]:
    meaning = index.terminology.meaning
    for procedure in index.until_now(Procedure):
        words = meaning("orders", procedure.code) or meaning("exams", procedure.code)
        if procedure.status == "completed" and words and words[0] not in ("partial", "other"):
            yield Event(procedure.source(), cast(Kind, words[0]), _lobes(index, procedure))


def _lung_cancers(index: Index) -> Iterator[LungCancer]:
    for condition in index.until_now(Condition):
        words = meaning_of_disease(index, condition, condition.code)
        if words == ("cancer", "lung") and is_confirmed(condition):
            yield LungCancer(condition.source(), _lobes(index, condition))


def _lobes(index: Index, resource: Condition | Procedure) -> tuple[str, ...]:
    sites = [concept for site in resource.body_site for concept in site.concepts]
    each_site = [
        lobes_of(index.terminology, [resource.code, *site.concepts]) for site in resource.body_site
    ]
    # Sites that fit no one lobe are several places, as in a bilobectomy.
    lobes = lobes_of(index.terminology, [resource.code, *sites]) or tuple(
        lobe for lobe in LOBES if any(lobe in (it or ()) for it in each_site)
    )
    return () if lobes == LOBES else lobes


def _comfort_care(index: Index) -> Iterator[Source]:
    """Hospice or comfort-only care that goes on. Palliative care alone is neither."""
    going_on: list[Condition | Procedure | ServiceRequest] = [
        it for it in index.until_now(Condition) if is_confirmed(it) and not index.is_over(it)
    ]
    for request in index.until_now(ServiceRequest):
        is_open = request.status == "active" and request.intent not in NOT_ORDERS
        end = request.occurrence_period.end if request.occurrence_period else None
        if is_open and not request.do_not_perform and _lasts(index, request.when, end):
            going_on.append(request)
    for procedure in index.until_now(Procedure):
        end = procedure.performed_period.end if procedure.performed_period else None
        lasts = procedure.when and _lasts(index, procedure.when, end)
        if procedure.status == "in-progress" or (procedure.status == "completed" and lasts):
            going_on.append(procedure)
    for resource in going_on:
        if index.terminology.meaning("treatments", resource.code) == ("comfort-care",):
            yield resource.source()


def _lasts(index: Index, start: When | None, end: When | None) -> bool:
    """An order often stays active after its care has ended."""
    if end:
        return end.span.last >= index.as_of
    return start is None or index.as_of - start.day <= COMFORT_CARE_LASTS
