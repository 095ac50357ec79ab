"""What a card offers to do in one click."""

import datetime as dt
import uuid

from dateutil.relativedelta import relativedelta

from cds_service.config import Site
from cds_service.hooks.messages import Action, Context, Suggestion
from mappings.fhir.service_request import service_request
from scoring import wording
from scoring.alerting.alerts import Alert, Encounter
from scoring.care import Order, day_in_words
from scoring.follow_up import Status, due_window


def suggestions(
    alert: Alert, encounter: Encounter, site: Site, context: Context
) -> tuple[Suggestion, ...]:
    """Each has one action, which is all that Epic shows."""
    status, challenge = alert.status, alert.challenge
    actions = status.actions if status.state in ("needs-order", "overdue") else ()
    placed = [it for action in actions if (it := _place(action, status, encounter, site, context))]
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
    months = _interval(action, site, (start, end), today)
    code = site.code_to_place(action, months)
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
    interval = f" in {months} month{'s' * (months != 1)}," if months else ""
    words = f"Order {wording.step(action)}{interval} {_when(start, end, today)}"
    return Suggestion(
        label=words,
        uuid=str(uuid.uuid4()),
        is_recommended=action == status.actions[0] and action not in ("optional-ct", "resection"),
        actions=(Action(type="create", description=words, resource=resource),),
    )


def _interval(
    action: str, site: Site, window: tuple[dt.date, dt.date], today: dt.date
) -> int | None:
    """The shortest of the site's intervals that falls in the window, or else just beside it.

    An interval counts from the day of the order, and not from the scan.
    """
    start, end = window
    step = action.removeprefix("optional-")
    if start == today and step in site.order_codes:
        return None
    fitting = []
    for name in site.order_codes:
        if name.startswith(f"{step}-"):
            months = int(name.removeprefix(f"{step}-"))
            day = today + relativedelta(months=months)
            days_off = max((start - day).days, (day - end).days, 0)
            if days_off <= site.policy.grace_days:
                fitting.append((days_off, months))
    return min(fitting)[1] if fitting else None


def _when(start: dt.date, end: dt.date, today: dt.date) -> str:
    if start == today:
        return f"by {day_in_words(end)}"
    if start == end:
        return f"for {day_in_words(end)}"
    return f"for {day_in_words(start)} to {day_in_words(end)}"
