"""HealthChain at its fastest: raw dicts with no FHIR validation, and its events and CORS off."""

from healthchain.fhir import prefetch_to_bundle
from healthchain.gateway import CDSHooksService, HealthChainAPI
from healthchain.models import CDSRequest, CDSResponse

from benchmarks.peers import job

hooks = CDSHooksService(use_events=False)


def _code(element: dict) -> str:
    return element["coding"][0]["code"]


@hooks.hook("patient-view", id="nodule-risk-patient-view")
def patient_view(request: CDSRequest) -> CDSResponse:
    observations = {
        _code(entry["resource"]["code"]): entry["resource"]
        for entry in prefetch_to_bundle(request.prefetch)["entry"]
        if entry["resource"]["resourceType"] == "Observation"
    }
    if job.NODULE not in observations:
        return CDSResponse(cards=[])
    parts = {_code(it["code"]): it for it in observations[job.NODULE]["component"]}
    card = job.card(
        birth_year=int(request.prefetch["patient"]["birthDate"][:4]),
        smoking_code=_code(observations[job.SMOKING_STATUS]["valueCodeableConcept"]),
        pack_years=observations[job.PACK_YEARS]["valueQuantity"]["value"],
        size_mm=parts[job.LONG_AXIS]["valueQuantity"]["value"],
    )
    return CDSResponse(cards=[card])


app = HealthChainAPI(enable_cors=False, enable_events=False)
app.register_service(hooks, path="/cds")
