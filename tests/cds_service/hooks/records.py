"""Short names for the parts of a chart. A day is counted from the start, 15 June 2026."""

import base64
import datetime as dt

from tests import charts
from tests.cds_service.hooks.clinic import PATIENT, START

CODES = {
    "ct": (charts.LOINC, "29252-4"),
    "screening": (charts.LOINC, "79086-5"),
    "pet": (charts.LOINC, "81554-8"),
    "biopsy": (charts.SNOMED, "78603008"),
    "bronchoscopy": (charts.SNOMED, "85765000"),
    "resection": (charts.SNOMED, "173171007"),
    "referral": (charts.SNOMED, "306275005"),
    "board": (charts.SNOMED, "312384001"),
    "hospice": (charts.SNOMED, "385763009"),
    "chemotherapy": (charts.SNOMED, "367336001"),
    "blood count": (charts.LOINC, "58410-2"),
}
NODULE, EMBOLISM, SCREENING, COLON_CANCER = "R91.1", "I26.99", "Z12.2", "C18.9"
SUBJECT = {"reference": f"Patient/{PATIENT}"}


def on(day):
    return (START + dt.timedelta(days=day)).date().isoformat()


def smoker(born="1960-01-01"):
    """A man of 66 with 40 pack-years."""
    habit = charts.smoking(PATIENT, when="2015-01-01"), charts.pack_years(PATIENT, 40, "2015-01-01")
    return [charts.patient(PATIENT, born), *habit]


def never_smoker(born="1981-01-01"):
    """A woman of 45."""
    return [charts.patient(PATIENT, born, "female"), charts.smoking(PATIENT, "never", "2015-01-01")]


def scan(day, *sizes, screening=False, **features):
    """A chest CT. Its first nodule is in the right upper lobe, and its second in the left lower."""
    study = charts.study(PATIENT, f"{on(day)}T08:00:00Z", screening=screening)
    found = [
        charts.nodule(PATIENT, study, size, name=lobe, lobe=lobe, **features)
        for size, lobe in zip(sizes, ("RUL", "LLL"), strict=False)
        if size
    ]
    return [study, *found, charts.report(PATIENT, study, *found, screening=screening)]


def pet(day, size, suv_max):
    study, found, report = scan(day, size, suv_max=suv_max)
    code = charts.concept(*CODES["pet"])
    return [study | {"procedureCode": [code]}, found, report | {"code": code}]


def dictated(day, text):
    study, report = scan(day)
    form = {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}
    return [study, report | {"presentedForm": [form]}]


def diagnosis(code, day, **more):
    return [charts.condition(PATIENT, code, on(day), **more)]


def done(kind, day, lobe=None, status="completed"):
    resource = {
        "resourceType": "Procedure",
        "id": f"{kind}{day}",
        "status": status,
        "subject": SUBJECT,
        "code": charts.concept(*CODES[kind]),
        "performedDateTime": on(day),
    }
    return [resource | ({"bodySite": [charts.imaging_code(charts.LOBES[lobe][1])]} if lobe else {})]


def draft(kind, planned=None, reason=NODULE):
    """`kind` is a name in CODES, or a system and a code."""
    system, code = CODES.get(kind, kind)
    resource = {
        "resourceType": "ServiceRequest",
        "id": f"draft-{code}",
        "status": "draft",
        "intent": "order",
        "subject": SUBJECT,
        "code": charts.concept(system, code),
    }
    if planned is not None:
        resource["occurrenceDateTime"] = on(planned)
    return resource | ({"reasonCode": [charts.concept(charts.ICD10, reason)]} if reason else {})


def ordered(kind, written, planned=None, reason=NODULE, **more):
    signed = {"id": f"order{written}", "status": "active", "authoredOn": on(written)}
    return [draft(kind, planned, reason) | signed | more]


# Scanned on 5 June 2026. The risks are Mayo's formula, worked by hand.
SPECK = never_smoker() + scan(-10, 4)  # no follow-up
SMALL = smoker() + scan(-10, 7)  # CT from 5 Dec 2026 (day 173) to 5 Jun 2027 (day 355)
MEDIUM = smoker() + scan(-10, 12)  # 24.2%: PET/CT by 5 Jul 2026 (day 20)
LARGE = smoker() + scan(-10, 25, margin="spiculated")  # 82.6%: biopsy or resection
