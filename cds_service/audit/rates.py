"""How often cards were shown, accepted and overridden, by month and reason."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, get_args

from sqlalchemy import Connection, or_, select

from cds_service.audit.auditor import Auditor
from cds_service.audit.events import has_code
from cds_service.config import Hook
from cds_service.ledger.records import Card, Feedback, decode_summary, latest_feedback
from cds_service.ledger.schema import chains, from_micros, records
from cds_service.ledger.search import Scope
from scoring.care import Reason

_CHAINS_AT_ONCE = 100
# Each measure, and the one of which it is a share.
_SHARE_OF = {
    "cards": "calls",
    "alerts": "calls",
    "accepted": "cards",
    "overridden": "cards",
    "unanswered": "cards",
} | {f"overridden: {reason}": "overridden" for reason in get_args(Reason)}


class Rate(NamedTuple):
    month: str
    measure: str
    number: int
    of: str
    total: int
    percent: float


async def monthly_rates(auditor: Auditor, scope: Scope) -> list[Rate]:
    """A card counts in the UTC month in which it was shown, with its latest feedback."""
    await auditor.record("rates", "The rates of alerts and feedback")
    return await auditor.ledger.read(lambda connection: _rates(connection, scope))


def _rates(connection: Connection, scope: Scope) -> list[Rate]:
    months: dict[str, Counter[str]] = defaultdict(Counter)
    for micros, measures in _counted(connection, scope.site):
        at = from_micros(micros)
        if (not scope.since or scope.since <= at) and (not scope.until or at < scope.until):
            months[f"{at:%Y-%m}"].update(measures)
    return [
        Rate(month, name, counts[name], of, counts[of], round(100 * counts[name] / counts[of], 1))
        for month, counts in sorted(months.items())
        for name, of in _SHARE_OF.items()
        if counts[of] and (counts[name] or of != "overridden")
    ]


def _counted(connection: Connection, site: str) -> Iterator[tuple[int, list[str]]]:
    """The time of each call and card, and what it counts as. Holds one patient at a time."""
    wanted = or_(*map(has_code, ("card", "feedback", *get_args(Hook))))
    listed = select(chains.c.id).where(chains.c.site == site).order_by(chains.c.id)
    query = select(records.c.chain, records.c.kind, records.c.at, records.c.summary).where(wanted)
    last = 0
    while some := connection.scalars(listed.where(chains.c.id > last).limit(_CHAINS_AT_ONCE)).all():
        last = some[-1]
        ordered = query.where(records.c.chain.in_(some)).order_by(records.c.chain, records.c.seq)
        for _, chain in groupby(connection.execute(ordered), lambda row: row.chain):
            history = [(row.at, decode_summary(row.kind, row.summary)) for row in chain]
            answers = latest_feedback(it for _, it in history if isinstance(it, Feedback))
            for at, it in history:
                if isinstance(it, Card):
                    yield at, _measures(it, answers.get(it.uuid))
                elif not isinstance(it, Feedback):
                    yield at, ["calls"]


def _measures(card: Card, answer: Feedback | None) -> list[str]:
    measures = ["cards", answer.outcome if answer else "unanswered"]
    if card.shown.indicator != "info":
        measures.append("alerts")
    if answer and answer.outcome == "overridden":
        measures.append(f"overridden: {answer.reason or 'unstated'}")
    return measures
