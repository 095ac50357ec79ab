"""The ledger's records as events, in the words that AuditEvents and a patient's story share."""

from typing import Literal

import msgspec
from sqlalchemy import ColumnElement, and_, func, or_

from cds_service.ledger.records import (
    CARD_KINDS,
    Access,
    Assessed,
    Card,
    Delivery,
    Erasure,
    Feedback,
    Navigation,
    Retirement,
)
from cds_service.ledger.schema import records, to_micros
from cds_service.ledger.search import Stored
from cds_service.worklist.words import in_words
from mappings.fhir.audit_event import Action, Event
from scoring.chart import Correction

# The kinds of record that are events. The other two only hold the detail of an assessment.
ACTIONS: dict[str, Action] = {
    "access": "R",
    "assessment": "C",
    **dict.fromkeys(CARD_KINDS, "E"),
    "feedback": "C",
    "correction": "U",
    "navigation": "C",
    "retirement": "U",
    "delivery": "E",
    "erasure": "D",
}
OK = "ok"
_DELIVERED = {
    "written": "was written to the EHR",
    "marked": "was marked as stale in the EHR",
    "declined": "was declined by the EHR",
    "dropped": "is stale, and the EHR has no copy",
}

# A summary is JSON, in which a user's own quotation marks are escaped and so cannot match.
_IS_ACCESS = records.c.kind == "access"
FAILED = and_(_IS_ACCESS, ~records.c.summary.contains(f'"outcome":"{OK}"'))


def has_code(code: str) -> ColumnElement[bool]:
    """An access goes by what was done, such as `patient-view`, and other events by their kind."""
    start = f'{{"action":"{code}",'
    is_action = func.substr(records.c.summary, 1, len(start)) == start
    kinds = [kind for kind in ACTIONS if code_of(kind) == code and kind != "access"]
    return or_(and_(_IS_ACCESS, is_action), records.c.kind.in_(kinds))


def code_of(kind: str) -> str:
    return "card" if kind in CARD_KINDS else kind


def is_about(name: str) -> ColumnElement[bool]:
    """Whether an event names this assessment or card. Such a name is a record's key."""
    keyed = records.alias()
    chain = keyed.select().with_only_columns(keyed.c.chain).where(keyed.c.key == name).limit(1)
    names_it = records.c.summary.contains(f'"{name}"', autoescape=True)
    return and_(records.c.chain == chain.scalar_subquery(), names_it)


def event_of(site: str, record: Stored) -> Event:
    access = record.summary if isinstance(record.summary, Access) else None
    return Event(
        # The time is part of it, since SQLite can give an erased chain's number to another.
        id=f"{to_micros(record.at)}-{record.chain}-{record.seq}",
        at=record.at,
        site=site,
        patient=record.patient or None,
        user=record.actor,
        code=access.action if access else code_of(record.kind),
        action=ACTIONS[record.kind],
        succeeded=not access or access.outcome == OK,
        text=_text(record),
        about=_about(record.summary),
    )


def _text(record: Stored) -> str:
    match it := record.summary:
        case Access():
            what = it.detail or f"The chart was read for {it.action}"
            return what if it.outcome == OK else f"{what}: {it.outcome}"
        case Assessed():
            part = "" if it.complete else ", from part of the chart"
            return f"Assessment {it.id} of nodule {it.nodule}{part}"
        case Card():
            summary = record.body.card["summary"]
            return f"Card {it.uuid} ({it.shown.indicator}) on {record.body.hook}: {summary}"
        case Feedback():
            reason = f" ({it.reason})" if it.reason else ""
            comment = f": {it.comment}" if it.comment else ""
            return f"Card {it.card} was {it.outcome}{reason} at {it.at.isoformat()}{comment}"
        case Correction():
            stated = (f"{name} {value!r}" for name, value in msgspec.to_builtins(it).items())
            return f"A clinician's correction: {', '.join(stated)}"
        case Navigation():
            return ": ".join(filter(None, (f"On the worklist: {in_words(it)}", it.comment)))
        case Retirement():
            successor = f", and {it.successor} replaces it" if it.successor else ""
            return f"Assessment {it.assessment} no longer stands ({it.why}){successor}"
        case Delivery():
            place = f": {it.location}" if it.location else ""
            return f"The {it.part} copy of assessment {it.assessment} {_DELIVERED[it.state]}{place}"
        case Erasure():
            return f"A patient's {it.length} records were erased: chain {it.chain}"
    raise TypeError(f"A record of the kind {record.kind} is no event")


def _about(summary: object) -> tuple[tuple[Literal["assessment", "card"], str], ...]:
    match summary:
        case Card():
            return ("card", summary.uuid), ("assessment", summary.shown.assessment)
        case Feedback():
            return (("card", summary.card),)
        case Assessed():
            names = [summary.id, summary.supersedes]
        case Retirement():
            names = [summary.assessment, summary.successor]
        case Delivery():
            names = [summary.assessment]
        case _:
            names = []
    return tuple(("assessment", name) for name in names if name)
