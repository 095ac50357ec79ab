"""Who a Patient resource is, for a banner. No score depends on it."""

import datetime as dt
from contextlib import suppress

import msgspec
from msgspec import Struct

from mappings.fhir.resources import DECODING_ERRORS
from scoring.care import day_in_words


class Person(Struct, frozen=True):
    name: str
    details: str = ""


class _Name(Struct):
    use: str = ""
    text: str = ""
    family: str = ""
    given: tuple[str | None, ...] = ()


class _Coding(Struct):
    code: str = ""


class _Type(Struct):
    coding: tuple[_Coding, ...] = ()


class _Identifier(Struct):
    use: str = ""
    type: _Type | None = None
    value: str = ""

    def is_record_number(self) -> bool:
        """MR is HL7's identifier type for a medical record number."""
        return self.use != "old" and bool(self.type and _Coding("MR") in self.type.coding)


class _Patient(Struct, rename="camel"):
    identifier: tuple[_Identifier, ...] = ()
    name: tuple[_Name, ...] = ()
    gender: str = ""
    birth_date: str = ""


def read_person(patient_id: str, resource: bytes) -> Person:
    """Without a name that can be read, the id stands for it."""
    try:
        patient = msgspec.json.decode(resource, type=_Patient)
    except DECODING_ERRORS:
        patient = _Patient()
    names = sorted(patient.name, key=lambda it: (it.use != "official", it.use != "usual"))
    written = (it.text or " ".join(filter(None, (*it.given, it.family))) for it in names)
    name = next(filter(None, written), "")
    born = patient.birth_date
    with suppress(ValueError):  # a year or a month alone stays as it is
        born = day_in_words(dt.date.fromisoformat(born))
    numbers = (f"MRN {it.value}" for it in patient.identifier if it.value and it.is_record_number())
    details = (patient.gender, born and f"born {born}", next(numbers, name and f"id {patient_id}"))
    return Person(name or f"Patient {patient_id}", " · ".join(filter(None, details)))
