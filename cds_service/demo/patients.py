"""The synthetic patients of patients.toml, as FHIR resources."""

import base64
import datetime as dt
from pathlib import Path
from typing import Any, Literal

import msgspec
from dateutil.relativedelta import relativedelta
from msgspec import Struct

from mappings.terminology import STANDARD, Code

Json = dict[str, Any]

_UCUM = "http://unitsofmeasure.org"
_HL7 = "http://terminology.hl7.org/CodeSystem"
_SYNTHETIC = {"system": f"{_HL7}/v3-ActReason", "code": "HTEST", "display": "test health data"}


class Nodule(Struct, forbid_unknown_fields=True):
    size_mm: float
    lobe: str
    composition: str
    spiculated: bool | None = None


class Scan(Struct, forbid_unknown_fields=True):
    days_ago: float
    exam: str = "ct"
    nodules: tuple[Nodule, ...] = ()
    report: str | None = None


class Diagnosis(Struct, forbid_unknown_fields=True):
    code: str
    text: str
    days_ago: int


class OpenOrder(Struct, forbid_unknown_fields=True):
    kind: str
    days_ago: int
    months: int


class Story(Struct, forbid_unknown_fields=True):
    id: str
    title: str
    shows: str
    age: int
    sex: Literal["female", "male"]
    scans: tuple[Scan, ...]
    smoking: str | None = None
    pack_years: float | None = None
    conditions: tuple[Diagnosis, ...] = ()
    orders: tuple[OpenOrder, ...] = ()


_FILE = Path(__file__).with_name("patients.toml").read_bytes()
STORIES = {it.id: it for it in msgspec.toml.decode(_FILE, type=dict[str, list[Story]])["patients"]}


def chart_of(story: Story, patient_id: str, today: dt.date) -> list[Json]:
    noon = dt.datetime.combine(today, dt.time(12), dt.UTC)
    first_seen = (noon - dt.timedelta(days=story.scans[0].days_ago)).date().isoformat()
    resources = _smoking(story, first_seen)
    for diagnosis in story.conditions:
        code = Code("http://hl7.org/fhir/sid/icd-10-cm", diagnosis.code, diagnosis.text)
        onset = (today - dt.timedelta(days=diagnosis.days_ago)).isoformat()
        resources.append(
            {"resourceType": "Condition", "code": concept(code), "onsetDateTime": onset}
        )
    for number, scan in enumerate(story.scans):
        resources += _scan(scan, f"{patient_id}-scan{number}", noon - dt.timedelta(scan.days_ago))
    for it in story.orders:
        written = today - dt.timedelta(days=it.days_ago)
        resources.append(
            order(step_code(it.kind), written, it.months, NODULE) | {"status": "active"}
        )

    place = list(STORIES).index(story.id)
    record_number = Code(
        "http://terminology.hl7.org/CodeSystem/v2-0203", "MR", "Medical record number"
    )
    patient = {
        "resourceType": "Patient",
        "id": patient_id,
        "meta": {"security": [_SYNTHETIC]},
        "name": [{"text": f"Synthetic patient: {story.title}"}],
        "identifier": [{"type": concept(record_number), "value": f"SYN-{1001 + place}"}],
        # The numbers 555-0100 to 555-0199 are set aside for fiction.
        "telecom": [{"system": "phone", "use": "home", "value": f"202-555-01{place:02}"}],
        "generalPractitioner": [{"display": f"Dr Synthetic {'AB'[place % 2]}"}],
        "gender": story.sex,
        "birthDate": (today - relativedelta(years=story.age, months=7)).isoformat(),
    }
    subject = {"subject": {"reference": f"Patient/{patient_id}"}}
    return [
        patient,
        *({"id": f"{patient_id}-{n}"} | it | subject for n, it in enumerate(resources)),
    ]


def concept(code: Code) -> Json:
    return {"coding": [{"system": code.system, "code": code.code}], "text": code.display}


def _first(table: str, meaning: str) -> Json:
    """Our tables' code for a meaning; SNOMED CT's where it has one."""
    return concept(min(STANDARD.codes(table, meaning), key=lambda it: "snomed" not in it.system))


def step_code(kind: str) -> Code:
    return STANDARD.code_to_place(kind) or STANDARD.order_codes(kind)[0]


NODULE = _first("conditions", "nodule")


def order(code: Code, written: dt.date, months: int, reason: Json) -> Json:
    return {
        "resourceType": "ServiceRequest",
        "status": "draft",
        "intent": "order",
        "code": concept(code),
        "authoredOn": written.isoformat(),
        "occurrenceDateTime": (written + relativedelta(months=months)).isoformat(),
        "reasonCode": [reason],
    }


def _observation(category: str, code: Json, when: str) -> Json:
    return {
        "resourceType": "Observation",
        "status": "final",
        "category": [{"coding": [{"system": f"{_HL7}/observation-category", "code": category}]}],
        "code": code,
        "effectiveDateTime": when,
    }


def _quantity(value: float, unit: str, code: str) -> Json:
    return {"valueQuantity": {"value": value, "unit": unit, "system": _UCUM, "code": code}}


def _smoking(story: Story, when: str) -> list[Json]:
    answers = []
    if story.smoking:
        status = {"valueCodeableConcept": _first("smoking_statuses", story.smoking)}
        answers.append((concept(STANDARD.codes("smoking_questions", "status")[0]), status))
    if story.pack_years:
        amount = _quantity(story.pack_years, "pack-years", "{pack-years}")
        answers.append((_first("smoking_questions", "pack_years"), amount))
    return [_observation("social-history", code, when) | value for code, value in answers]


def _scan(scan: Scan, name: str, at: dt.datetime) -> list[Json]:
    code, when = concept(step_code(scan.exam)), at.isoformat(timespec="seconds")
    study = {
        "resourceType": "ImagingStudy",
        "id": name,
        "status": "available",
        "started": when,
        "procedureCode": [code],
    }
    of_study = [{"reference": f"ImagingStudy/{name}"}]
    resources = [study, *(_nodule(it, when) | {"derivedFrom": of_study} for it in scan.nodules)]
    if scan.report:
        text = base64.b64encode(scan.report.encode()).decode()
        resources.append(
            {
                "resourceType": "DiagnosticReport",
                "status": "final",
                "category": [concept(STANDARD.codes("report_categories", "radiology")[0])],
                "code": code,
                "effectiveDateTime": when,
                "imagingStudy": of_study,
                "presentedForm": [{"contentType": "text/plain", "data": text}],
            }
        )
    return resources


def _nodule(nodule: Nodule, when: str) -> Json:
    answers = {"composition": f"composition={nodule.composition}"}
    if nodule.spiculated is not None:
        answers["margin"] = f"spiculated={'yes' if nodule.spiculated else 'no'}"
    size = {"code": _first("nodule_questions", "long_axis_mm")} | _quantity(
        nodule.size_mm, "mm", "mm"
    )
    signs = [
        {
            "code": _first("nodule_questions", question),
            "valueCodeableConcept": _first("nodule_answers", answer),
        }
        for question, answer in answers.items()
    ]
    return _observation("imaging", NODULE, when) | {
        "bodySite": _first("nodule_answers", f"lobe={nodule.lobe}"),
        "component": [size, *signs],
    }
