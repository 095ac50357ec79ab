"""CDS Hooks over HTTP: prefetch, statuses, limits, CORS, and what must not leak."""

import json
import logging
import re

import pytest

from cds_service.app import create_app
from cds_service.config import dev_settings
from cds_service.ledger import LedgerUnavailableError
from tests import charts
from tests.cds_service.hooks.clinic import (
    OPENAPI,
    PATIENT,
    VIEW,
    check_nothing_empty,
    check_response,
)
from tests.cds_service.hooks.records import MEDIUM, SPECK, draft, smoker
from tests.rigs.mock_ehr import BASE, TOKEN

pytestmark = pytest.mark.anyio

FAILED = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
ORIGIN = "https://client.example.invalid"


def refused(response, status):
    """The diagnostics of an OperationOutcome that leaks nothing."""
    assert response.status_code == status, response.text
    assert response.json()["resourceType"] == "OperationOutcome"
    assert TOKEN not in response.text
    assert PATIENT not in response.text
    return response.json()["issue"][0]["diagnostics"]


def without_server(request):
    return {name: value for name, value in request.items() if not name.startswith("fhir")}


async def test_discovery(clinic_with):
    clinic = await clinic_with()
    body = (await clinic.http.get("/cds-services", headers=clinic.signed("/cds-services"))).json()
    check_nothing_empty(body)
    hooks = ["patient-view", "order-select", "order-sign"]
    assert [(it["id"], it["hook"]) for it in body["services"]] == [
        (f"nodule-risk-{it}", it) for it in hooks
    ]
    assert set(re.findall("{{(.*?)}}", json.dumps(clinic.templates))) == {"context.patientId"}


async def test_full_prefetch_needs_no_request(clinic_with):
    clinic = await clinic_with(MEDIUM)
    assert "Mayo 24.2%" in (await clinic.view())["summary"]
    assert clinic.ehr.requests == []


