"""Whatever an EHR sends, the hook gives an answer or a refusal, and never fails."""

import json

import pytest

from tests import charts
from tests.cds_service.hooks import records
from tests.cds_service.hooks.clinic import PATIENT, VIEW, check_response, open_clinic
from tests.fuzz.damage import damaged, places, scratched, seeded
from tests.fuzz.samples import CHARTS, REPORT

pytestmark = pytest.mark.anyio
HOOKS = ("patient-view", "order-select", "order-sign")


@pytest.fixture
async def clinic(tmp_path):
    async with open_clinic(tmp_path) as opened:
        yield opened


def request_for(clinic, chart, hook="patient-view"):
    """It names no server, so the prefetch is all that there is."""
    clinic.ehr.resources.clear()
    clinic.ehr.add(*chart)
    request = clinic.request(hook, [records.draft("ct", 200)] if hook != "patient-view" else ())
    return {name: it for name, it in request.items() if not name.startswith("fhir")}


def check(response, seed):
    assert response.status_code in (200, 400, 403, 412), (seed, response.text)
    if response.status_code != 200:
        assert response.json()["issue"][0]["diagnostics"]
    elif response.json():
        check_response(response.json())


async def test_damaged_charts(clinic):
    requests = [request_for(clinic, chart, hook) for chart in CHARTS for hook in HOOKS]
    cards = 0
    for seed, rng in seeded(200):
        request = rng.choice(requests)
        body = json.dumps(request | {"prefetch": damaged(request["prefetch"], rng)})
        path = f"/cds-services/nodule-risk-{request['hook']}"
        # Three calls to a patient, so that damaged charts also meet each other in the ledger.
        response = await clinic.post(path, body.replace(PATIENT, f"p{seed // 3}").encode())
        check(response, seed)
        cards += bool(response.json().get("cards"))
    assert cards > 50


async def test_damaged_requests(clinic):
    clinic.ehr.add(*records.MEDIUM)
    for seed, rng in seeded(150):
        hook = rng.choice(HOOKS)
        request = clinic.request(hook, [records.draft("ct", 200)])
        prefetch = {"prefetch": request.pop("prefetch")}
        if seed % 3:
            body = json.dumps(prefetch | damaged(request, rng)).encode()
        else:
            body = scratched(json.dumps(request | prefetch).encode(), rng)
        check(await clinic.post(f"/cds-services/nodule-risk-{hook}", body), seed)


async def test_damaged_feedback(clinic):
    clinic.ehr.add(*records.MEDIUM)
    card = await clinic.view()
    item = {
        "card": card["uuid"],
        "outcomeTimestamp": "2026-06-15T09:00:00Z",
        "acceptedSuggestions": [{"id": card["suggestions"][0]["uuid"]}],
        "overrideReason": {"reason": card["overrideReasons"][0], "userComment": "No"},
    }
    for seed, rng in seeded(100):
        feedback = [damaged(item | {"outcome": rng.choice(["accepted", "overridden"])}, rng)]
        check(await clinic.post(f"{VIEW}/feedback", {"feedback": feedback}), seed)
    check(await clinic.send(clinic.request()), "afterwards")


@pytest.mark.parametrize(
    ("chart", "key"),
    [
        (records.MEDIUM[:-1], "nodules"),
        (records.smoker() + records.dictated(-10, REPORT), "reports"),
        (records.smoker() + records.diagnosis(records.NODULE, -10), "conditions"),
    ],
    ids=["coded", "dictated", "listed"],
)
async def test_a_malformed_nodule_is_never_an_empty_answer(clinic, chart, key):
    """Each element in turn gets a type that it cannot have, beside a resource that is sound."""
    request = request_for(clinic, chart)
    entries = request["prefetch"][key]["entry"]
    sound = {"resourceType": entries[0]["resource"]["resourceType"], "id": "sound"}
    entries.append({"resource": sound | {"code": {"text": "Glucose"}}})
    for number, (holder, name) in enumerate(list(places(entries[0]))):
        old, holder[name] = holder[name], 7 if isinstance(holder[name], list) else [[7]]
        response = await clinic.post(
            VIEW, json.dumps(request).replace(PATIENT, f"p{number}").encode()
        )
        holder[name] = old
        check(response, name)
        assert response.status_code != 200 or response.json()["cards"], (name, old)


async def test_a_malformed_result_that_is_plainly_unrelated_costs_nothing(clinic):
    request = request_for(clinic, records.smoker())
    glucose = charts.observation(PATIENT, "a", charts.concept(charts.LOINC, "2345-7"), "2026")
    request["prefetch"]["labs"] = charts.searchset(glucose | {"id": 7}, glucose | {"status": 7})
    assert (await clinic.send(request)).json() == {"cards": []}


async def test_an_encounter_that_is_sent_as_a_reference(clinic):
    request = request_for(clinic, records.MEDIUM)
    request["context"]["encounterId"] = "https://ehr.example.invalid/fhir/Encounter/visit-1"
    order = (await clinic.card_for(request))["suggestions"][0]["actions"][0]["resource"]
    assert order["encounter"] == {"reference": "Encounter/visit-1"}
