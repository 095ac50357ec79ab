"""Something that was done with a patient's data, as a FHIR R4 AuditEvent."""

import datetime as dt
import re
from typing import Literal

from msgspec import Struct

from mappings.fhir.risk_assessment import AUTHOR, Json

Action = Literal["C", "R", "U", "D", "E"]

EVENT_SYSTEM = "urn:nodule-cds:event"
ACTION_SYSTEM = "http://hl7.org/fhir/audit-event-action"
OUTCOME_SYSTEM = "http://hl7.org/fhir/audit-event-outcome"
SUCCESS, MINOR_FAILURE = "0", "4"

_HL7 = "http://terminology.hl7.org/CodeSystem"
_REST = {"system": f"{_HL7}/audit-event-type", "code": "rest"}
_PATIENT_RECORD = {"system": "http://dicom.nema.org/resources/ontology/DCM", "code": "110110"}
_PATIENT_ROLE = {"system": f"{_HL7}/object-role", "code": "1"}
_US = {"type": "Device", "display": AUTHOR}
_USER = re.compile(r"(Practitioner|PractitionerRole|Patient|RelatedPerson)/[A-Za-z0-9.-]{1,64}")
# A FHIR string cannot hold these, and a user's comment can.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Event(Struct, frozen=True, kw_only=True):
    """Without a `user`, the service acted by itself. `about` names cards and assessments."""

    id: str
    at: dt.datetime
    site: str
    patient: str | None
    user: str | None
    code: str
    action: Action
    succeeded: bool
    text: str
    about: tuple[tuple[Literal["assessment", "card"], str], ...] = ()


def audit_event(event: Event) -> Json:
    resource = {
        "resourceType": "AuditEvent",
        "id": event.id,
        "type": _REST if event.action == "R" else _PATIENT_RECORD,
        "subtype": [{"system": EVENT_SYSTEM, "code": event.code}],
        "action": event.action,
        "recorded": event.at.isoformat(),
        "outcome": SUCCESS if event.succeeded else MINOR_FAILURE,
        "outcomeDesc": _string(event.text),
        "agent": [{"who": _who(event.user), "requestor": bool(event.user)}],
        "source": {"site": event.site, "observer": _US},
    }
    entities: list[Json] = [
        {"what": {"identifier": {"system": f"urn:nodule-cds:{kind}", "value": name}}}
        for kind, name in event.about
    ]
    if event.patient:
        patient = {"what": {"reference": f"Patient/{event.patient}"}, "role": _PATIENT_ROLE}
        entities.insert(0, patient)
    return resource | ({"entity": entities} if entities else {})


def _who(user: str | None) -> Json:
    """An identity provider may know its user by a name that is no FHIR reference."""
    if not user:
        return _US
    return (
        {"reference": user} if _USER.fullmatch(user) else {"identifier": {"value": _string(user)}}
    )


def _string(text: str) -> str:
    return _CONTROL.sub(" ", text)
