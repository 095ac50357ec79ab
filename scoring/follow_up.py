"""Where each nodule's follow-up stands, given what was ordered and done."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

from dateutil.relativedelta import relativedelta
from msgspec import Struct
from msgspec.structs import replace

from scoring import wording
from scoring.alerting.overrides import standing_override
from scoring.assessment import Assessment, NoduleAssessment
from scoring.care import Care, Event, Order, Shown, day_in_words
from scoring.closure import closure, concerns, doubt, first_seen, since
from scoring.completion import is_avid
from scoring.facts import number_of, value_of
from scoring.guidelines.advice import GROWTH_MM, Advice
from scoring.policy import Policy

State = Literal["needs-order", "ordered", "overdue", "done", "closed"]

SCANS = ("ct", "screening-ct", "pet-ct")
SAMPLING = ("biopsy", "bronchoscopy")
CONSULTS = ("mdt", "specialist")
WORK_UP = ("pet-ct", *SAMPLING, "resection")
# Ours: until then, a biopsy without a diagnosis is one whose pathology is awaited.
PATHOLOGY_TAKES = dt.timedelta(days=14)


class Status(Struct, frozen=True):
    """The step that is left of a nodule's recommendation, once what was done is counted.

    `why` explains a state or a step that the recommendation alone does not. `order` is the open
    order that meets the step, and `override` a clinician's answer that holds for everyone.
    """

    nodule: NoduleAssessment
    state: State
    actions: tuple[str, ...]
    months: tuple[int, int] | None
    opens: dt.date | None
    due: dt.date | None
    urgency: int
    why: str | None = None
    order: Order | None = None
    override: Shown | None = None

    @property
    def open(self) -> bool:
        return self.state not in ("done", "closed")

    @property
    def advice(self) -> str:
        """Two cards with one key ask for the same thing."""
        return f"{'+'.join(self.actions)}@{self.due or ''}"

    @property
    def wants_ct(self) -> bool:
        return bool(self.actions) and self.actions[0] in wording.CT_ACTIONS


def follow_up(
    assessment: Assessment,
    care: Care,
    feedback: Sequence[Shown],
    now: dt.datetime,
    policy: Policy,
) -> tuple[Status, ...]:
    """One status per nodule, the most pressing open one first."""
    statuses = []
    has_more_than_scans = any(it.kind not in SCANS for it in care.events)
    for nodule in assessment.nodules:
        step = nodule.recommendation
        status = Status(
            nodule, "needs-order", step.actions, step.months, step.opens, step.due, step.urgency
        )
        if why := closure(nodule, assessment.nodules, care):
            status = replace(status, state="closed", why=why)
        elif step.actions == ("none",):
            status = replace(status, state="done")
        elif has_more_than_scans:
            status = _after_biopsy(status, assessment.nodules, care, now.date())
            status = _after_consults(status, care, policy)
        if status.open:
            status = _with_orders(status, care, now.date(), policy)
        if status.open and len(assessment.nodules) > 1:
            status = replace(status, why=status.why or doubt(nodule, assessment.nodules, care))
        if status.open and feedback:
            override = standing_override(
                feedback, nodule.id, status.urgency, status.advice, status.due, now
            )
            status = replace(status, override=override)
        statuses.append(status)
    return tuple(sorted(statuses, key=lambda it: (not it.open, -it.urgency)))


def in_cancer_care(statuses: Sequence[Status]) -> bool:
    """Whether a nodule was closed by anything but going away, or a clinician's other reason."""
    return any(
        it.state == "closed"
        and not value_of(it.nodule.facts, "resolved")
        and value_of(it.nodule.facts, "closed") in (None, "cancer")
        for it in statuses
    )


def _after_biopsy(
    status: Status, nodules: Sequence[NoduleAssessment], care: Care, today: dt.date
) -> Status:
    """Without a specific diagnosis, surveillance goes on. Its intervals are ours."""
    nodule = status.nodule
    days = [
        day
        for event in since(first_seen(nodule), care.events, SAMPLING)
        if (day := event.source.date) and concerns(nodule, nodules, event)
        # A bronchoscopy may have taken no sample of the nodule, so it only earns the wait.
        if event.kind == "biopsy" or today < day + PATHOLOGY_TAKES
    ]
    if not days or not nodule.scanned or status.wants_ct or _worse_since(nodule, days[-1]):
        return status
    start, months = (days[-1], 3) if days[-1] >= nodule.scanned else (nodule.scanned, 6)
    due = start + relativedelta(months=months)
    awaited = today < days[-1] + PATHOLOGY_TAKES
    result = "awaits its result" if awaited else "has no specific diagnosis: surveillance goes on"
    why = f"The biopsy of {day_in_words(days[-1])} {result}"
    step = Advice(("ct",), why, (months, months))
    state: State = "ordered" if awaited else "needs-order"
    return Status(nodule, state, step.actions, step.months, due, due, step.urgency, why)


def _worse_since(nodule: NoduleAssessment, day: dt.date) -> bool:
    """Whether a scan after that day gives a new cause for work-up."""
    if not nodule.scanned or nodule.scanned <= day:
        return False
    pet_day = pet_date(nodule)
    avid = pet_day and pet_day > day and is_avid(nodule.facts)
    advised = value_of(nodule.facts, "reported_action") in (*WORK_UP, *CONSULTS)
    return avid or advised or _grown_since(nodule, day)


