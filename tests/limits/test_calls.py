"""The limits on what one call may hold, in the capped process of operations/test_limits.py."""

import base64
import json
import sys
from contextlib import ExitStack

import pytest

from tests import charts
from tests.cds_service.operations.test_limits import Capped, refusal
from tests.rigs.deployment import auditor_header, hook_header
from tests.rigs.service import PATIENT_VIEW, patient_view


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with ExitStack() as stack:
        service = Capped(stack, tmp_path_factory.mktemp("capped"))
        yield service
        assert service.http.get("/readyz").status_code == 200


def post(capped, path, body):
    return capped.http.post(path, json=body, headers=hook_header(path=path))


def test_drafts(capped):
    def call_with(count):
        request = capped.deployment.call("p") | {"hook": "order-sign"}
        drafts = ({"resourceType": "MedicationRequest", "id": f"d{it}"} for it in range(count))
        request["context"]["draftOrders"] = charts.searchset(*drafts)
        return post(capped, "/cds-services/nodule-risk-order-sign", request)

    assert call_with(500).status_code == 200
    assert refusal(call_with(501)) == (413, "context.draftOrders: holds more than 500 orders")


def test_feedback(capped):
    item = {"card": "a", "outcome": "overridden", "outcomeTimestamp": "2027-01-02T10:00:00Z"}
    at, past = (
        post(capped, f"{PATIENT_VIEW}/feedback", {"feedback": [item] * it}) for it in (200, 201)
    )
    assert (at.status_code, past.status_code, "200" in refusal(past)[1]) == (200, 400, True)


def test_a_searchs_values_and_its_page(capped):
    def search(**query):
        return capped.http.get("/fhir/RiskAssessment", params=query, headers=auditor_header())

    assert search(method=",".join("m" * 50)).status_code == 200
    assert refusal(search(method=",".join("m" * 51))) == (
        400,
        "A search can have at most 50 values",
    )
    assert search(_count=201).json()["link"][0]["url"].endswith("_count=200")


def test_nesting_inside_a_nodule_gives_its_card_or_a_refusal(capped):
    """The interpreter's limit is met at different depths by each step of reading."""

    def call_with(depth):
        request = capped.deployment.call(f"deep-{depth}")
        del request["fhirServer"], request["fhirAuthorization"]  # which has no such patient
        request["prefetch"]["nodules"]["entry"][0]["resource"]["unlisted"] = "HERE"
        return capped.call(json.dumps(request).replace('"HERE"', "[" * depth + "]" * depth))

    assert call_with(500).json()["cards"]
    for depth in range(900, 1000):
        response = call_with(depth)
        assert response.status_code in (400, 412) or response.json()["cards"], depth
    deepest = 1000 if sys.version_info < (3, 12) else 1_000_000
    assert refusal(call_with(deepest)) == (400, "The body is nested too deeply")


def call_with_report(capped, patient, **elements):
    """Everything is prefetched, but for what the one report refers to."""
    request = capped.deployment.call(patient)
    scan = request["prefetch"]["studies"]["entry"][0]["resource"]
    report = charts.report(patient, scan) | elements
    request["prefetch"] |= {"nodules": None, "reports": charts.searchset(report)}
    return capped.call(request)


def test_referenced_resources(capped):
    def call_with(count):
        patient, code = f"results-{count}", charts.concept(charts.LOINC, "2345-7")
        results = [charts.observation(patient, f"r{it}", code, "2026-01-01") for it in range(count)]
        capped.ehr.add(*results)
        links = [charts.reference(it) for it in results]
        return call_with_report(capped, patient, result=links, conclusion="No nodule.")

    assert call_with(100).json() == {"cards": []}
    assert call_with(101).status_code == 412


def test_attachments(capped):
    text = {"contentType": "text/plain", "data": base64.b64encode(b"No nodule.").decode()}
    capped.ehr.add(*({"resourceType": "Binary", "id": f"b{it}"} | text for it in range(11)))

    def call_with(count):
        forms = [{"contentType": "text/plain", "url": f"Binary/b{it}"} for it in range(count)]
        return call_with_report(capped, f"forms-{count}", presentedForm=forms)

    assert call_with(10).json() == {"cards": []}
    assert call_with(11).status_code == 412


@pytest.mark.parametrize(("pages", "most"), [(1, 10_000_000), (4, 20_000_000)])
def test_the_bytes_of_a_reply_and_of_a_search(capped, pages, most):
    def call_with(size):
        patient = f"bytes-{size}"
        padding = {"note": [{"text": "x" * (size // pages)}]}
        found = (charts.condition(patient, "I10", id=f"{patient}-{it}") for it in range(pages))
        capped.ehr.add(charts.patient(patient), *(it | padding for it in found))
        return capped.call(patient_view(patient, capped.ehr.base))

    assert call_with(most - 10_000).json() == {"cards": []}
    assert call_with(most).status_code == 412
