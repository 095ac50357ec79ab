"""One more synthetic patient, to be assessed: a whole chest in DICOM, and her chart in FHIR."""

import base64
import datetime as dt
import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813

from cds_service.cohort.phantoms import dicom, shapes
from mappings.fhir.searches import SEARCHES

Json = dict[str, Any]

PATIENT_ID, RECORD_NUMBER = "synthetic-phantom", "SYNTHETIC-1"
RECORD_SYSTEM = "urn:nodule-cds:synthetic-record-number"
LESION = shapes.Lesion(diameter_mm=14, wildness=0.7, centre=(-70, 10, 55))
REPORT = """SYNTHETIC. CT chest without contrast.
FINDINGS: A {size} mm solid nodule in the right upper lobe.
IMPRESSION: Solitary {size} mm solid pulmonary nodule, right upper lobe.
"""
REPORTED_MM = 15
_LOINC = "http://loinc.org"


def write_patient(folder: Path, day: dt.date) -> None:
    """She is the same whatever the cohort's seed."""
    ct, depth = shapes.scan(shapes.CHEST, shapes.chest(), LESION, 20, np.random.default_rng(0))
    slices = dicom.ct_slices(ct, RECORD_NUMBER, day)
    seg = dicom.segmentation(slices, sitk.GetArrayFromImage(shapes.outline(shapes.CHEST, depth)))
    files = {f"ct/{it.InstanceNumber:03}.dcm": it for it in slices}
    files |= {"seg.dcm": seg, "report.dcm": dicom.report(slices, seg, REPORTED_MM)}
    (folder / "ct").mkdir(parents=True)
    for name, dataset in files.items():
        dataset.save_as(folder / name, enforce_file_format=True)
    chart = _chart(slices[0].StudyInstanceUID, day)
    texts = {"chart": _bundle("collection", *chart.values()), "study": chart["studies"]}
    for name, content in (texts | {"hook": _hook_request(chart)}).items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1), encoding="utf-8")


def _chart(study_uid: str, day: dt.date) -> dict[str, Json]:
    """By prefetch key."""
    subject = {"subject": {"reference": f"Patient/{PATIENT_ID}"}}
    text = base64.b64encode(REPORT.format(size=REPORTED_MM).encode()).decode()
    return {
        "patient": {
            "resourceType": "Patient",
            "id": PATIENT_ID,
            "identifier": [{"system": RECORD_SYSTEM, "value": RECORD_NUMBER}],
            "name": [{"family": "Synthetic", "given": ["Phantom"]}],
            "gender": "female",
            "birthDate": dicom.BORN.isoformat(),
        },
        "smoking": {
            "resourceType": "Observation",
            "id": "synthetic-smoking",
            "status": "final",
            "code": _concept(_LOINC, "72166-2"),
            "effectiveDateTime": day.isoformat(),
            "valueCodeableConcept": _concept("http://snomed.info/sct", "266919005"),  # never
            **subject,
        },
        "studies": {
            "resourceType": "ImagingStudy",
            "id": "synthetic-ct",
            "identifier": [{"system": "urn:dicom:uid", "value": f"urn:oid:{study_uid}"}],
            "status": "available",
            "started": day.isoformat(),
            "description": "CT chest",
            **subject,
        },
        "reports": {
            "resourceType": "DiagnosticReport",
            "id": "synthetic-report",
            "status": "final",
            "category": [_concept("http://terminology.hl7.org/CodeSystem/v2-0074", "RAD")],
            "code": {"text": "CT chest without contrast"},
            "effectiveDateTime": day.isoformat(),
            "imagingStudy": [{"reference": "ImagingStudy/synthetic-ct"}],
            "presentedForm": [{"contentType": "text/plain", "data": text}],
            **subject,
        },
    }


def _hook_request(chart: dict[str, Json]) -> Json:
    """With the whole chart prefetched, so that it needs no FHIR server."""
    searches = {key: _bundle("searchset", *filter(None, [chart.get(key)])) for key in SEARCHES}
    return {
        "hook": "patient-view",
        "hookInstance": str(uuid.uuid4()),
        "context": {"userId": "Practitioner/synthetic-doctor", "patientId": PATIENT_ID},
        "prefetch": searches | {"patient": chart["patient"]},
    }


def _bundle(kind: str, *resources: Json) -> Json:
    entries = {"entry": [{"resource": it} for it in resources]} if resources else {}
    return {"resourceType": "Bundle", "type": kind, **entries}


def _concept(system: str, code: str) -> Json:
    return {"coding": [{"system": system, "code": code}]}
