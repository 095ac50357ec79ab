"""Searches of one site's history, a page at a time.

A page resumes after the sort key of the last row of the one before, so its cost does not grow with
its depth, and no row is skipped or repeated when others are added meanwhile.
"""

import datetime as dt
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, bindparam, select, tuple_

from cds_service.ledger.records import Assessed, EvaluationBody, decode_body, decode_summary
from cds_service.ledger.schema import chains, from_micros, records, risks, to_micros
from mappings.fhir.risk_assessment import Issued

T = TypeVar("T")
Key = tuple[int | float | str, ...]
Condition = ColumnElement[bool]

RISK_OF_RECORD = and_(*(risks.c[it] == records.c[it] for it in ("site", "at", "chain", "seq")))
_ONE = select(records).where(*(records.c[it] == bindparam(it) for it in ("chain", "kind", "seq")))
_RETIREMENT = select(records.c.summary).where(
    records.c.key == bindparam("key"), records.c.kind == "retirement"
)


class Page(Struct, Generic[T], frozen=True):
    """`next` is the `after` of the following page, if there is one."""

    items: list[T]
    next: Key | None


class Scope(Struct, frozen=True, kw_only=True):
    """`since` is included and `until` is not. `key` is an assessment's id or a card's uuid."""

    site: str
    patient: str | None = None
    key: str | None = None
    since: dt.datetime | None = None
    until: dt.datetime | None = None


class Risk(NamedTuple):
    """The arguments of `risk_assessment`."""

    issued: Issued
    model: str


class Stored(Struct, frozen=True):
    """A record. `summary` and `body` are of the types that records.py gives its kind."""

    patient: str
    chain: int
    seq: int
    kind: str
    at: dt.datetime
    actor: str | None
    summary: Any
    body: Any


def find_risks(
    connection: Connection,
    scope: Scope,
    where: Sequence[Condition] = (),
    *,
    by_probability: bool = False,
    descending: bool = False,
    after: Key | None = None,
    count: int = 50,
) -> Page[Risk]:
    """`where` holds conditions on `risks.c.model`, `.band`, `.low`, `.high` and `.at`."""
    scope = scope if by_probability else _resumed(scope, after, descending)
    if scope.patient is None and scope.key is None:
        query = select(risks).where(risks.c.site == scope.site, *_times(risks.c.at, scope))
    else:
        query = select(risks).join_from(records, risks, RISK_OF_RECORD)
        query = query.where(records.c.kind == "assessment", *_within(scope))
    order = [risks.c.high] if by_probability else []
    order += [risks.c.at, risks.c.chain, risks.c.seq, risks.c.model]
    page = _page(connection, query.where(*where), order, descending, after, count)
    places = {(row.chain, row.seq) for row in page.items}
    issued = {place: _issued(connection, *place) for place in places}
    return Page([Risk(issued[row.chain, row.seq], row.model) for row in page.items], page.next)


def find_records(
    connection: Connection,
    scope: Scope,
    kinds: Sequence[str] = (),
    where: Sequence[Condition] = (),
    *,
    descending: bool = False,
    after: Key | None = None,
    count: int = 50,
) -> Page[Stored]:
    """Of some kinds, or of all. `where` holds further conditions on `records`."""
    scope = _resumed(scope, after, descending)
    patient = select(chains.c.patient).where(chains.c.id == records.c.chain).scalar_subquery()
    query = select(records, patient.label("patient")).where(*_within(scope), *where)
    if kinds:
        query = query.where(records.c.kind.in_(kinds))
    order = [records.c.at, records.c.chain, records.c.seq]
    page = _page(connection, query, order, descending, after, count)
    return Page([_stored(row) for row in page.items], page.next)


def _within(scope: Scope) -> list[Condition]:
    if scope.patient is None and scope.key is None:
        return [records.c.site == scope.site, *_times(records.c.at, scope)]
    # Adding nothing to a column keeps the planner from walking the whole site's index of times.
    found = [records.c.site + "" == scope.site, *_times(records.c.at + 0, scope)]
    if scope.key is not None:
        found.append(records.c.key == scope.key)
    if scope.patient is not None:
        named = (chains.c.site == scope.site, chains.c.patient == scope.patient)
        found.append(records.c.chain == select(chains.c.id).where(*named).scalar_subquery())
    return found


def _times(at: ColumnElement[int], scope: Scope) -> list[Condition]:
    since = [at >= to_micros(scope.since)] if scope.since else []
    return since + ([at < to_micros(scope.until)] if scope.until else [])


def _page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    order: Sequence[ColumnElement[Any]],
    descending: bool,
    after: Key | None,
    count: int,
) -> Page[Row[*tuple[Any, ...]]]:
    if after is not None:
        key = tuple_(*order)
        query = query.where(key < after if descending else key > after)
    query = query.order_by(*(it.desc() if descending else it for it in order)).limit(count + 1)
    rows = connection.execute(query).all()
    if len(rows) <= count:
        return Page(list(rows), None)
    return Page(list(rows[:count]), tuple(rows[count - 1]._mapping[it] for it in order))


def _resumed(scope: Scope, after: Key | None, descending: bool) -> Scope:
    """Narrowed to the cursor's time. SQLite would otherwise walk there from the first bound."""
    if after is None:
        return scope
    at = int(after[0])
    if descending:
        return replace(scope, until=scope.until and min(scope.until, from_micros(at + 1)))
    return replace(scope, since=scope.since and max(scope.since, from_micros(at)))


def _issued(connection: Connection, chain: int, seq: int) -> Issued:
    row = connection.execute(_ONE, {"chain": chain, "kind": "assessment", "seq": seq}).one()
    assessed: Assessed = decode_summary(row.kind, row.summary)
    place = {"chain": chain, "kind": "evaluation", "seq": assessed.evaluation}
    body: EvaluationBody = decode_body("evaluation", connection.execute(_ONE, place).one().body)
    end = connection.scalar(_RETIREMENT, {"key": assessed.id})
    return assessed.issued(body, row.at, end and decode_summary("retirement", end).why)


def _stored(row: Row[*tuple[Any, ...]]) -> Stored:
    summary = decode_summary(row.kind, row.summary)
    body = row.body and decode_body(row.kind, row.body)
    at = from_micros(row.at)
    return Stored(row.patient, row.chain, row.seq, row.kind, at, row.actor, summary, body)
