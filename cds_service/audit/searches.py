"""Reads a FHIR search strictly, and finds a page of its resources."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection

from cds_service.audit import events, syntax
from cds_service.audit.filters import Filters
from cds_service.audit.parameters import PARAMETERS, SIBLING, SORTS, has_sibling
from cds_service.errors import RefusalError
from cds_service.ledger.schema import records, risks
from cds_service.ledger.search import Condition, Key, Page, Risk, Scope, find_records, find_risks
from mappings.fhir.audit_event import audit_event
from mappings.fhir.provenance import provenance
from mappings.fhir.risk_assessment import Json, identifier, risk_assessment, scored_models

Pairs = Sequence[tuple[str, str]]
MAX_VALUES = 50

# An assessment has a row for each model, and one Provenance: the row of its first model.
_IS_FIRST_MODEL = ~has_sibling(SIBLING.c.model < risks.c.model)


class Search(Struct, frozen=True):
    """`kind` is the resource type, and `pairs` are the parameters as they were given.

    `patients` are those that they name.
    """

    kind: str
    pairs: Pairs
    scope: Scope
    where: list[Condition]
    by_probability: bool
    descending: bool
    patients: set[str]


class Match(NamedTuple):
    """`patient` is empty for an event that concerns only the site."""

    patient: str
    resource: Json


def read_search(site: str, kind: str, pairs: Pairs, began: dt.datetime) -> Search:
    """Raises a 400 for whatever it does not understand. `began` is when its first page was read."""
    known, filters = PARAMETERS[kind], Filters(site, records if kind == "AuditEvent" else risks)
    if sum(value.count(",") + 1 for _, value in pairs) > MAX_VALUES:
        raise RefusalError(400, f"A search can have at most {MAX_VALUES} values")
    for name, value in pairs:
        if name not in (*known, "_sort"):  # It is not quoted, since it could be anything.
            raise RefusalError(400, f"A parameter is unknown. {kind} has {', '.join(known)}, _sort")
        try:
            if name in known:
                known[name].apply(filters, syntax.alternatives(value))
        except ValueError as error:
            raise RefusalError(400, f"{name}: {error}") from None
    sort, *more = [value for name, value in pairs if name == "_sort"] or SORTS[kind][:1]
    if more or sort.removeprefix("-") not in SORTS[kind]:
        raise RefusalError(400, f"_sort: must be {' or '.join(SORTS[kind])}, or that after a minus")
    if kind == "AuditEvent":  # Reading a page makes events, so there would always be another page.
        filters.between(None, began)
    if kind == "Provenance":
        filters.where.append(_IS_FIRST_MODEL)
    filters.settle()
    by_probability, descending = sort.endswith("probability"), sort.startswith("-")
    return Search(
        kind, pairs, filters.scope, filters.where, by_probability, descending, filters.patients
    )


def find(connection: Connection, search: Search, after: Key | None, count: int) -> Page[Match]:
    scope, where, descending = search.scope, search.where, search.descending
    if search.kind == "AuditEvent":
        kinds = tuple(events.ACTIONS)
        stored = find_records(
            connection, scope, kinds, where, descending=descending, after=after, count=count
        )
        matches = [
            Match(it.patient, audit_event(events.event_of(scope.site, it))) for it in stored.items
        ]
        return Page(matches, stored.next)
    page = find_risks(
        connection,
        scope,
        where,
        by_probability=search.by_probability,
        descending=descending,
        after=after,
        count=count,
    )
    return Page([Match(it.issued.patient, _render(search, it)) for it in page.items], page.next)


def _render(search: Search, risk: Risk) -> Json:
    if search.kind == "RiskAssessment":
        return risk_assessment(*risk)
    names = [identifier(risk.issued.id, it)["value"] for it in scored_models(risk.issued.nodule)]
    return provenance(risk.issued, [f"RiskAssessment/{name}" for name in names])