async def test_an_unrelated_order_needs_no_request(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request("order-sign", [draft("blood count")]) | {"prefetch": {}}
    assert await clinic.card_for(request) is None
    assert clinic.ehr.requests == []


async def test_absent_prefetch_is_fetched_with_the_token(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request()
    del request["prefetch"]
    assert "Mayo 24.2%" in (await clinic.card_for(request))["summary"]
    assert {it.headers["authorization"] for it in clinic.ehr.requests} == {f"Bearer {TOKEN}"}


async def test_null_prefetch_is_known_to_be_empty(clinic_with):
    clinic = await clinic_with(MEDIUM)
    assert (
        await clinic.card_for(clinic.request() | {"prefetch": dict.fromkeys(clinic.templates)})
        is None
    )
    assert clinic.ehr.requests == []


@pytest.mark.parametrize(
    "value",
    [FAILED, charts.searchset(next_url=f"{BASE}/Observation?page=2")],
    ids=["failed", "partial"],
)
async def test_unread_findings_are_never_an_empty_answer(clinic_with, value):
    clinic = await clinic_with(smoker())
    request = without_server(clinic.request())
    request["prefetch"]["nodules"] = value
    assert "could not be read" in refused(await clinic.send(request), 412)


async def test_failed_prefetch_of_an_input_gives_a_range_and_says_so(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = without_server(clinic.request())
    request["prefetch"]["smoking"] = FAILED
    card = await clinic.card_for(request)
    assert "Mayo 12.6% to 24.2%" in card["summary"]
    assert "Could not be read completely: smoking history" in card["detail"]


async def test_partial_prefetch_is_paged(clinic_with):
    clinic = await clinic_with(
        [charts.condition(PATIENT, "I10"), *MEDIUM, charts.condition(PATIENT, "C78.00", "2026")]
    )
    clinic.ehr.page_size = 1
    assert await clinic.view() is None  # the metastases are on the second page
    assert clinic.ehr.count("Condition.*_offset") == 1


async def test_a_server_that_never_answers_is_a_412(clinic_with):
    clinic = await clinic_with(MEDIUM, deadline_ms=1000)
    clinic.ehr.stall("GET")
    # On a loaded machine the ledger may miss the deadline too. Either way it is no empty answer.
    assert (await clinic.send(clinic.request() | {"prefetch": {}})).status_code in (412, 503)


async def test_no_order_is_called_too_much_on_an_incomplete_read(clinic_with):
    clinic = await clinic_with(SPECK)
    request = without_server(clinic.request("order-sign", [draft("pet")]))
    request["prefetch"]["reports"] = FAILED
    assert await clinic.card_for(request) is None


@pytest.mark.parametrize(
    ("hook", "change", "named"),
    [
        ("patient-view", lambda it: it.pop("hookInstance"), "hookInstance"),
        ("patient-view", lambda it: it.pop("fhirServer"), "fhirServer"),
        ("patient-view", lambda it: it.update(hook="order-sign"), "hook"),
        ("patient-view", lambda it: it.update(prefetch=[]), "prefetch"),
        (
            "patient-view",
            lambda it: it["context"].update(patientId=f"Patient/{PATIENT}"),
            "bare id",
        ),
        ("patient-view", lambda it: it["context"].update(patientId=".."), "patientId"),
        ("patient-view", lambda it: it["context"].update(patientId="another"), "another patient"),
        ("patient-view", lambda it: it["context"].update(userId="gp"), "userId"),
        (
            "patient-view",
            lambda it: it["fhirAuthorization"].update(access_token=f"{TOKEN}\n"),
            "access_token",
        ),
        ("order-sign", lambda it: it["context"].pop("draftOrders"), "draftOrders"),
        ("order-sign", lambda it: it["context"].update(draftOrders=[]), "draftOrders"),
        ("order-select", lambda it: it["context"].pop("selections"), "selections"),
    ],
)
async def test_a_malformed_call_is_a_400_that_names_the_field(clinic_with, hook, change, named):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request(hook, [draft("pet")])
    change(request)
    assert named in refused(await clinic.post(f"/cds-services/nodule-risk-{hook}", request), 400)


async def test_another_patients_draft_is_a_400(clinic_with):
    clinic = await clinic_with(SPECK)
    foreign = draft("pet") | {"subject": {"reference": "Patient/another"}}
    assert "another patient" in refused(
        await clinic.send(clinic.request("order-sign", [foreign])), 400
    )


async def test_unknown_fields_and_an_empty_encounter_are_let_pass(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request() | {"extension": {"com.example.a": 1}, "novel": None}
    request["context"]["encounterId"] = ""
    assert await clinic.card_for(request)


async def test_bodies_that_are_not_a_request(clinic_with):
    clinic = await clinic_with()
    deep = b'{"prefetch":{"patient":' + b"[" * 200_000 + b"]" * 200_000 + b"}}"
    for body in (b"", b"{", b"[]", b"null", b'{"hook":"\xff"}', deep):
        assert refused(await clinic.post(VIEW, body), 400)
        assert refused(await clinic.post(f"{VIEW}/feedback", body), 400)


async def test_no_depth_of_nesting_is_a_fault_of_ours(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request()
    request["prefetch"]["patient"]["extension"] = "HERE"
    for depth in (100, 500, 900, 930, 960, 990, 5000):
        body = json.dumps(request).replace(
            '"HERE"', '[{"extension":' * (depth // 2) + "[]" + "}]" * (depth // 2)
        )
        assert (await clinic.post(VIEW, body.encode())).status_code in (200, 400)


async def test_too_large_a_body_is_a_413_with_or_without_a_length(clinic_with):
    clinic = await clinic_with()

    async def megabytes(count):
        for _ in range(count):
            yield b" " * 2**20

    assert refused(await clinic.post(VIEW, b" " * (32 * 2**20 + 1)), 413)
    assert refused(
        await clinic.http.post(VIEW, content=megabytes(33), headers=clinic.signed(VIEW)), 413
    )
    assert refused(await clinic.http.post("/api/score", content=megabytes(1)), 413)
    many = clinic.request("order-sign", [draft("pet") | {"id": f"d{it}"} for it in range(501)])
    assert refused(await clinic.send(many), 413)


async def test_every_endpoint_needs_a_fresh_jwt_for_itself(clinic_with):
    clinic = await clinic_with(MEDIUM)
    assert refused(await clinic.http.get("/cds-services"), 401)
    used = clinic.signed(VIEW)
    assert (await clinic.http.post(VIEW, json=clinic.request(), headers=used)).status_code == 200
    for path in (VIEW, f"{VIEW}/feedback"):
        for headers in ({}, used, clinic.signed("/cds-services"), clinic.signed(path, exp=1)):
            response = await clinic.http.post(path, json=clinic.request(), headers=headers)
            assert refused(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"


async def test_a_foreign_server_is_a_403_and_is_not_contacted(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request() | {
        "fhirServer": "https://other.example.invalid/fhir",
        "prefetch": {},
    }
    assert "fhirServer" in refused(await clinic.send(request), 403)
    assert clinic.ehr.requests == []


async def test_unknown_services_and_methods(clinic_with):
    clinic = await clinic_with()
    for path in ("/cds-services/other", "/cds-services/other/feedback", f"{VIEW}/"):
        assert refused(await clinic.post(path, {}), 404)
    assert refused(await clinic.http.get(VIEW), 405)


async def test_a_fault_of_ours_is_a_500_whose_log_holds_no_data(clinic_with, monkeypatch, caplog):
    def fail(chart, *_):
        raise KeyError(chart.patient)

    monkeypatch.setattr("cds_service.assessing.assess", fail)
    clinic = await clinic_with(MEDIUM)
    assert refused(await clinic.send(clinic.request()), 500)
    assert "KeyError" in caplog.text
    assert PATIENT not in caplog.text


async def test_no_card_leaves_without_the_ledger(clinic_with, monkeypatch):
    def fail(_):
        raise LedgerUnavailableError("the disk is full")

    clinic = await clinic_with(MEDIUM)
    monkeypatch.setattr("cds_service.ledger.Book.save", fail)
    assert refused(await clinic.send(clinic.request()), 503)


async def test_our_logs_hold_no_token_and_no_patient(clinic_with, caplog):
    caplog.set_level(logging.DEBUG, "cds_service")
    clinic = await clinic_with(MEDIUM, write_back="risk-assessment")
    clinic.ehr.fail("POST", 403)
    await clinic.override(await clinic.view(), overrideReason={"userComment": PATIENT})
    await clinic.app.state.runtime.write_back.drain()
    clinic.ehr.fail("GET", 403)
    await clinic.send(clinic.request() | {"prefetch": {}})
    assert "failed" in caplog.text
    assert TOKEN not in caplog.text
    assert PATIENT not in caplog.text


@pytest.mark.parametrize(
    "change",
    [
        {"outcome": "ignored"},
        {"outcome": "accepted"},
        {"outcomeTimestamp": "2026-06-15T09:00:00"},
        {"outcomeTimestamp": "0001-01-01T00:00:00+14:00"},
    ],
)
async def test_malformed_feedback_is_a_400(clinic_with, change):
    clinic = await clinic_with(MEDIUM)
    assert "feedback[0]" in refused(await clinic.feedback(await clinic.view(), **change), 400)


async def test_repeated_feedback_is_recorded_once(clinic_with):
    clinic = await clinic_with(MEDIUM)
    card, ledger = await clinic.view(), clinic.app.state.runtime.ledger
    lengths = []
    for _ in range(2):
        await clinic.override(card, "declined")
        lengths.append(
            await ledger.for_patient("north", PATIENT, lambda it: it.chain.length, timeout=30)
        )
    assert lengths[0] == lengths[1]


@pytest.mark.parametrize("listed", [[], [ORIGIN], ["https://other.example.invalid"]])
async def test_cors_is_for_listed_origins_and_covers_errors(clinic_with, listed):
    clinic = await clinic_with(cors_origins=listed)
    asks = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type",
    }
    preflight = await clinic.http.options(VIEW, headers={"origin": ORIGIN} | asks)
    error = await clinic.http.post(VIEW, headers={"origin": ORIGIN})
    assert preflight.is_success == (ORIGIN in listed)
    assert error.status_code == 401
    for response in (preflight, error):
        assert (response.headers.get("access-control-allow-origin") == ORIGIN) == (ORIGIN in listed)


async def test_status_routes_are_open(clinic_with):
    clinic = await clinic_with()
    for path in ("/healthz", "/readyz", "/.well-known/jwks.json"):
        assert (await clinic.http.get(path)).status_code == 200


def test_the_openapi_document_is_current():
    document = json.loads(json.dumps(create_app(dev_settings()).openapi()))
    assert document == OPENAPI, "run scripts/openapi"


async def test_the_openapi_examples_are_true(clinic_with):
    clinic = await clinic_with([charts.patient("synthetic-1")])
    for path, operations in OPENAPI["paths"].items():
        if path.startswith("/cds-services/"):
            example = operations["post"]["requestBody"]["content"]["application/json"]["example"]
            token = {"access_token": TOKEN}
            response = await clinic.post(
                path, example | {"fhirServer": BASE, "fhirAuthorization": token}
            )
            assert response.status_code == 200, path
            if not path.endswith("/feedback"):
                check_response(response.json())
