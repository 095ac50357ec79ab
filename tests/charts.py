"""Builders of synthetic FHIR R4 resources. Each returns plain JSON, to be changed at will.

Ids start with the patient's, so that many patients fit on one server. Further keywords become
elements of the resource, and None removes one.
"""

import datetime as dt
from typing import Any

Json = dict[str, Any]
When = str | dt.date

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
ICD10 = "http://hl7.org/fhir/sid/icd-10-cm"
ICD9 = "http://hl7.org/fhir/sid/icd-9-cm"
RADELEMENT = "https://radelement.org"
RADLEX = "http://radlex.org"
DICOM = "http://dicom.nema.org/resources/ontology/DCM"
UCUM = "http://unitsofmeasure.org"
HL7 = "http://terminology.hl7.org/CodeSystem"

SMOKING = {"never": "266919005", "former": "8517006", "current": "449868002"}
# Each value in RadElement (shape A), then in SNOMED CT or RadLex (shape E).
LOBES = {
    "RUL": ("RDE1304.6", "42400003"),
    "RML": ("RDE1304.7", "72481006"),
    "RLL": ("RDE1304.8", "266005"),
    "LUL": ("RDE1304.2", "44714003"),
    "lingula": ("RDE1304.3", "50837003"),
    "LLL": ("RDE1304.4", "41224006"),
}
COMPOSITIONS = {
    "solid": ("RDE1301.0", "35702001"),
    "part-solid": ("RDE1301.2", "RID50152"),
    "ground-glass": ("RDE1301.1", "1217294009"),
}
MARGINS = {
    "smooth": ("RDE1305.0", "129738007"),
    "lobulated": ("RDE1305.1", "RID5711"),
    "spiculated": ("RDE1305.3", "129742005"),
}


def concept(system: str, code: str, display: str | None = None) -> Json:
    return {"coding": [_present({"system": system, "code": code, "display": display})]}


def imaging_code(code: str) -> Json:
    """A RadElement, RadLex, DICOM or SNOMED CT code, told apart by its form."""
    if len(code) == 6 and code.startswith(("11", "12")):
        return concept(DICOM, code)
    return concept({"RDE": RADELEMENT, "RID": RADLEX}.get(code[:3], SNOMED), code)


def quantity(value: float, unit: str = "mm", comparator: str | None = None) -> Json:
    return _present(
        {"value": value, "comparator": comparator, "unit": unit, "system": UCUM, "code": unit}
    )


def measured(code: str, value: float, unit: str = "mm", comparator: str | None = None) -> Json:
    """A component that holds a number."""
    return {"code": imaging_code(code), "valueQuantity": quantity(value, unit, comparator)}


def coded(code: str, value: str) -> Json:
    """A component that holds a code."""
    return {"code": imaging_code(code), "valueCodeableConcept": imaging_code(value)}


def reference(resource: Json) -> Json:
    return {"reference": f"{resource['resourceType']}/{resource['id']}"}


def patient(
    patient_id: str, born: When | None = "1960-06-15", sex: str | None = "male", **more: Any
) -> Json:
    name = [{"family": "Synthetic", "given": [patient_id]}]
    resource = {"resourceType": "Patient", "id": patient_id, "name": name}
    return _present(resource | {"gender": sex, "birthDate": _text(born)} | more)


def observation(patient_id: str, name: str, code: Json, when: When | None, **more: Any) -> Json:
    fields = {"status": "final", "code": code, "effectiveDateTime": _text(when)}
    return _resource("Observation", patient_id, name, fields | more)


def social_history(patient_id: str, name: str, code: Json, when: When | None, **more: Any) -> Json:
    category = [concept(f"{HL7}/observation-category", "social-history")]
    return observation(patient_id, name, code, when, **{"category": category} | more)


def smoking(
    patient_id: str, status: str = "current", when: When | None = "2020-01-01", **more: Any
) -> Json:
    """`status` is never, former, current, or a SNOMED CT code."""
    value = {"valueCodeableConcept": concept(SNOMED, SMOKING.get(status, status))}
    name = f"smoking-{_day(when)}"
    return social_history(patient_id, name, concept(LOINC, "72166-2"), when, **value | more)


def pack_years(
    patient_id: str, amount: float, when: When | None = "2020-01-01", **more: Any
) -> Json:
    value = {"valueQuantity": quantity(amount, "{pack-years}")}
    name = f"pack-years-{_day(when)}"
    return social_history(patient_id, name, concept(SNOMED, "401201003"), when, **value | more)


def condition(
    patient_id: str,
    code: str,
    onset: When | None = None,
    *,
    system: str = ICD10,
    display: str | None = None,
    clinical: str = "active",
    verification: str = "confirmed",
    **more: Any,
) -> Json:
    fields = {
        "clinicalStatus": concept(f"{HL7}/condition-clinical", clinical),
        "verificationStatus": concept(f"{HL7}/condition-ver-status", verification),
        "category": [concept(f"{HL7}/condition-category", "problem-list-item")],
        "code": concept(system, code, display),
        "onsetDateTime": _text(onset),
    }
    return _resource("Condition", patient_id, f"condition-{code}", fields | more)


def family(patient_id: str, relative: str = "MTH", code: str = "363358000", **more: Any) -> Json:
    """By default, a mother with lung cancer."""
    fields = {
        "subject": None,
        "patient": {"reference": f"Patient/{patient_id}"},
        "status": "completed",
        "relationship": concept(f"{HL7}/v3-RoleCode", relative),
        "condition": [{"code": concept(SNOMED, code)}],
    }
    return _resource("FamilyMemberHistory", patient_id, f"family-{relative}", fields | more)


