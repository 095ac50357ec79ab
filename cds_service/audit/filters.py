"""What a search asks for, as a ledger scope and SQL conditions."""

import datetime as dt
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, and_, false, or_, true

from cds_service.audit import syntax
from cds_service.ledger.schema import to_micros
from cds_service.ledger.search import Condition, Scope


class Filters:
    """Every method narrows the search. Of several `values`, one must match."""

    def __init__(self, site: str) -> None:
        self.scope = Scope(site=site)
        self.where: list[Condition] = []

    def any_of(self, conditions: Iterable[Condition]) -> None:
        self.where.append(or_(false(), *conditions))

    def patient(self, values: list[str]) -> None:
        self._only("patient", syntax.reference(one(values), "Patient"))

    def assessment(self, name: str) -> None:
        self._only("key", name)

    def codes(self, values: list[str], system: str, has: Callable[[str], Condition]) -> None:
        """A code of another system matches nothing, and `system|` matches any of its codes."""
        ours = [code for named, code in map(syntax.token, values) if named in (None, system)]
        self.any_of(has(code) if code else true() for code in ours)

    def dates(self, values: list[str], at: ColumnElement[Any]) -> None:
        first, *others = periods = [it for value in values for it in syntax.periods(value)]
        if others:
            # Adding nothing keeps the planner from choosing the index of times for this.
            self.any_of(and_(true(), *_bounds(at + 0, it)) for it in periods)
        else:
            self.between(*first)

    def between(self, since: dt.datetime | None, until: dt.datetime | None) -> None:
        since = max(filter(None, (since, self.scope.since)), default=None)
        until = min(filter(None, (until, self.scope.until)), default=None)
        self.scope = replace(self.scope, since=since, until=until)

    def _only(self, field: str, value: str) -> None:
        if getattr(self.scope, field) not in (None, value):
            self.where.append(false())
        self.scope = replace(self.scope, **{field: value})


def one(values: list[str]) -> str:
    if len(values) > 1:
        raise ValueError("takes one value, not a list")
    return values[0]


def _bounds(at: ColumnElement[Any], period: syntax.Period) -> list[Condition]:
    since = [at >= to_micros(period.since)] if period.since else []
    return since + ([at < to_micros(period.until)] if period.until else [])
