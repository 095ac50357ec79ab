"""The columns in which a table shows each type of resource."""

from cds_service.audit.searches import Match

COLUMNS = {
    "RiskAssessment": (
        "date", "patient", "status", "method", "version", "probability", "low", "high", "risk",
        "id", "advice",
    ),
    "Provenance": ("recorded", "patient", "id", "sources", "targets"),
    "AuditEvent": ("date", "patient", "agent", "subtype", "action", "outcome", "id", "description"),
}  # fmt: skip


def row_of(match: Match) -> tuple[object, ...]:
    """Probabilities are in percent, as in the resource."""
    patient, it = match
    if it["resourceType"] == "Provenance":
        sources = [entity["what"] for entity in it.get("entity", ())]
        names = (
            "; ".join(each.get("reference") or each["display"] for each in references)
            for references in (sources, it["target"])
        )
        return it["recorded"], patient, it["id"], *names
    if it["resourceType"] == "AuditEvent":
        who = it["agent"][0]["who"]
        agent = who.get("reference") or who.get("identifier", {}).get("value")
        what = it["subtype"][0]["code"], it["action"], it["outcome"]
        return it["recorded"], patient, agent, *what, it["id"], it["outcomeDesc"]
    [prediction], [method] = it["prediction"], it["method"]["coding"]
    span, risk = prediction.get("probabilityRange"), prediction.get("qualitativeRisk")
    return (
        *(it["occurrenceDateTime"], patient, it["status"], method["code"], method["version"]),
        prediction.get("probabilityDecimal"),
        *(span and span[end]["value"] for end in ("low", "high")),
        *(risk and risk["coding"][0]["code"], it["id"], it["mitigation"]),
    )
