"""A nodule's scores as FHIR R4 RiskAssessments, in percent."""

import datetime as dt
import re
from typing import Any, Literal

from msgspec import Struct

from scoring import wording
from scoring.assessment import Assessment, NoduleAssessment, Score
from scoring.guidelines import GUIDELINES
from scoring.guidelines.fleischner import HIGH_RISK, LOW_RISK
from scoring.identity import digest
from scoring.models import about
from scoring.policy import Policy
from scoring.vocabulary import SPECS

Json = dict[str, Any]
Band = Literal["low", "moderate", "high"]
# Why an assessment no longer stands: a later scan, other facts for the same scan, or no nodule.
Retired = Literal["rescanned", "revised", "withdrawn"]

IDENTIFIER_SYSTEM = "urn:nodule-cds:risk-assessment"
METHOD_SYSTEM = "urn:nodule-cds:model"
RISK_SYSTEM = "http://terminology.hl7.org/CodeSystem/risk-probability"
# With a hyphen and a model's id, this many hex digits fit the 64 characters of a FHIR id.
ID_LENGTH = 24
AUTHOR = "Nodule CDS"

_LUNG_CANCER = {"system": "http://snomed.info/sct", "code": "363358000"}
_LITERAL = re.compile(r"[A-Z][A-Za-z]+/[A-Za-z0-9.-]{1,64}(/_history/[A-Za-z0-9.-]{1,64})?")
# R4 has no "superseded" for this resource. These are the two statuses that readers skip.
_RETIRED: dict[Retired, tuple[str, str]] = {
    "rescanned": ("cancelled", "Superseded by the assessment of a later scan."),
    "revised": ("entered-in-error", "Superseded by a revised assessment of the same scan."),
    "withdrawn": ("entered-in-error", "Withdrawn: the record no longer holds this nodule."),
}


class Issued(Struct, frozen=True):
    """One nodule's assessment under its id. Without `complete`, part of the chart was unread."""

    id: str
    patient: str
    nodule: NoduleAssessment
    at: dt.datetime | dt.date
    complete: bool = True
    retired: Retired | None = None


def risk_assessments(assessment: Assessment, policy: Policy) -> list[Json]:
    """One for each nodule and model that gives a number, for an assessment in no ledger."""
    resources = []
    for nodule in assessment.nodules:
        name = digest("", assessment.patient, nodule, policy)[:ID_LENGTH]
        issued = Issued(name, assessment.patient, nodule, assessment.as_of, assessment.complete)
        resources += [risk_assessment(issued, model) for model in scored_models(nodule)]
    return resources


def scored_models(nodule: NoduleAssessment) -> list[str]:
    """The models that give a probability or a range: the headline, those beside it, the rest."""
    ordered = dict.fromkeys((*nodule.shown, *nodule.scores))
    return [model for model in ordered if nodule.scores[model].high is not None]


def identifier(assessment_id: str, model: str) -> Json:
    """Its value is also the resource's id on our own FHIR API."""
    return {"system": IDENTIFIER_SYSTEM, "value": f"{assessment_id}-{model}"}


def risk_assessment(issued: Issued, model: str) -> Json:
    nodule, score = issued.nodule, issued.nodule.scores[model]
    name = identifier(issued.id, model)
    method = {"system": METHOD_SYSTEM, "version": score.version, "code": model}
    display = about(model, score).name
    resource = {
        "resourceType": "RiskAssessment",
        "id": name["value"],
        "identifier": [name],
        "status": "preliminary" if nodule.from_text or not issued.complete else "final",
        "method": {"coding": [method | {"display": display}], "text": display},
        "code": {"text": f"Malignancy risk: {wording.nodule_name(nodule)}"},
        "subject": {"reference": f"Patient/{issued.patient}"},
        "occurrenceDateTime": issued.at.isoformat(),
        "performer": {"type": "Device", "display": AUTHOR},
        "prediction": [_prediction(nodule, model)],
        "mitigation": advice(nodule),
        "note": [{"text": text} for text in (_role(nodule, model), *cautions(issued))],
    }
    if references := basis(nodule):
        resource["basis"] = references
    return retire(resource, issued.retired) if issued.retired else resource


def retire(resource: Json, why: Retired) -> Json:
    """The resource, marked so that nobody acts on it. Marking it twice changes nothing."""
    status, text = _RETIRED[why]
    note = {"text": f"{text} Do not act on it."}
    others = [it for it in resource.get("note") or () if it != note]
    return resource | {"status": status, "note": [note, *others]}


