"""An assessment as a plain-text note, for an EHR that stores no RiskAssessment."""

import base64

from mappings.fhir.risk_assessment import (
    AUTHOR,
    Issued,
    Json,
    Retired,
    advice,
    cautions,
    identifier,
    rationale,
)
from scoring import wording

NOTE_TYPE = {"system": "http://loinc.org", "code": "11506-3", "display": "Progress note"}
_CATEGORY = {
    "system": "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category",
    "code": "clinical-note",
}


def note(issued: Issued, encounter: str | None = None, *, final: bool = True) -> Json:
    """A DocumentReference. `issued.at` must be a time, not a day."""
    time = issued.at.isoformat()
    attachment = {
        "contentType": "text/plain;charset=utf-8",
        "data": base64.b64encode(note_text(issued).encode()).decode(),
        "title": note_title(issued.id),
        "creation": time,
    }
    visit = {"encounter": [{"reference": f"Encounter/{encounter}"}]} if encounter else {}
    return {
        "resourceType": "DocumentReference",
        "identifier": [identifier(issued.id, "note")],
        "status": "current",
        "docStatus": "final" if final else "preliminary",
        "type": {"coding": [NOTE_TYPE]},
        "category": [{"coding": [_CATEGORY]}],
        "subject": {"reference": f"Patient/{issued.patient}"},
        "date": time,
        "author": [{"type": "Device", "display": AUTHOR}],
        "description": note_title(issued.id),
        "content": [{"attachment": attachment}],
        "context": {"period": {"start": time, "end": time}, **visit},
    }


def note_title(assessment_id: str) -> str:
    """It holds the id, so that the note can be found on a server that drops identifiers."""
    return f"Lung nodule risk assessment {assessment_id}"


def note_text(issued: Issued) -> str:
    nodule = issued.nodule
    scan = f"scanned on {nodule.scanned}" if nodule.scanned else "scan undated"
    reasons = dict.fromkeys(score.reason for score in nodule.scores.values() if score.reason)
    risks = [rationale(nodule, model) for model in nodule.shown]
    paragraphs = [
        [note_title(issued.id), f"{wording.nodule_name(nodule)}, {scan}."],
        risks or [f"No model gives a probability: {'; '.join(reasons)}."],
        [advice(nodule), *cautions(issued)],
        [
            f"Computed by {AUTHOR} on {issued.at:%Y-%m-%d}, and not reviewed by a clinician.",
            "It replaces any earlier assessment of this nodule.",
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"


def retire_note(resource: Json, why: Retired) -> Json:
    return resource | {"status": "entered-in-error" if why == "withdrawn" else "superseded"}
