"""Whether the step that each scan called for was taken in time. docs/worklist.md defines it."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cds_service.ledger.records import EvaluationBody
from cds_service.worklist.days import first_day, start_of
from scoring.assess import assess
from scoring.assessment import Assessment
from scoring.care import Care, Order
from scoring.facts import Source
from scoring.follow_up import Status, follow_up, is_ct, meets
from scoring.policy import Policy

WINDOW = dt.timedelta(days=365)


class Step(NamedTuple):
    """It is overdue from the day `late`."""

    late: dt.date
    taken: dt.date | None

    @property
    def on_time(self) -> bool:
        return self.taken is not None and self.taken < self.late

    def counts(self, today: dt.date) -> bool:
        """A step that is taken early waits for its day too, or it would flatter the share."""
        return self.late <= today < self.late + WINDOW

    @property
    def turning_days(self) -> tuple[dt.date, dt.date]:
        return self.late, self.late + WINDOW


def steps_of(
    body: EvaluationBody, statuses: Sequence[Status], care: Care, policy: Policy
) -> Iterator[Step]:
    """At most one for each scan, since one visit serves all its nodules. `statuses` are today's."""
    today = {it.nodule.id: it for it in statuses}
    days = sorted({day for it in statuses for day in _scans(it)})
    is_as_it_was = len(days) == 1 and not body.corrections
    for day in days:
        then = body.assessment if is_as_it_was else _as_of(day, body, policy)
        called = follow_up(then, Care(), (), start_of(day), policy)
        step = next((it for it in called if it.nodule.scanned == day and _is_required(it)), None)
        if step is None or step.nodule.id not in today:
            continue
        now = today[step.nodule.id]
        taken, late = _taken(step, day, now, care, policy), _late(step, day, then, policy)
        if taken or ((now.open or _closed_since(late, now)) and not care.comfort_care):
            yield Step(late, taken)


def _closed_since(late: dt.date, now: Status) -> bool:
    """A step that was overdue when someone closed it stays missed, or closing would pay."""
    closed = now.nodule.facts.get("closed")
    return any(it.date and it.date >= late for it in closed.sources) if closed else False


def _scans(status: Status) -> set[dt.date]:
    nodule = status.nodule
    days = (nodule.scanned, *(it.date for it in nodule.series if it.finding))
    return {it for it in days if it}


def _as_of(day: dt.date, body: EvaluationBody, policy: Policy) -> Assessment:
    """With all that clinicians have corrected since, but for closing."""
    undated = [replace(it, on=None) for it in body.corrections]
    # A correction is withdrawn by its number, so none can be left out.
    kept = [replace(it, findings=()) if it.act == "close" else it for it in undated]
    return assess(body.chart, kept, policy, day)


def _is_required(status: Status) -> bool:
    return status.open and bool(status.due) and status.actions[:1] not in ((), ("optional-ct",))


def _late(step: Status, day: dt.date, then: Assessment, policy: Policy) -> dt.date:
    alone = replace(then, nodules=(step.nodule,))
    return first_day(lambda at: follow_up(alone, Care(), (), at, policy)[0].state == "overdue", day)


def _taken(step: Status, day: dt.date, now: Status, care: Care, policy: Policy) -> dt.date | None:
    """What would meet the step as an order takes it. A CT must describe the nodule."""
    done = [Order(Source("", date=it), "ct") for it in _scans(now)]
    done += [Order(it.source, it.kind) for it in care.events if not is_ct(it.kind)]
    days = (it.source.date for it in done if meets(it, step, policy))
    return min((it for it in days if it and it >= day), default=None)
