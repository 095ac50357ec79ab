"""Reads one patient's chart and ledger for a page."""

import asyncio
import datetime as dt
import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from cds_service.assessing import Recorded, assess_and_record, latest_day, timed_care
from cds_service.config import Site
from cds_service.ehr.errors import EhrError
from cds_service.ehr.rounds import Gathered
from cds_service.ledger import Book
from cds_service.ledger.records import Assessed, Evaluation
from cds_service.ledger.schema import from_micros
from cds_service.runtime import Runtime
from cds_service.smart.sessions import Session
from cds_service.worklist.tracking import track
from mappings.fhir.documents import Document
from mappings.fhir.person import Person, read_person
from scoring import wording
from scoring.assess import assess
from scoring.assessment import Assessment, NoduleAssessment
from scoring.care import Care, Shown, day_in_words
from scoring.chart import Chart, Correction
from scoring.corrections import Standing
from scoring.follow_up import Status, follow_up

# A person will wait longer for a page than an EHR does for a card.
WAIT_SECONDS = 15
MOST_EARLIER = 10
_KEPT_VIEWS, _KEPT_SECONDS = 200, 600


class Earlier(NamedTuple):
    at: dt.datetime
    nodule: NoduleAssessment


class View(Struct, frozen=True, dict=True):
    """All that the patient's page shows, as it stood at `now`."""

    site: Site
    now: dt.datetime
    person: Person
    chart: Chart
    care: Care
    caveats: tuple[str, ...]
    documents: list[Document]
    corrections: tuple[Correction, ...]
    recorded: Recorded
    shown: tuple[Shown, ...]

    @cached_property
    def version(self) -> str:
        """Changes with any correction, and with anything in the chart that an assessment reads."""
        ids = " ".join(sorted(self.recorded.ids.values()))
        return f"{len(self.corrections)}-{hashlib.sha256(ids.encode()).hexdigest()[:16]}"

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.chart, self.corrections, latest_day(self.now))

    @cached_property
    def scan_days(self) -> dict[str, dt.date | None]:
        """By finding."""
        return {it.id: it.at and it.at.date() for it in self.standing.findings}

    @cached_property
    def statuses(self) -> tuple[Status, ...]:
        return self.statuses_of(self.recorded.assessment)

    def supposing(self, more: Sequence[Correction]) -> Assessment:
        if not more:
            return self.recorded.assessment
        corrections = (*self.corrections, *more)
        return assess(self.chart, corrections, self.site.policy, latest_day(self.now))

    def statuses_of(self, assessment: Assessment) -> tuple[Status, ...]:
        return follow_up(assessment, self.care, self.shown, self.now, self.site.policy)

    def warnings(self) -> list[str]:
        """What could not be read, the gravest first."""
        chart, stale = self.chart, self.recorded.stale
        lines = [
            stale and f"This is the last complete assessment, of {day_in_words(stale)}.",
            chart.unread and f"Could not be read completely: {wording.topics(chart.unread)}.",
            not self.care.complete and "Orders could not be read: the step may be in hand.",
            self.caveats and f"The EHR may have withheld records: {', '.join(self.caveats)}.",
            *(
                f"The report of {day_in_words(it.date)} could not be read: {it.quote}."
                for it in chart.unread_reports
            ),
        ]
        return [it for it in lines if isinstance(it, str)]


# By session, so that a what-if asks nothing of the EHR. Another replica simply reads again.
_kept: OrderedDict[str, tuple[float, View]] = OrderedDict()


async def recent(runtime: Runtime, session: Session, version: str) -> View:
    """The view that this session last loaded, if that is still the one on its screen."""
    _forget_old()
    _, view = _kept.get(session.key, (0, None))
    if view and view.version == version:
        return view
    return await load(runtime, session)


async def load(
    runtime: Runtime, session: Session, correct: Callable[[View], list[Correction]] | None = None
) -> View:
    """Reads the chart afresh and records its assessment.

    `correct` runs under the patient's lock, so nobody can save between its check and its result.
    """
    site, now = session.site, runtime.clock()
    seconds = max(WAIT_SECONDS, site.deadline_ms / 1000)
    read, person = await asyncio.gather(
        runtime.gatherer.gather(
            session.patient,
            None,
            session.ehr,
            site,
            as_of=latest_day(now),
            deadline=time.monotonic() + seconds,
            known_nodule=True,
        ),
        _person(session, seconds),
    )

    def job(book: Book) -> tuple[View, bool]:
        view = _view(book, read, person, site, now)
        book.record_access(session.user, "app", "incomplete" if read.chart.unread else "ok", now)
        if corrections := correct(view) if correct else []:
            for correction in corrections:
                book.record_correction(correction, session.user, now)
            view = _view(book, read, person, site, now)
        track(book, view.recorded, view.care, read.patient, now)
        return view, book.writes_pending

    view, pending = await runtime.ledger.for_patient(site.id, session.patient, job, timeout=seconds)
    if pending:
        runtime.write_back.after_reply(site, session.patient, session.ehr)
    _kept.pop(session.key, None)
    without_text = [replace(it, parts=(), summary="") for it in view.documents]
    _kept[session.key] = time.monotonic(), replace(view, documents=without_text)
    _forget_old()
    return view


def _forget_old() -> None:
    since = time.monotonic() - _KEPT_SECONDS
    while _kept and (len(_kept) > _KEPT_VIEWS or next(iter(_kept.values()))[0] < since):
        _kept.popitem(last=False)


async def _person(session: Session, seconds: float) -> Person:
    resource = b""
    with suppress(EhrError, TimeoutError):  # the chart's own read of it reports the failure
        resource = await asyncio.wait_for(session.ehr.read(f"Patient/{session.patient}"), seconds)
    return read_person(session.patient, resource)


def _view(book: Book, read: Gathered, person: Person, site: Site, now: dt.datetime) -> View:
    recorded = assess_and_record(book, read.chart, site, now)
    return View(
        site,
        now,
        person,
        read.chart,
        timed_care(read.care, site, now),
        read.caveats,
        read.record.documents(),
        book.corrections(),
        recorded,
        book.shown(),
    )


async def earlier(runtime: Runtime, session: Session, view: View, nodule_id: str) -> list[Earlier]:
    """One nodule's complete assessments that no longer stand, newest first."""

    def job(book: Book) -> list[Earlier]:
        entries = [it for it in book.chain.entries(Assessed) if it.summary.nodule == nodule_id]
        standing = view.recorded.ids.get(nodule_id)
        past = [it for it in entries if it.summary.complete and it.summary.id != standing]
        return [
            Earlier(from_micros(entry.at), nodule)
            for entry in reversed(past[-MOST_EARLIER:])
            for nodule in book.chain.body(Evaluation, entry.summary.evaluation).assessment.nodules
            if nodule.id == nodule_id
        ]

    site, patient = session.site.id, session.patient
    return await runtime.ledger.for_patient(site, patient, job, timeout=WAIT_SECONDS)
