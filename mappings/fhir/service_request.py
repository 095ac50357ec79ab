"""A recommended step as a draft ServiceRequest."""

import datetime as dt
from typing import Any

from mappings.fhir.risk_assessment import identifier
from mappings.terminology import STANDARD, Code
from scoring import wording
from scoring.follow_up import Status

Json = dict[str, Any]

_NODULE_OF_LUNG = next(
    it for it in STANDARD.codes("conditions", "nodule") if it.code == "786838002"
)


def service_request(
    action: str,
    code: Code,
    status: Status,
    window: tuple[dt.date, dt.date],
    *,
    patient: str,
    assessment_id: str,
    requester: str,
    encounter: str | None,
    now: dt.datetime,
) -> Json:
    nodule = status.nodule
    resource: Json = {
        "resourceType": "ServiceRequest",
        "status": "draft",
        "intent": "proposal",
        "priority": "routine",
        "code": _concept(code, code.display or wording.step(action)),
        "subject": {"reference": f"Patient/{patient}"},
        "occurrencePeriod": {"start": window[0].isoformat(), "end": window[1].isoformat()},
        "authoredOn": now.isoformat(timespec="seconds"),
        "requester": {"reference": requester},
        "reasonCode": [_concept(_NODULE_OF_LUNG, "Lung nodule")],
        "note": [
            {"text": f"{wording.nodule_name(nodule)}. {status.why or nodule.recommendation.rule}."}
        ],
    }
    if encounter:
        resource["encounter"] = {"reference": f"Encounter/{encounter}"}
    if nodule.headline:
        # By identifier: the EHR has not yet given the RiskAssessment an id, and may never.
        support = {
            "type": "RiskAssessment",
            "identifier": identifier(assessment_id, nodule.headline),
        }
        resource["supportingInfo"] = [support]
    return resource


def _concept(code: Code, text: str) -> Json:
    # Our tables shorten displays, and a server may refuse one that is not the code system's own.
    return {"coding": [{"system": code.system, "code": code.code}], "text": text}
