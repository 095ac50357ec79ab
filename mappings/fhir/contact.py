"""How to reach a patient, and who is responsible for them. No score depends on it."""

import datetime as dt

import msgspec
from msgspec import Struct

from mappings.fhir.person import read_person
from mappings.fhir.resources import DECODING_ERRORS

MOST_CHARS = 200
MOST_LISTED = 3


class Contact(Struct, frozen=True, omit_defaults=True):
    """`details` are the banner's: sex, birth date and record number."""

    name: str
    details: str = ""
    phones: tuple[str, ...] = ()
    clinicians: tuple[str, ...] = ()


class _Period(Struct):
    end: str = ""


class _ContactPoint(Struct):
    system: str = ""
    value: str = ""
    use: str = ""
    rank: int | None = None
    period: _Period | None = None

    def is_phone(self, today: str) -> bool:
        """An end that is only a year or a month lasts to its last day."""
        end = self.period.end[:10] if self.period else ""
        in_use = self.use != "old" and end >= today[: len(end)]
        return self.system in ("phone", "sms") and bool(self.value) and in_use


class _Reference(Struct):
    display: str = ""
    reference: str = ""


class _Patient(Struct, rename="camel"):
    telecom: tuple[_ContactPoint, ...] = ()
    general_practitioner: tuple[_Reference, ...] = ()


def read_contact(patient_id: str, resource: bytes, today: dt.date) -> Contact:
    """The preferred phone comes first. What cannot be read is left out."""
    try:
        patient = msgspec.json.decode(resource, type=_Patient)
    except DECODING_ERRORS:
        patient = _Patient()
    person = read_person(patient_id, resource)
    points = [it for it in patient.telecom if it.is_phone(today.isoformat())]
    points.sort(key=lambda it: (it.rank is None, it.rank))
    return Contact(
        person.name[:MOST_CHARS],
        person.details[:MOST_CHARS],
        _few([f"{it.value} ({it.use})" if it.use else it.value for it in points]),
        _few([it.display or it.reference for it in patient.general_practitioner]),
    )


def _few(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(it[:MOST_CHARS] for it in texts if it))[:MOST_LISTED]
