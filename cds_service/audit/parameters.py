"""The search parameters of each resource type. The API, its documents and the CLI all read this."""

import datetime as dt
import re
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import and_, false

from cds_service.audit import events, syntax
from cds_service.audit.filters import Filters, one
from cds_service.ledger.schema import from_micros, records, risks
from cds_service.ledger.search import Condition
from mappings.fhir import audit_event
from mappings.fhir.risk_assessment import IDENTIFIER_SYSTEM, METHOD_SYSTEM, RISK_SYSTEM

_EVENT_ID = re.compile(r"([1-9]\d{0,16})-([1-9]\d{0,17})-([1-9]\d{0,8})", re.ASCII)


class Parameter(NamedTuple):
    """`kind` is its FHIR search type. `apply` takes the values between its commas."""

    kind: str
    meaning: str
    apply: Callable[[Filters, list[str]], None]


def _risk_named(filters: Filters, name: str) -> None:
    assessment, _, model = name.partition("-")
    filters.assessment(assessment)
    filters.where.append(risks.c.model == model)


def _risk_id(filters: Filters, values: list[str]) -> None:
    _risk_named(filters, one(values))


def _identifier(filters: Filters, values: list[str]) -> None:
    system, name = syntax.token(one(values))
    if system not in (None, IDENTIFIER_SYSTEM):
        filters.where.append(false())
    elif name:
        _risk_named(filters, name)


def _target(filters: Filters, values: list[str]) -> None:
    _risk_named(filters, syntax.reference(one(values), "RiskAssessment"))


def _provenance_id(filters: Filters, values: list[str]) -> None:
    filters.assessment(one(values))


def _assessed(filters: Filters, values: list[str]) -> None:
    filters.dates(values, risks.c.at)


def _method(filters: Filters, values: list[str]) -> None:
    filters.codes(values, METHOD_SYSTEM, lambda code: risks.c.model == code)


def _risk(filters: Filters, values: list[str]) -> None:
    filters.where.append(risks.c.band.is_not(None))
    filters.codes(values, RISK_SYSTEM, lambda code: risks.c.band == code)


def _probability(filters: Filters, values: list[str]) -> None:
    filters.any_of(syntax.compare(it, risks.c.low, risks.c.high) for it in values)


def _event_id(filters: Filters, values: list[str]) -> None:
    if parts := _EVENT_ID.fullmatch(one(values)):
        micros, chain, seq = map(int, parts.groups())
        filters.between(from_micros(micros), from_micros(micros) + dt.timedelta.resolution)
        filters.where.append(and_(records.c.chain == chain, records.c.seq == seq))
    else:
        filters.where.append(false())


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
        "_id": Parameter("token", "Its id", _risk_id),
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