def basis(nodule: NoduleAssessment, *, versioned: bool = False) -> list[Json]:
    """The records behind the facts. A source that is no FHIR resource is only named."""
    facts = (*nodule.facts.values(), *nodule.patient_facts.values())
    names = {
        f"{it.reference}/_history/{it.version}" if versioned and it.version else it.reference
        for fact in facts
        for it in fact.sources
    }
    return [{"reference" if _LITERAL.fullmatch(it) else "display": it} for it in sorted(names)]


def without_links(resource: Json) -> Json:
    """With its sources only named, for a server that refuses a reference it cannot resolve."""

    def named(source: Json) -> Json:
        return {"display": source.get("reference") or source["display"]}

    if "basis" in resource:
        return resource | {"basis": [named(it) for it in resource["basis"]]}
    if "entity" in resource:
        return resource | {
            "entity": [it | {"what": named(it["what"])} for it in resource["entity"]]
        }
    return resource


def in_percent(probability: float) -> float:
    """To three figures, and never 100, which no model can mean."""
    return min(float(f"{probability * 100:.3g}"), 99.9)


def band(score: Score) -> Band | None:
    """The ACCP's band, unless a range spans two."""
    if score.low is None or score.high is None:
        return None
    lowest = _band(score.low)
    return lowest if lowest == _band(score.high) else None


def advice(nodule: NoduleAssessment) -> str:
    it = nodule.recommendation
    guideline = GUIDELINES[it.guideline].name if it.guideline in GUIDELINES else it.guideline
    category = f", category {it.category}" if it.category else ""
    due = f", due by {it.due}" if it.due else ""
    step = f"{guideline}{category}: {wording.steps(it.actions, it.months)}{due}"
    return " ".join(_sentence(text) for text in (step, it.rule, *it.notes) if text)


def cautions(issued: Issued) -> list[str]:
    """What a reader should know of the facts behind every score."""
    nodule, found = issued.nodule, []
    if not issued.complete:
        found.append("Part of the record could not be read.")
    if nodule.from_text:
        found.append("The nodule was read from report text, and nobody has confirmed it.")
    if nodule.question:
        found.append(nodule.question.text)
    return found


def _band(probability: float) -> Band:
    return "low" if probability < LOW_RISK else "high" if probability > HIGH_RISK else "moderate"


def _prediction(nodule: NoduleAssessment, model: str) -> Json:
    score = nodule.scores[model]
    prediction: Json = {"outcome": {"coding": [_LUNG_CANCER], "text": "The nodule is malignant"}}
    if score.probability is not None:
        prediction["probabilityDecimal"] = in_percent(score.probability)
    elif score.low is not None and score.high is not None:
        prediction["probabilityRange"] = {"low": _share(score.low), "high": _share(score.high)}
    if code := band(score):
        prediction["qualitativeRisk"] = {"coding": [{"system": RISK_SYSTEM, "code": code}]}
    if nodule.scanned:  # With no period, FHIR takes a prediction to be for life.
        day = nodule.scanned.isoformat()
        prediction["whenPeriod"] = {"start": day, "end": day}
    return prediction | {"rationale": rationale(nodule, model)}


def rationale(nodule: NoduleAssessment, model: str) -> str:
    """The number in words, since some readers take `probabilityDecimal` for a fraction."""
    score, facts = nodule.scores[model], nodule.patient_facts | nodule.facts
    inputs = dict.fromkeys(name for term in score.contributions for name in term.inputs)
    assumed = [
        f"{_label(name)} ({wording.fact_value(name, facts[name])})"
        for name in inputs
        if name in facts and facts[name].state == "assumed"
    ]
    sentences = [
        f"{about(model, score).name}: {wording.risk(score)} that the nodule is malignant",
        score.unknown and f"Unknown: {', '.join(map(_label, score.unknown))}",
        assumed and f"Assumed: {', '.join(assumed)}",
        score.reason,
        *score.caveats,
        score.about and f"Derived on: {score.about.population}",
    ]
    return " ".join(_sentence(text) for text in sentences if isinstance(text, str))


def _label(fact: str) -> str:
    return SPECS[fact].label


def _share(probability: float) -> Json:
    unit = {"unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}
    return {"value": in_percent(probability), **unit}


def _role(nodule: NoduleAssessment, model: str) -> str:
    if model == nodule.headline:
        return "This is the headline model for the nodule."
    if model in nodule.shown:
        return "This model is shown beside the headline."
    return "This model is for comparison, and is not shown on cards."


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."
