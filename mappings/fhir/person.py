"""Who a Patient resource is, for a banner. No score depends on it, and it is never stored."""

import msgspec
from msgspec import Struct


class Person(Struct, frozen=True):
    name: str
    details: str = ""


class _Name(Struct):
    use: str = ""
    text: str = ""
    family: str = ""
    given: tuple[str | None, ...] = ()


class _Patient(Struct, rename="camel"):
    name: tuple[_Name, ...] = ()
    gender: str = ""
    birth_date: str = ""


def read_person(patient_id: str, resource: bytes) -> Person:
    """Without a name that can be read, the id stands for it."""
    try:
        patient = msgspec.json.decode(resource, type=_Patient)
    except (ValueError, msgspec.DecodeError, RecursionError):
        patient = _Patient()
    names = sorted(patient.name, key=lambda it: it.use not in ("official", "usual"))
    written = (it.text or " ".join(filter(None, (*it.given, it.family))) for it in names)
    name = next(filter(None, written), "")
    born = patient.birth_date and f"born {patient.birth_date}"
    details = (patient.gender, born, name and f"id {patient_id}")
    return Person(name or f"Patient {patient_id}", " · ".join(filter(None, details)))
