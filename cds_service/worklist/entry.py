"""One patient's line of the worklist, computed from the ledger for the moment that it is read."""

import datetime as dt
import hashlib
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from cds_service.assessing import latest_day
from cds_service.config import Site
from cds_service.ledger import Book
from cds_service.ledger.records import EvaluationBody, Navigation
from cds_service.ledger.schema import from_micros
from cds_service.ledger.worklist import IS_ROW, worklist
from cds_service.worklist.known import Known, evaluations, known_nodules
from cds_service.worklist.words import in_words
from mappings.fhir.contact import Contact
from mappings.worklist import Row, priority, rows_of
from scoring import wording
from scoring.assessment import Assessment
from scoring.care import Care, Shown
from scoring.chart import Correction
from scoring.facts import value_of
from scoring.follow_up import Status, follow_up
from scoring.policy import Policy

# `unread`: only part of the chart was read, and that part asks for nothing.
State = Literal["overdue", "needs-order", "unread", "ordered", "snoozed", "done", "closed"]

_READ = select(
    *(worklist.c[it] for it in ("contact", "care", "partial_care", "settled", "read_on"))
).where(IS_ROW)
_read_care = msgspec.json.Decoder(Care).decode
_read_contact = msgspec.json.Decoder(Contact).decode


class Act(NamedTuple):
    at: dt.datetime
    what: Navigation


class Told(NamedTuple):
    at: dt.datetime
    text: str
    comment: str
    by: str


class Line(NamedTuple):
    """One nodule."""

    row: Row
    status: Status

    @property
    def snooze(self) -> Shown | None:
        override = self.status.override
        return override if override and override.until else None

    @property
    def closed_by_hand(self) -> bool:
        return bool(value_of(self.status.nodule.facts, "closed"))


class Entry(Struct, frozen=True, dict=True):
    """`read_on` is the day of the last complete read, and `partial` says that a later one failed.

    `latest` is the newest evaluation, and `assessment` holds every nodule that is `known`.
    """

    patient: str
    contact: Contact
    now: dt.datetime
    policy: Policy
    known: Known
    latest: EvaluationBody
    assessment: Assessment
    care: Care
    shown: tuple[Shown, ...]
    acts: list[Act]
    history: list[Told]
    read_on: dt.date | None
    partial: bool

    def statuses_at(self, now: dt.datetime) -> tuple[Status, ...]:
        return follow_up(self.assessment, self.care, self.shown, now, self.policy)

    @cached_property
    def lines(self) -> list[Line]:
        """The most pressing first."""
        statuses = self.statuses_at(self.now)
        rows = rows_of(self.assessment, statuses, self.care, self.now.date())
        return sorted(map(Line, rows, statuses), key=lambda it: priority(it.row))

    @cached_property
    def open(self) -> list[Line]:
        return [it for it in self.lines if it.status.open]

    @cached_property
    def state(self) -> State:
        awake = {it.row.state for it in self.open if not it.snooze}
        for state in ("overdue", "needs-order", "ordered"):
            if state in awake:
                return state
        if self.open:
            return "snoozed"
        done = [it.row.nodule for it in self.lines if it.row.state == "done"]
        if any(not self.known[it][1].assessment.complete for it in done):
            return "unread"
        return "done" if done else "closed"

    @property
    def owner(self) -> str | None:
        last = self.last("take", "release")
        return last.what.by if last and last.what.act == "take" else None

    def last(self, *acts: str) -> Act | None:
        return next((it for it in reversed(self.acts) if it.what.act in acts), None)

    @cached_property
    def version(self) -> str:
        """Changes with what a navigator must have seen before snoozing or closing."""
        seen = [(it.nodule, it.description, it.scanned, it.step) for it, _ in self.lines]
        content = msgspec.json.encode((sorted(seen), len(self.latest.corrections)))
        return hashlib.sha256(content).hexdigest()[:16]


def entry_of(book: Book, site: Site, now: dt.datetime) -> Entry | None:
    """None for a patient who is not on the worklist."""
    chain = book.chain
    rows = chain.cursor.rows(_READ, chain_id=chain.id)
    if not rows:
        return None
    contact, care, partial_care, settled, read_on = rows[0]
    bodies = evaluations(book, settled or 0, site.policy, latest_day(now))
    if not bodies:  # A complete read found none of what an incomplete one had shown.
        bodies = evaluations(book, 0, site.policy, latest_day(now))[-1:]
        bodies = [replace(it, assessment=replace(it.assessment, nodules=())) for it in bodies]
    known = known_nodules(bodies)
    return Entry(
        chain.patient,
        _read_contact(contact) if contact else Contact(f"Patient {chain.patient}"),
        now,
        site.policy,
        known,
        bodies[-1],
        replace(bodies[-1].assessment, nodules=tuple(it for it, _ in known.values())),
        _read_care(care or partial_care),
        book.shown(),
        [Act(from_micros(it.at), it.summary) for it in chain.entries(Navigation)],
        _history(book),
        dt.date.fromordinal(read_on) if read_on else None,
        partial_care is not None,
    )


def _history(book: Book) -> list[Told]:
    """Navigators' acts and clinicians' corrections, newest first."""
    entries = [*book.chain.entries(Navigation), *book.chain.entries(Correction)]
    return [
        Told(from_micros(it.at), _in_words(it.summary), it.summary.comment, it.summary.by)
        for it in sorted(entries, key=lambda it: -it.seq)
    ]


def _in_words(done: Navigation | Correction) -> str:
    return in_words(done) if isinstance(done, Navigation) else wording.correction(done)
