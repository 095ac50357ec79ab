"""The floor: FastAPI reads the body and returns a constant."""

from fastapi import FastAPI, Request, Response

app = FastAPI()


@app.post("/cds-services/nodule-risk-patient-view")
async def patient_view(request: Request) -> Response:
    await request.body()
    return Response(b'{"cards":[]}', media_type="application/json")