def study(patient_id: str, started: When, *, screening: bool = False, **more: Any) -> Json:
    fields = {
        "status": "available",
        "started": _text(started),
        "modality": [{"system": DICOM, "code": "CT"}],
        "procedureCode": [_chest_ct(screening)],
    }
    return _resource("ImagingStudy", patient_id, f"ct-{_day(started)}", fields | more)


def report(
    patient_id: str, scan: Json, *results: Json, screening: bool = False, **more: Any
) -> Json:
    fields = {
        "status": "final",
        "category": [concept(f"{HL7}/v2-0074", "RAD")],
        "code": _chest_ct(screening),
        "effectiveDateTime": scan["started"],
        "imagingStudy": [reference(scan)],
        "result": [reference(result) for result in results] or None,
    }
    name = f"report-{_day(scan['started'])}"
    return _resource("DiagnosticReport", patient_id, name, fields | more)


def nodule(
    patient_id: str,
    scan: Json | When | None,
    size_mm: float | None = None,
    *,
    shape: str = "E",
    name: str = "nodule",
    lobe: str | None = "RUL",
    composition: str | None = "solid",
    margin: str | None = None,
    short_axis_mm: float | None = None,
    solid_part_mm: float | None = None,
    volume_mm3: float | None = None,
    suv_max: float | None = None,
    tracking: str | None = None,
    components: tuple[Json, ...] | list[Json] = (),
    **more: Any,
) -> Json:
    """One nodule at `scan`, which is an ImagingStudy or a date.

    Shape "A" is RadElement's, where `size_mm` is the mean diameter. Shape "E" is plain SNOMED CT,
    where it is the long axis. Two nodules of one scan need two `name`s.
    """
    column = "AE".index(shape)
    sizes = [
        (("RDE1302", "103339001")[column], size_mm, "mm"),
        ("103340004", short_axis_mm, "mm"),
        ("RDE1303", solid_part_mm, "mm"),
        (("RDE1705", "118565006")[column], volume_mm3, "mm3"),
        ("126401", suv_max, "g/ml{SUVbw}"),
    ]
    parts = [measured(code, value, unit) for code, value, unit in sizes if value is not None]
    fields: Json = {"category": [concept(f"{HL7}/observation-category", "imaging")]}
    if suv_max is not None:
        parts.append(coded("121401", "56851009"))
    if composition:
        parts.append(coded(("RDE1301", "364637009")[column], COMPOSITIONS[composition][column]))
    if margin:
        parts.append(coded(("RDE1305", "129737002")[column], MARGINS[margin][column]))
    if lobe and shape == "A":
        parts.append(coded("RDE1304", LOBES[lobe][0]))
    elif lobe:
        fields["bodySite"] = imaging_code(LOBES[lobe][1])
    if tracking:
        parts.append({"code": imaging_code("112039"), "valueString": tracking})
    fields["component"] = [*parts, *components] or None
    when = scan["started"] if isinstance(scan, dict) else scan
    if isinstance(scan, dict):
        fields["derivedFrom"] = [reference(scan)]
    code = imaging_code(("RDES195", "786838002")[column])
    return observation(patient_id, f"{name}-{_day(when)}", code, when, **fields | more)


def lung_rads(patient_id: str, scan: Json, category: str, *nodules: Json, **more: Any) -> Json:
    """The radiologist's category: of `nodules`, or without any, of the whole scan."""
    number = 50135 + ["0", "1", "2", "3", "4A", "4B", "4X"].index(category)
    fields = {
        "valueCodeableConcept": imaging_code(f"RID{number}"),
        "derivedFrom": [reference(resource) for resource in (scan, *nodules)],
    }
    name = f"lung-rads-{_day(scan['started'])}"
    return observation(patient_id, name, imaging_code("RID50134"), scan["started"], **fields | more)


def searchset(*resources: Json, next_url: str | None = None) -> Json:
    return _present(
        {
            "resourceType": "Bundle",
            "type": "searchset",
            "link": [{"relation": "next", "url": next_url}] if next_url else None,
            "entry": [{"resource": resource} for resource in resources] or None,
        }
    )


def lions_prey_patient(patient_id: str, today: dt.date | None = None) -> list[Json]:
    """The LIONS PREY paper's example, last scanned a week ago. References point backwards.

    The paper's model needs no sex or lobe, so those are made up.
    """
    today = today or dt.datetime.now(dt.UTC).date()
    latest = dt.datetime.combine(today - dt.timedelta(days=7), dt.time(15, 12), dt.UTC)
    earlier = latest - dt.timedelta(days=91, hours=7, minutes=12)  # 91.3 days
    resources = [
        patient(patient_id, (latest - dt.timedelta(days=56 * 365 + 60)).date()),
        smoking(patient_id, "current", earlier.date()),
        pack_years(patient_id, 42, earlier.date()),
    ]
    for started, size_mm in ((earlier, 17), (latest, 21)):
        scan = study(patient_id, started)
        found = nodule(patient_id, scan, size_mm, composition="part-solid", margin="spiculated")
        resources += [scan, found, report(patient_id, scan, found)]
    return resources


def _resource(resource_type: str, patient_id: str, name: str, fields: Json) -> Json:
    subject = {"reference": f"Patient/{patient_id}"}
    head = {"resourceType": resource_type, "id": f"{patient_id}-{name}", "subject": subject}
    return _present(head | fields)


def _chest_ct(screening: bool) -> Json:
    return concept(LOINC, "79086-5" if screening else "29252-4")


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _text(when: When | None) -> str | None:
    return when.isoformat() if isinstance(when, dt.date) else when


def _day(when: When | None) -> str:
    return (_text(when) or "undated")[:10].replace("-", "")
