"""Whether a card has earned its place in front of this user, and how loudly it speaks."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from scoring.alerting.challenges import Challenge, challenge
from scoring.alerting.overrides import standing_override
from scoring.assessment import Assessment
from scoring.care import Care, Order, Shown
from scoring.closure import first_seen
from scoring.facts import ends_of, number_of, value_of
from scoring.follow_up import CONSULTS, WORK_UP, Status, follow_up, in_cancer_care
from scoring.guidelines.advice import GROWTH_MM, MASS_ABOVE_MM
from scoring.guidelines.fleischner import HIGH_RISK
from scoring.policy import Policy

Indicator = Literal["info", "warning", "critical"]
# Ours: a scan can be this much older than the first card that could have shown its nodules.
_REPORT_TAKES = dt.timedelta(days=7)


class Encounter(Struct, frozen=True, kw_only=True):
    """One user, looking at one patient. `ids` are the ledger's, by nodule.

    Where today's read was incomplete, the assessment may be the last complete one, which is
    `stale` since that date.
    """

    assessment: Assessment
    ids: Mapping[str, str]
    care: Care
    shown: Sequence[Shown]
    user: str
    now: dt.datetime
    policy: Policy
    stale: dt.date | None = None

    @property
    def current(self) -> bool:
        """Whether the assessment comes from a complete read made just now."""
        return self.assessment.complete and not self.stale

    def statuses(self) -> tuple[Status, ...]:
        return follow_up(self.assessment, self.care, self.shown, self.now, self.policy)


class Alert(Struct, frozen=True):
    """`unneeded` is an open order that a later scan has made needless.

    With `unseen`, no step is needed, but what went unread may describe a later scan.
    """

    status: Status
    indicator: Indicator
    challenge: Challenge | None = None
    unneeded: Order | None = None
    unseen: bool = False

    def as_shown(self, encounter: Encounter) -> Shown:
        status, against = self.status, self.challenge
        return Shown(
            status.nodule.id,
            encounter.user,
            encounter.now,
            self.indicator,
            encounter.ids[status.nodule.id],
            status.advice,
            status.urgency,
            against.draft.kind if against and against.too_much else None,
        )


def on_viewing(encounter: Encounter, go_live: dt.date | None = None) -> Alert | None:
    """The most pressing open nodule speaks for the patient, or nothing does."""
    statuses = encounter.statuses()
    if not statuses or encounter.care.comfort_care:
        return None
    if go_live and all((it.nodule.scanned or dt.date.min) < go_live for it in statuses):
        return None
    status = _leading(encounter, statuses)
    if status.state == "ordered" or _overridden(encounter, status):
        return None
    earlier = _earlier(encounter, status)
    if all(map(_is_harmless, statuses)) and _may_have_missed(encounter, earlier):
        return Alert(status, "info", unseen=True)
    if status.state == "closed":
        return None
    if status.state == "done":
        told = any(it.advice == status.advice and it.user == encounter.user for it in earlier)
        order = None if told else _unneeded(statuses, encounter.care)
        return Alert(status, "info", unneeded=order) if order else None
    if _is_left_to_others(encounter, status):
        return None
    if status.actions[:1] == ("optional-ct",) and in_cancer_care(statuses):
        return None

    since = encounter.now - dt.timedelta(days=encounter.policy.quiet_days)
    interrupted = any(
        (it.user, it.advice) == (encounter.user, status.advice) and it.indicator != "info"
        for it in earlier
        if it.at > since
    )
    # With neither the chart nor the orders in sight, nothing says that the step is still owed.
    blind = encounter.stale and not encounter.care.complete
    return Alert(status, "info" if interrupted or blind else _loudest(encounter, status))


def on_ordering(
    encounter: Encounter, chosen: Sequence[Order], drafts: Sequence[Order]
) -> Alert | None:
    """`chosen` are the drafts to react to. Any of `drafts` may supply the step that is needed."""
    statuses = encounter.statuses()
    if not statuses or encounter.care.comfort_care:
        return None
    status = statuses[0]
    if _with_specialist(status) or _outside_guideline(status):
        return None
    all_read = encounter.current and not encounter.assessment.unread_reports
    for draft in chosen:
        found = challenge(draft, drafts, statuses, all_read, encounter.now.date(), encounter.policy)
        if found and not _overridden(encounter, status, draft if found.too_much else None):
            critical = not found.too_much and _loudest(encounter, status) == "critical"
            return Alert(status, "critical" if critical else "warning", found)
    return None


def _leading(encounter: Encounter, statuses: Sequence[Status]) -> Status:
    """Behind a nodule that is ordered for, left to others or disputed, an overdue one speaks.

    So does a nodule that was found after an override, which was no answer to it.
    """
    first, *others = statuses
    owed = [it for it in others if it.state in ("needs-order", "overdue")]
    if not owed:
        return first
    if _is_left_to_others(encounter, first):
        late = (it for it in owed if it.state == "overdue")
        return next((it for it in late if not _outside_guideline(it)), first)
    override = _overridden(encounter, first)
    if override:
        known = max(first_seen(first.nodule) or dt.date.min, override.at.date() - _REPORT_TAKES)
        for status in owed:
            is_later = (first_seen(status.nodule) or known) > known
            if is_later and _indicator(status) != "info" and not _overridden(encounter, status):
                return status
    gives_way = override.reason == "datawrong" if override else first.state == "ordered"
    return next((it for it in owed if gives_way and it.state == "overdue"), first)


def _is_harmless(status: Status) -> bool:
    """Not one that a clinician, a resection or a diagnosis has closed."""
    if status.state != "closed":
        return status.state == "done"
    facts = status.nodule.patient_facts | status.nodule.facts
    ended = any(value_of(facts, name) for name in ("deceased", "lung_metastases", "closed"))
    return bool(value_of(facts, "resolved")) and not ended


def _may_have_missed(encounter: Encounter, earlier: Sequence[Shown]) -> bool:
    """A failed read is told each time, and a later report that cannot be read once to each user."""
    assessment = encounter.assessment
    if encounter.stale or "findings" in assessment.unread:
        return True
    if not assessment.unread_reports:
        return False
    days = [it.at.date() for it in earlier if it.user == encounter.user and it.indicator == "info"]
    days += [it.scanned for it in assessment.nodules if it.scanned]
    known = max(days, default=dt.date.min)
    return any(it.date > known if it.date else not earlier for it in assessment.unread_reports)


def _overridden(encounter: Encounter, status: Status, draft: Order | None = None) -> Shown | None:
    if not encounter.shown:
        return None
    complete = encounter.current  # an incomplete read lifts no override
    return standing_override(
        encounter.shown,
        status.nodule.id,
        status.urgency if complete else 0,
        status.advice,
        status.due,
        encounter.now,
        user=encounter.user,
        assessment=encounter.ids[status.nodule.id] if complete else None,
        draft=draft.kind if draft else None,
    )


def _earlier(encounter: Encounter, status: Status) -> list[Shown]:
    return [it for it in encounter.shown if it.nodule == status.nodule.id and not it.draft]


def _is_left_to_others(encounter: Encounter, status: Status) -> bool:
    is_told = _outside_guideline(status) and _told(status, _earlier(encounter, status))
    return is_told or _with_specialist(status)


def _with_specialist(status: Status) -> bool:
    """Whether the step is a referral, and the patient is in oncology or transplant care."""
    refers = status.nodule.recommendation.actions[:1] == ("specialist",)
    return refers and bool(value_of(status.nodule.patient_facts, "specialist_care"))


def _outside_guideline(status: Status) -> bool:
    """Not a mass, nor a step that the radiologist advised: these must not rest on one card."""
    step, facts = status.nodule.recommendation, status.nodule.facts
    size = ends_of(facts["long_axis_mm"]) or (0, 0)
    owed = step.category or size[0] > MASS_ABOVE_MM
    advised = value_of(facts, "reported_action") in (*WORK_UP, *CONSULTS)
    return step.actions[:1] == ("specialist",) and not owed and not advised


def _told(status: Status, earlier: Sequence[Shown]) -> bool:
    """A case outside the guideline is told once, and once more for each scan that shows growth."""
    grown = (number_of(status.nodule.facts, "growth_mm") or 0) >= GROWTH_MM
    return any(
        it.advice == status.advice if grown else it.advice.startswith("specialist")
        for it in earlier
    )


def _unneeded(statuses: Sequence[Status], care: Care) -> Order | None:
    scanned = statuses[0].nodule.scanned
    if not scanned or any(it.actions != ("none",) or it.state != "done" for it in statuses):
        return None
    for order in care.orders:
        from_before = (order.source.date or scanned) < scanned
        still_to_come = order.planned and order.planned.first > scanned
        if order.reason == "nodule" and from_before and still_to_come:
            return order
    return None


def _loudest(encounter: Encounter, status: Status) -> Indicator:
    """Not critical while what went unread may show that the step was taken, or is not wanted."""
    indicator = _indicator(status)
    all_read = encounter.current and encounter.care.complete
    return "warning" if indicator == "critical" and not all_read else indicator


def _indicator(status: Status) -> Indicator:
    nodule = status.nodule
    if status.state == "overdue":
        risk = nodule.scores[nodule.headline].low if nodule.headline else None
        grave = (nodule.recommendation.category or "").startswith(("4B", "4X"))
        return "critical" if grave or (risk or 0) > HIGH_RISK else "warning"
    if not status.actions:
        return "warning" if value_of(nodule.facts, "new") else "info"
    return "info" if status.actions[0] in ("optional-ct", "screening-ct") else "warning"
