"""What `measure` found in one mask, as one Observation derived from an ImagingStudy.

The codes are our own. A standard code for a size would pass for the radiologist's.
"""

import datetime as dt
from typing import Any

from mappings.fhir.exams import Exams
from mappings.fhir.index import Index
from mappings.fhir.resources import Answer, Observation
from mappings.fhir.sites import lobes_of
from mappings.terminology import STANDARD, Code, Concept
from scoring.chart import Measured
from scoring.vocabulary import MEASURED

Json = dict[str, Any]

ROLE = "measured"
[CODE] = STANDARD.codes("imaging_observations", ROLE)
FEATURE_SYSTEM = "urn:nodule-cds:radiomic-feature"
IDENTIFIER_SYSTEM = "urn:nodule-cds:mask"
_TRACKING_UID = STANDARD.codes("nodule_questions", "tracking-uid")[0]
_IMAGING = Code("http://terminology.hl7.org/CodeSystem/observation-category", "imaging", "Imaging")
_UCUM = {"mm": "mm", "mm³": "mm3", "L": "L"}  # UCUM has no cube root


def measurement_observation(
    measured: Measured, *, patient: str, study: str, scanned: dt.datetime | dt.date, mask: str
) -> Json:
    """`patient` and `study` are ids, and `mask` names the mask for good: it is the identifier."""
    said = {"extraction": measured.extraction, "centre": measured.centre}
    components = [
        *(_ours(name, valueQuantity=_quantity(name, it)) for name, it in measured.values.items()),
        *(_ours(name, valueString=it) for name, it in said.items() if it),
        *([] if measured.contrast is None else [_ours("contrast", valueBoolean=measured.contrast)]),
        *({"code": _concept(_TRACKING_UID), "valueString": it} for it in measured.tracking),
        *(
            {"code": _concept(Code(FEATURE_SYSTEM, name)), "valueQuantity": {"value": it}}
            for name, it in measured.features.items()
        ),
    ]
    resource = {
        "resourceType": "Observation",
        "identifier": [{"system": IDENTIFIER_SYSTEM, "value": mask}],
        "status": "final",
        "category": [_concept(_IMAGING)],
        "code": _concept(CODE),
        "subject": {"reference": f"Patient/{patient}"},
        "effectiveDateTime": scanned.isoformat(),
        "derivedFrom": [{"reference": f"ImagingStudy/{study}"}],
        "component": components,
    }
    sites = STANDARD.codes("nodule_answers", f"lobe={'|'.join(measured.lobes)}")
    snomed = [it for it in sites if "snomed" in it.system]
    return resource | {"bodySite": _concept(snomed[0])} if snomed else resource


def _concept(code: Code) -> Json:
    return {"coding": [{name: it for name, it in code._asdict().items() if it}]}


def _ours(name: str, **value: object) -> Json:
    label = MEASURED[name].label if name in MEASURED else ""
    return {"code": _concept(Code(CODE.system, name, label)), **value}


def _quantity(name: str, value: float) -> Json:
    unit = MEASURED[name].unit
    coded = {"system": "http://unitsofmeasure.org", "code": _UCUM[unit]} if unit in _UCUM else {}
    return {"value": value, "unit": unit, **coded}


def read_measurements(index: Index, exams: Exams) -> tuple[Measured, ...]:
    """One that is damaged is refused whole, since a model would score what is left of it."""
    found = []
    for observation in index.all(Observation):
        role = index.terminology.meaning("imaging_observations", observation.code)
        if role == (ROLE,) and not index.is_future(observation.when):
            try:
                found.append(_read(index, exams, observation))
            except ValueError as error:
                index.refuse(observation, str(error))
    return tuple(found)


def _read(index: Index, exams: Exams, observation: Observation) -> Measured:
    ours: dict[str, Answer] = {}
    features: dict[str, float] = {}
    tracking = []
    for part in observation.component:
        for coding in part.code.coding:
            if coding.system == FEATURE_SYSTEM:
                features[coding.code] = _number(coding.code, part)
            elif coding.system == CODE.system:
                ours[coding.code] = part
            elif (coding.system, coding.code) == _TRACKING_UID[:2] and part.value_string:
                tracking.append(part.value_string.removeprefix("urn:oid:"))
    if not ours:
        raise ValueError("it holds no measurement that can be read")
    sites: list[Concept] = observation.body_site.concepts if observation.body_site else []
    exam = exams.of(observation)
    return Measured(
        values={name: _value(name, part) for name, part in ours.items() if name in MEASURED},
        features=features,
        extraction=ours.get("extraction", Answer()).value_string or None,
        contrast=ours.get("contrast", Answer()).value_boolean,
        centre=ours.get("centre", Answer()).value_string or None,
        lobes=lobes_of(index.terminology, sites) or (),
        tracking=tuple(tracking),
        source=observation.source(exam.when),
        exam=exam.id,
    )


def _number(name: str, part: Answer) -> float:
    quantity = part.value_quantity
    if quantity is None or quantity.value is None or quantity.comparator:
        raise ValueError(f"{name}: must be a number")
    return quantity.value


def _value(name: str, part: Answer) -> float:
    spec, value = MEASURED[name], _number(name, part)
    units = {part.value_quantity.unit, part.value_quantity.code} if part.value_quantity else set()
    if not units & {spec.unit, _UCUM.get(spec.unit)}:
        raise ValueError(f"{name}: must be in {spec.unit}")
    if not spec.limits[0] <= value <= spec.limits[1]:
        raise ValueError(f"{name}: {value:g} {spec.unit} is implausible")
    return value
