"""Compares a draft order with the step that a patient's nodules need."""

import datetime as dt
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from scoring import wording
from scoring.care import Order, day_in_words
from scoring.chart import Span
from scoring.facts import value_of
from scoring.follow_up import (
    SAMPLING,
    WORK_UP,
    Status,
    in_cancer_care,
    is_ct,
    meets,
    pet_date,
    too_early,
    too_late,
)
from scoring.guidelines.advice import INVASIVE
from scoring.policy import Policy

_RECENT = dt.timedelta(days=90)


class Challenge(Struct, frozen=True):
    """`verdict` is a few words for the card's summary, and `why` a sentence."""

    draft: Order
    too_much: bool
    verdict: str
    why: str


def challenge(
    draft: Order,
    drafts: Sequence[Order],
    statuses: Sequence[Status],
    all_read: bool,
    today: dt.date,
    policy: Policy,
) -> Challenge | None:
    """None for an order that agrees, or that is not about the nodule."""
    status = statuses[0]
    if status.state == "closed" or not status.actions:
        return None
    if all_read and _may_be_too_much(draft, statuses):
        # It must be too much for every nodule: a lesser one may be due for just this order.
        others = [it for it in statuses[1:] if it.open and it.actions]
        found = [_too_much(draft, it, today, policy) for it in (status, *others)]
        if all(found):
            return found[0]
    if any(meets(_dated(it, today), status, policy) for it in drafts):
        return None
    return _too_little(_dated(draft, today), status, policy)


def _dated(draft: Order, today: dt.date) -> Order:
    """A draft without a date is done as soon as it can be."""
    soon = today + dt.timedelta(days=1)
    planned = draft.planned if draft.planned and draft.planned.last > today else Span(today, soon)
    return replace(draft, source=replace(draft.source, date=today), planned=planned)


def _as_action(kind: str) -> str:
    return "biopsy" if kind in SAMPLING else "ct" if is_ct(kind) else kind


def _may_be_too_much(draft: Order, statuses: Sequence[Status]) -> bool:
    """Only for the nodule's sake, and only if nothing that we cannot see may call for it."""
    if draft.reason != "nodule" or draft.kind not in ("ct", *WORK_UP):
        return False
    if in_cancer_care(statuses) or value_of(statuses[0].nodule.patient_facts, "cancer_active"):
        return False
    return not any(value_of(it.nodule.facts, "new") and not it.actions for it in statuses)


def _too_much(draft: Order, status: Status, today: dt.date, policy: Policy) -> Challenge | None:
    action, nodule = _as_action(draft.kind), status.nodule
    name = wording.step(action)
    if status.state == "ordered" and status.order and _is_repeat(draft, status.order):
        why = f"An order for {name} from {day_in_words(status.order.source.date)} is still open"
        return Challenge(draft, True, "is already ordered", why)
    if _as_action(str(value_of(nodule.facts, "reported_action"))) == action:
        return None
    if action == "pet-ct" and (day := pet_date(nodule)) and today - day <= _RECENT:
        why = f"The PET/CT of {day_in_words(day)} already describes this nodule"
        return Challenge(draft, True, "repeats a recent scan", why)
    if action == "ct" and too_early(draft.planned.last if draft.planned else today, status, policy):
        why = (
            f"The scan of {day_in_words(nodule.scanned)} describes this nodule, and the next is "
            f"not due before {day_in_words(status.opens)}"
        )
        return Challenge(draft, True, "is too early", why)
    if _acceptable(action, status):
        return None
    return Challenge(draft, True, "is not needed", f"The guideline does not call for {name}")


def _is_repeat(draft: Order, order: Order) -> bool:
    if order.source.reference == draft.source.reference:
        return False
    if draft.planned and order.planned and abs(draft.planned.first - order.planned.first) > _RECENT:
        return False  # the next CT of a series is no repeat
    return _as_action(order.kind) == _as_action(draft.kind)


def _acceptable(action: str, status: Status) -> bool:
    """Once work-up is called for, choosing among its tests is the clinician's business."""
    step = status.nodule.recommendation
    actions = {_as_action(it) for it in (*status.actions, *step.actions)}
    if action in map(_as_action, step.alternative_actions):
        return True
    if action == "ct":
        return actions != {"none"}
    further = {"mdt", "specialist", *INVASIVE}
    return bool(actions & (further if action == "resection" else further | {"pet-ct"}))


def _too_little(draft: Order, status: Status, policy: Policy) -> Challenge | None:
    """A scan for another reason is left alone, but screening must not replace follow-up."""
    if draft.reason == "other" and draft.kind != "screening-ct":
        return None
    if status.state not in ("needs-order", "overdue"):
        return None
    if status.actions[0] in ("optional-ct", "screening-ct"):
        return None
    needed = wording.steps(status.actions, status.months)
    if is_ct(draft.kind) and not any(map(is_ct, status.actions)):
        return Challenge(draft, False, "is not enough", f"This nodule needs {needed}")
    if draft.planned and too_late(draft, status, policy):
        why = f"It is planned for {day_in_words(draft.planned.first)}; this nodule needs {needed}"
        return Challenge(draft, False, "is too late", why)
    return None
