"""Requests and charts that others wrote."""

import json

import pytest

from tests import charts
from tests.cds_service.hooks.clinic import VIEW
from tests.cds_service.hooks.records import draft
from tests.rigs.mock_ehr import BASE

pytestmark = [pytest.mark.anyio, pytest.mark.data]


async def test_the_published_requests(clinic_with, shared_data):
    clinic = await clinic_with([charts.patient("1288992")])
    clinic.ehr.tokens = None
    files = (shared_data / "fhir/cds-hooks").glob("*.json")
    answers = {}
    for file in files:
        body = json.loads(file.read_bytes())
        if "feedback" in body:
            answers[file.stem] = await clinic.post(f"{VIEW}/feedback", body)
        elif "context" in body:
            hook = file.stem.removeprefix("library-").removesuffix("-context")
            whole = {"hook": hook, "hookInstance": "1"} | body | {"fhirServer": BASE}
            answers[file.stem] = await clinic.send(whole)
    assert len(answers) == 14
    for name, response in answers.items():
        # One example has no patientId, and Utah's give it as a reference.
        if name.startswith(("utah", "spec-request-extension")):
            assert (response.status_code, "patientId" in response.text) == (400, True), name
        else:
            assert response.status_code == 200, name
            assert response.json() == ({} if "feedback" in name else {"cards": []}), name


async def test_synthea_charts_raise_no_card(clinic_with, shared_data):
    clinic = await clinic_with()
    files = sorted((shared_data / "fhir/synthea").glob("*.json"))
    assert files
    for file in files:
        text = file.read_text(encoding="utf-8")
        first = next(
            it["resource"]
            for it in json.loads(text)["entry"]
            if it["resource"]["resourceType"] == "Patient"
        )
        clinic.patient = first["id"]
        bundle = json.loads(text.replace(f"urn:uuid:{clinic.patient}", f"Patient/{clinic.patient}"))
        clinic.ehr.resources.clear()
        clinic.ehr.add(*(it["resource"] for it in bundle["entry"]))
        assert clinic.request()["prefetch"]["conditions"]["entry"], file.name
        order = draft("pet") | {"subject": charts.reference(first)}
        assert await clinic.view() is None, file.name
        for hook in ("order-select", "order-sign"):
            assert await clinic.order(order, hook=hook) is None, file.name
