"""An ImagingStudy, whether DICOM objects belong to it, and the Observations derived from it."""

import datetime as dt
from typing import TYPE_CHECKING, Any, NamedTuple

from mappings.fhir.measurements import measurement_observation
from mappings.fhir.sites import SIDES
from mappings.imaging.errors import ImageError
from mappings.imaging.measurement import Measurement
from mappings.terminology import STANDARD
from scoring.chart import Measured
from scoring.vocabulary import LOBES

if TYPE_CHECKING:
    from pydicom import Dataset

    from mappings.imaging.annotations import Annotation

Json = dict[str, Any]

GROUP_SYSTEM = "urn:nodule-cds:measurement-group"
_NODULE = next(
    it for it in STANDARD.codes("imaging_observations", "nodule") if "snomed" in it.system
)
_TRACKING_UID = STANDARD.codes("nodule_questions", "tracking-uid")[0]


class Study(NamedTuple):
    """`patient` is the id of its subject, and `uid` its Study Instance UID."""

    id: str
    patient: str
    uid: str
    started: dt.datetime | dt.date


class Person(NamedTuple):
    """Whom DICOM objects must name. `born` is a full date as DICOM spells it, or empty."""

    ids: frozenset[str]
    issuer: str | None
    born: str


def read_study(resource: Json, base: str = "") -> Study:
    """`base` is the URL of the server that holds it."""
    try:
        kind, _, patient = resource["subject"]["reference"].removeprefix(f"{base}/").partition("/")
        [uid] = {
            it["value"].removeprefix("urn:oid:")
            for it in resource["identifier"]
            if it.get("system") == "urn:dicom:uid"
        }
        when = resource["started"]
        started = (dt.datetime if "T" in when else dt.date).fromisoformat(when)
        study = Study(resource["id"], patient.partition("/")[0], uid, started)
        if (resource["resourceType"], kind) != ("ImagingStudy", "Patient"):
            raise ValueError
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ImageError(
            "the ImagingStudy must have an id, a Patient as its subject, the day when it started, "
            "and one identifier of the system urn:dicom:uid"
        ) from None
    if resource.get("status") in ("cancelled", "entered-in-error"):
        raise ImageError(f"the ImagingStudy is {resource['status']}")
    return study


def read_person(patient: Json, system: str, issuer: str | None) -> Person:
    identifiers = (it for it in patient.get("identifier", ()) if it.get("system") == system)
    ids = frozenset(it["value"] for it in identifiers if it.get("value"))
    if not ids:
        raise ImageError("the Patient has no identifier of the system `dicomweb.patient_id_system`")
    born = patient.get("birthDate", "").replace("-", "")
    return Person(ids, issuer, born if len(born) == 8 else "")


def check_belongs(header: "Dataset", study: Study, person: Person) -> None:
    """Names are not compared: they change, and are spelt in many ways."""
    born, issuer = header.get("PatientBirthDate"), header.get("IssuerOfPatientID")
    differences = {
        "Patient ID": header.get("PatientID") not in person.ids,
        "Issuer of Patient ID": person.issuer and issuer != person.issuer,
        "birth date": person.born and born and born != person.born,
        "Study Instance UID": header.get("StudyInstanceUID") != study.uid,
    }
    for what, differs in differences.items():
        if differs:
            raise ImageError(f"the archive's study is not this patient's: its {what} differs")


def measured_observation(
    measurement: Measurement,
    study: Study,
    mask: str,
    *,
    centre: str | None,
    contrast: bool | None,
    lobes: tuple[str, ...] = LOBES,
    tracking: str | None = None,
) -> Json:
    """`lobes` are those that the mask is coded in. `contrast` overrules the headers."""
    if measurement.study not in (None, study.uid):
        raise ImageError("the CT is of another study than the ImagingStudy")
    lobes = tuple(it for it in lobes if it in SIDES.get(measurement.side or "", LOBES))
    if not lobes:
        raise ImageError("the mask's coded site contradicts itself, or the side that it lies on")
    measured = Measured(
        values=measurement.sizes | measurement.place,
        features=measurement.features,
        extraction=measurement.extraction,
        contrast=measurement.contrast if contrast is None else contrast,
        centre=centre,
        lobes=() if lobes == LOBES else lobes,
        tracking=(tracking,) if tracking else (),
    )
    return measurement_observation(
        measured, patient=study.patient, study=study.id, scanned=study.started, mask=mask
    )


def name_in(study: Study, annotation: "Annotation", tracking: str | None) -> str:
    """A tracked nodule keeps its name when it is drawn again, so the new replaces the old."""
    return f"{study.uid}/{tracking}" if tracking else annotation.name


def reported_observation(group: "Annotation", study: Study) -> Json:
    """A TID 1500 group as a coded nodule. Software's unverified report is only preliminary."""
    code = {"coding": [{"system": _TRACKING_UID.system, "code": _TRACKING_UID.code}]}
    tracked = [{"code": code, "valueString": group.tracking}] if group.tracking else []
    resource = {
        "resourceType": "Observation",
        "identifier": [{"system": GROUP_SYSTEM, "value": name_in(study, group, group.tracking)}],
        "status": "final" if group.is_verified else "preliminary",
        "code": {"coding": [_NODULE._asdict()]},
        "subject": {"reference": f"Patient/{study.patient}"},
        "effectiveDateTime": study.started.isoformat(),
        "derivedFrom": [{"reference": f"ImagingStudy/{study.id}"}],
        "component": [*group.components, *tracked],
    }
    return {key: value for key, value in resource.items() if value}
