"""What a card offers to do in one click."""

import datetime as dt
import uuid

from cds_service.config import Site
from cds_service.hooks.messages import Action, Context, Suggestion
from mappings.fhir.service_request import service_request
from mappings.terminology import Code
from scoring import wording
from scoring.alerts import Alert, Encounter
from scoring.care import Order, day_in_words
from scoring.follow_up import Status, due_window
from scoring.measures import DAYS_PER_MONTH


def suggestions(
    alert: Alert, encounter: Encounter, site: Site, context: Context
) -> tuple[Suggestion, ...]:
    """Each has one action, which is all that Epic shows."""
    status, challenge = alert.status, alert.challenge
    actions = status.actions if status.state in ("needs-order", "overdue") else ()
    orders = (_place(action, status, encounter, site, context) for action in actions)
    placed = [order for order in orders if order]
    if challenge is None:
        return tuple(placed)
    has_id = challenge.draft.source.reference.partition("/")[2]
    return (*([_remove(challenge.draft)] if has_id else []), *placed[:1])


def _remove(draft: Order) -> Suggestion:
    """Never recommended: an EHR would preselect it, and remove an order on one careless click."""
    words = f"Remove the draft order for {order_name(draft)}"
    action = Action(type="delete", description=words, resource_id=draft.source.reference)
    return Suggestion(label=words, uuid=str(uuid.uuid4()), actions=(action,))


def order_name(order: Order) -> str:
    return order.kind if order.kind == "bronchoscopy" else wording.step(order.kind)


def _place(
    action: str, status: Status, encounter: Encounter, site: Site, context: Context
) -> Suggestion | None:
    today = encounter.now.date()
    start, end = due_window(action, status, today, encounter.policy)
    code = _code(action, site, (start - today).days, (end - today).days)
    if code is None:
        return None
    resource = service_request(
        action,
        code,
        status,
        (start, end),
        patient=context.patient_id,
        assessment_id=encounter.ids[status.nodule.id],
        requester=context.user,
        encounter=context.encounter_id,
        now=encounter.now,
    )
    # Epic shows only the description, and drops the order's dates.
    words = f"Order {wording.step(action)} {_when(start, end, today)}"
    return Suggestion(
        label=words,
        uuid=str(uuid.uuid4()),
        is_recommended=action == status.actions[0] and action not in ("optional-ct", "resection"),
        actions=(Action(type="create", description=words, resource=resource),),
    )


def _code(action: str, site: Site, first_day: int, last_day: int) -> Code | None:
    """A code for an interval counts from the day of the order, and not from the scan."""
    first, last = (round(days / DAYS_PER_MONTH) for days in (first_day, last_day))
    plain = site.code_to_place(action)
    codes = (site.code_to_place(action, months) for months in range(last, first - 1, -1))
    return next((code for code in codes if code != plain), plain)


def _when(start: dt.date, end: dt.date, today: dt.date) -> str:
    if start == today:
        return f"by {day_in_words(end)}"
    if start == end:
        return f"for {day_in_words(end)}"
    return f"for {day_in_words(start)} to {day_in_words(end)}"
