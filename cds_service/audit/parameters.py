"""The search parameters of each resource type. The API, its documents and the CLI all read this."""

import datetime as dt
import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import and_, exists, false

from cds_service.audit import events, syntax
from cds_service.audit.filters import Filters
from cds_service.ledger.schema import from_micros, records, risks
from cds_service.ledger.search import Condition
from mappings.fhir import audit_event
from mappings.fhir.risk_assessment import IDENTIFIER_SYSTEM, METHOD_SYSTEM, RISK_SYSTEM

SIBLING = risks.alias()
_EVENT_ID = re.compile(r"([1-9]\d{0,16})-([1-9]\d{0,17})-([1-9]\d{0,8})", re.ASCII)


class Parameter(NamedTuple):
    """`kind` is its FHIR search type. `apply` takes the values between its commas."""

    kind: str
    meaning: str
    apply: Callable[[Filters, list[str]], None]


def has_sibling(condition: Condition) -> Condition:
    """Whether a row of the same assessment, as SIBLING, meets the condition."""
    same = (SIBLING.c[it] == risks.c[it] for it in ("site", "at", "chain", "seq"))
    return exists().where(*same, condition)


def _is_model(model: str) -> Condition:
    return risks.c.model == model


def _risks_named(
    filters: Filters, names: list[str], has: Callable[[str], Condition] = _is_model
) -> None:
    parts = [it.partition("-") for it in names]
    filters.assessments({assessment for assessment, _, _ in parts})
    filters.any_of(and_(filters.is_assessment(it), has(model)) for it, _, model in parts)


def _identifier(filters: Filters, values: list[str]) -> None:
    tokens = map(syntax.token, values)
    names = [name for system, name in tokens if system in (None, IDENTIFIER_SYSTEM)]
    if all(names):
        _risks_named(filters, names)


def _target(filters: Filters, values: list[str]) -> None:
    names = [syntax.reference(it, "RiskAssessment") for it in values]
    _risks_named(filters, names, lambda model: has_sibling(SIBLING.c.model == model))


def _provenance_id(filters: Filters, values: list[str]) -> None:
    filters.assessments(set(values))


def _assessed(filters: Filters, values: list[str]) -> None:
    filters.dates(values, risks.c.at)


def _method(filters: Filters, values: list[str]) -> None:
    filters.codes(values, METHOD_SYSTEM, _is_model)


def _risk(filters: Filters, values: list[str]) -> None:
    filters.where.append(risks.c.band.is_not(None))
    filters.codes(values, RISK_SYSTEM, lambda code: risks.c.band == code)


def _probability(filters: Filters, values: list[str]) -> None:
    filters.any_of(syntax.compare(it, risks.c.low, risks.c.high) for it in values)


def _event_id(filters: Filters, values: list[str]) -> None:
    places = [tuple(map(int, it.groups())) for it in map(_EVENT_ID.fullmatch, values) if it]
    if places:
        first, last = from_micros(min(places)[0]), from_micros(max(places)[0])
        filters.between(first, last + dt.timedelta.resolution)
    columns = records.c.at, records.c.chain, records.c.seq
    filters.any_of(and_(*map(operator.eq, columns, it)) for it in places)


def _recorded(filters: Filters, values: list[str]) -> None:
    filters.dates(values, records.c.at)


def _agent(filters: Filters, values: list[str]) -> None:
    filters.where.append(records.c.actor.in_([syntax.unescaped(it) for it in values]))


def _entity_identifier(filters: Filters, values: list[str]) -> None:
    filters.any_of(events.is_about(syntax.unescaped(it)) for it in values)


def _subtype(filters: Filters, values: list[str]) -> None:
    filters.codes(values, audit_event.EVENT_SYSTEM, events.has_code)


def _action(filters: Filters, values: list[str]) -> None:
    def has(code: str) -> Condition:
        return records.c.kind.in_([kind for kind, it in events.ACTIONS.items() if it == code])

    filters.codes(values, audit_event.ACTION_SYSTEM, has)


def _outcome(filters: Filters, values: list[str]) -> None:
    outcomes = {audit_event.SUCCESS: ~events.FAILED, audit_event.MINOR_FAILURE: events.FAILED}
    filters.codes(values, audit_event.OUTCOME_SYSTEM, lambda code: outcomes.get(code, false()))


_PATIENT = Parameter("reference", "The patient's id in the EHR", Filters.patient)
_ASSESSED = Parameter("date", "When it was assessed", _assessed)
PARAMETERS = {
    "RiskAssessment": {
        "_id": Parameter("token", "Its id", _risks_named),
        "patient": _PATIENT,
        "subject": _PATIENT,
        "date": _ASSESSED,
        "method": Parameter("token", "A model's id", _method),
        "risk": Parameter("token", "low, moderate or high", _risk),
        "probability": Parameter("number", "In percent", _probability),
        "identifier": Parameter("token", "The identifier of the EHR's copy too", _identifier),
    },
    "Provenance": {
        "_id": Parameter("token", "Its id, which is the assessment's", _provenance_id),
        "patient": _PATIENT,
        "target": Parameter("reference", "A RiskAssessment", _target),
        "recorded": _ASSESSED,
    },
    "AuditEvent": {
        "_id": Parameter("token", "Its id", _event_id),
        "patient": _PATIENT,
        "date": Parameter("date", "When it was recorded", _recorded),
        "agent": Parameter("reference", "The user, exactly as recorded", _agent),
        "entity": _PATIENT,
        "entity:identifier": Parameter(
            "reference", "An assessment's id or a card's uuid", _entity_identifier
        ),
        "subtype": Parameter("token", "Such as card, feedback or patient-view", _subtype),
        "action": Parameter("token", "C, R, U, D or E", _action),
        "outcome": Parameter("token", "0, or 4 for what was refused or incomplete", _outcome),
    },
}
# What `_sort` takes, also after a minus sign. The first is the default.
SORTS = {
    "RiskAssessment": ("date", "probability"),
    "Provenance": ("recorded",),
    "AuditEvent": ("date",),
}
