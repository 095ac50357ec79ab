"""The auditors' filter form, as a search."""

import re
from collections.abc import Mapping
from typing import NamedTuple, get_args

from cds_service.audit.events import ACTIONS, code_of
from cds_service.audit.searches import Pairs
from cds_service.config import Hook
from cds_service.errors import RefusalError

Typed = Mapping[str, str]


class Field(NamedTuple):
    """Its value goes to the search `parameter`, after `prefix`. `kind` is the input's type."""

    label: str
    parameter: str
    prefix: str = ""
    kind: str = "text"


class Listing(NamedTuple):
    title: str
    resource: str
    fields: dict[str, Field]


_DAYS = {"since": Field("From", "date", "ge", "date"), "until": Field("To", "date", "le", "date")}
_PATIENT = {"patient": Field("Patient id", "patient")}
LISTINGS = {
    "assessments": Listing(
        "Assessments",
        "RiskAssessment",
        _PATIENT
        | _DAYS
        | {
            "model": Field("Model", "method"),
            "band": Field("Band", "risk"),
            "least": Field("Risk at least, %", "probability", "ge"),
        },
    ),
    "events": Listing(
        "Events",
        "AuditEvent",
        _PATIENT
        | _DAYS
        | {
            "user": Field("User", "agent"),
            "event": Field("Event", "subtype"),
            "outcome": Field("Outcome", "outcome"),
        },
    ),
    "rates": Listing("Alert rates", "AuditEvent", _DAYS),
}
EVENTS = (
    *get_args(Hook),
    "app",
    "worklist",
    "sweep",
    *dict.fromkeys(code_of(it) for it in ACTIONS if it != "access"),
    *("sign-in", "read", "search", "export", "story", "rates", "replay", "outbox", "retry"),
    "validate",
)


def pairs_of(listing: Listing, typed: Typed) -> Pairs:
    """Newest first. What was typed is one value, whatever it holds."""
    pairs = [
        (it.parameter, it.prefix + re.sub(r"[\\,|$]", r"\\\g<0>", typed[name]))
        for name, it in listing.fields.items()
        if typed.get(name)
    ]
    return [*pairs, ("_sort", "-date")]


def in_plain_words(refusal: RefusalError) -> str:
    parameter = str(refusal).partition(":")[0]
    return {
        "date": "A date must be a day such as 2027-01-31.",
        "probability": "The risk must be a number such as 12.5.",
        "patient": "The patient's id is the one in the EHR's FHIR server, without a slash.",
    }.get(parameter, str(refusal))
