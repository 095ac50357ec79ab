"""Who made an assessment's RiskAssessments, and from which records."""

from collections.abc import Sequence

from mappings.fhir.risk_assessment import AUTHOR, Issued, Json, basis

_HL7 = "http://terminology.hl7.org/CodeSystem"


def provenance(issued: Issued, targets: Sequence[str]) -> Json:
    """`targets` are references to the RiskAssessments. `issued.at` must be a time, not a day."""
    author = {"system": f"{_HL7}/provenance-participant-type", "code": "author"}
    resource = {
        "resourceType": "Provenance",
        "id": issued.id,
        "target": [{"reference": target} for target in targets],
        "recorded": issued.at.isoformat(),
        "activity": {"coding": [{"system": f"{_HL7}/v3-DataOperation", "code": "CREATE"}]},
        "agent": [{"type": {"coding": [author]}, "who": {"type": "Device", "display": AUTHOR}}],
    }
    if sources := basis(issued.nodule, versioned=True):
        resource["entity"] = [{"role": "source", "what": source} for source in sources]
    return resource
