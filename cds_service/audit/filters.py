"""What a search asks for, as a ledger scope and SQL conditions."""

import datetime as dt
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Table, and_, false, or_, select, true, tuple_

from cds_service.audit import syntax
from cds_service.ledger.schema import chains, records, to_micros
from cds_service.ledger.search import Condition, Scope

_named = records.alias()


class Filters:
    """Every method narrows the search. Of several `values`, one must match.

    `table` is the one that is searched. `patients` are all who were asked for.
    """

    def __init__(self, site: str, table: Table) -> None:
        self._table, self._has_list = table, False
        self.patients: set[str] = set()
        self.scope = Scope(site=site)
        self.where: list[Condition] = []

    def any_of(self, conditions: Iterable[Condition]) -> None:
        self.where.append(or_(false(), *conditions))

    def patient(self, values: list[str]) -> None:
        names = {syntax.reference(it, "Patient") for it in values}
        self.patients |= names
        theirs = chains.c.site == self.scope.site, chains.c.patient.in_(names)
        self._among("patient", names, _named.c.chain.in_(select(chains.c.id).where(*theirs)))

    def assessments(self, names: set[str]) -> None:
        self._among("key", names, _named.c.key.in_(names))

    def is_assessment(self, name: str) -> Condition:
        return self._is_record(_named.c.key == name)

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

    def settle(self) -> None:
        """Call it last. SQLite would rather walk a range of dates than look up a list."""
        if self._has_list:
            period = syntax.Period(self.scope.since, self.scope.until)
            self.where += _bounds(self._table.c.at + 0, period)
            self.scope = replace(self.scope, since=None, until=None)

    def _among(self, field: str, values: set[str], condition: Condition) -> None:
        """A scope holds one value, and is the quicker way to it."""
        if len(values) == 1 and getattr(self.scope, field) is None:
            self.scope = replace(self.scope, **{field: min(values)})
        else:
            self._has_list = True
            self.where.append(self._is_record(condition))

    def _is_record(self, condition: Condition) -> Condition:
        """By the columns of the table's index of times, so that nothing else is walked."""
        place = "at", "chain", "seq"
        found = select(*(_named.c[it] for it in place)).where(condition)
        return tuple_(*(self._table.c[it] for it in place)).in_(found)


def _bounds(at: ColumnElement[Any], period: syntax.Period) -> list[Condition]:
    since = [at >= to_micros(period.since)] if period.since else []
    return since + ([at < to_micros(period.until)] if period.until else [])
