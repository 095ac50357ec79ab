"""FastAPI with fhir.resources: the usual way, which validates every resource."""

from fastapi import FastAPI
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.observation import Observation
from fhir.resources.R4B.patient import Patient
from pydantic import BaseModel

from benchmarks.peers import job

app = FastAPI()


class HookRequest(BaseModel):
    hook: str
    context: dict[str, str]
    prefetch: dict[str, dict]


@app.post("/cds-services/nodule-risk-patient-view")
async def patient_view(request: HookRequest) -> dict:
    patient = Patient.model_validate(request.prefetch.pop("patient"))
    observations = {
        entry.resource.code.coding[0].code: entry.resource
        for bundle in request.prefetch.values()
        for entry in Bundle.model_validate(bundle).entry or []
        if isinstance(entry.resource, Observation)
    }
    parts = {it.code.coding[0].code: it for it in observations[job.NODULE].component}
    card = job.card(
        birth_year=patient.birthDate.year,
        smoking_code=observations[job.SMOKING_STATUS].valueCodeableConcept.coding[0].code,
        pack_years=float(observations[job.PACK_YEARS].valueQuantity.value),
        size_mm=float(parts[job.LONG_AXIS].valueQuantity.value),
    )
    return {"cards": [card]}