def pet_date(nodule: NoduleAssessment) -> dt.date | None:
    uptake = nodule.facts.get("fdg_uptake")
    return max((it.date for it in uptake.sources if it.date), default=None) if uptake else None


def _grown_since(nodule: NoduleAssessment, day: dt.date) -> bool:
    sizes = [(it.date, it.long_axis_mm) for it in nodule.series if it.date and it.long_axis_mm]
    before = [size for date, size in sizes if date <= day]
    if not before:
        return True
    later_scan = sizes[-1][0] > day
    solid_part = later_scan and (number_of(nodule.facts, "solid_growth_mm") or 0) >= GROWTH_MM
    return solid_part or round(sizes[-1][1] - before[-1], 6) >= GROWTH_MM


def _after_consults(status: Status, care: Care, policy: Policy) -> Status:
    """A consultation takes its own step. Any other step is still owed, and due from then."""
    held = [it for it in since(status.nodule.scanned, care.events, CONSULTS) if it.source.date]
    taken = {event.kind for event in held}.intersection(status.actions)
    if not taken:
        return status
    day = held[-1].source.date
    why = f"{wording.step(held[-1].kind).capitalize()} took place on {day_in_words(day)}"
    left = tuple(action for action in status.actions if action not in CONSULTS)
    if not left:
        return replace(status, state="done", why=why)
    if status.wants_ct or not (day and status.due):
        return replace(status, actions=left, why=why)
    due = max(status.due, day + dt.timedelta(days=policy.work_up_days))
    return replace(status, actions=left, due=due, why=why)


def _with_orders(status: Status, care: Care, today: dt.date, policy: Policy) -> Status:
    grace = dt.timedelta(days=policy.grace_days)
    order = max(
        (it for it in care.orders if meets(it, status, policy)),
        key=lambda it: (_expected(it) or dt.date.min, it.source.reference),
        default=None,
    )
    if order and (
        not status.due or today <= max(status.due, _expected(order) or status.due) + grace
    ):
        return replace(status, state="ordered", order=order)

    if scan := _silent_scan(status, care):
        what = f"The {wording.step(scan.kind)} of {day_in_words(scan.source.date)}"
        status = replace(status, why=f"{what} does not describe this nodule")
    late = status.due and today > status.due + (grace if status.wants_ct else dt.timedelta())
    if late and status.actions[0] == "optional-ct":
        return replace(status, state="done", why="The time for the optional CT has passed")
    return replace(status, state="overdue", order=order) if late else status


def _silent_scan(status: Status, care: Care) -> Event | None:
    """A later scan counts only if it describes the nodule, and then it is the nodule's latest."""
    after = status.nodule.scanned and status.nodule.scanned + dt.timedelta(days=1)
    return next(reversed(since(after, care.events, SCANS)), None)


def _expected(order: Order) -> dt.date | None:
    return order.planned.first if order.planned else order.source.date


def is_ct(kind: str) -> bool:
    return kind in wording.CT_ACTIONS


def meets(order: Order, status: Status, policy: Policy) -> bool:
    """Whether the order takes the step, or a further one, in time."""
    scanned, written = status.nodule.scanned, order.source.date
    expected = order.planned.last if order.planned else written
    # The order behind the scan itself is often left open.
    taken = pet_date(status.nodule) if order.kind == "pet-ct" else scanned
    # An undated one is not that order if it is for a nodule which that scan was the first to show.
    came_after = not expected and order.reason == "nodule" and first_seen(status.nodule) == taken
    if taken and order.kind in SCANS and (expected or taken) <= taken and not came_after:
        return False
    if scanned and expected and expected < (first_seen(status.nodule) or scanned):
        return False
    if too_late(order, status, policy):
        return False
    if not is_ct(order.kind):
        return order.reason != "other" or order.kind in status.actions
    if status.actions and not any(map(is_ct, status.actions)):
        return False
    # An early CT for the nodule will describe it, and so set the next date.
    return order.reason != "other" or not too_early(expected, status, policy)


def too_late(order: Order, status: Status, policy: Policy) -> bool:
    if not order.planned or not status.due:
        return False
    # A step that is already late cannot be on time.
    due = max(_window(order.kind, status)[1] or status.due, order.source.date or status.due)
    return order.planned.first > due + dt.timedelta(days=policy.grace_days)


def _window(action: str, status: Status) -> tuple[dt.date | None, dt.date | None]:
    """A status is dated for its first action. A CT offered beside work-up has its own months."""
    scanned = status.nodule.scanned
    if is_ct(action) and not status.wants_ct and status.months and scanned:
        start, end = (scanned + relativedelta(months=months) for months in status.months)
        return start, end
    return status.opens, status.due


def due_window(
    action: str, status: Status, today: dt.date, policy: Policy
) -> tuple[dt.date, dt.date]:
    """When an order written today should be done: never in the past, and work-up without delay."""
    soon = today + dt.timedelta(days=policy.work_up_days)
    start, end = _window(action, status)
    if not start or not end or end < today or (status.wants_ct and not is_ct(action)):
        return today, soon
    return max(start, today), end


def too_early(day: dt.date | None, status: Status, policy: Policy) -> bool:
    """Whether a CT on that day would come before the one that is needed."""
    if not day or not status.opens or not status.wants_ct:
        return False
    return day < status.opens - dt.timedelta(days=policy.grace_days)
