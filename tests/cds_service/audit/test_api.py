import datetime as dt
from urllib.parse import urlencode

import httpx
import pytest
from msgspec.structs import replace

from cds_service.app import create_app
from cds_service.audit import cursor
from cds_service.audit.parameters import PARAMETERS
from cds_service.config import dev_settings
from cds_service.ledger import NO_PATIENT, LedgerUnavailableError
from cds_service.ledger.verify import verify
from tests.cds_service.audit.history import DAY, write_history
from tests.rigs.deployment import (
    AUDITOR,
    OTHER_SITE,
    PUBLIC_URL,
    Deployment,
    auditor_header,
    hook_header,
)
from tests.rigs.service import PATIENT_VIEW
from tests.visits import NOW, SITE, chart_of, stored, visit

pytestmark = pytest.mark.anyio


@pytest.fixture
async def ids(ledger):
    return await write_history(ledger)


@pytest.fixture
async def app(ids, tmp_path, database_url):
    app = create_app(Deployment(tmp_path, database_url).settings)
    async with app.router.lifespan_context(app):
        yield app


@pytest.fixture
async def api(app):
    options = {"base_url": f"{PUBLIC_URL}/fhir/", "headers": auditor_header()}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as client:
        yield client


def next_of(bundle):
    return next((it["url"] for it in bundle["link"] if it["relation"] == "next"), None)


async def found(api, url, site=SITE):
    resources = []
    while url:
        bundle = (await api.get(url, headers=auditor_header(site))).raise_for_status().json()
        resources += [it["resource"] for it in bundle.get("entry", ())]
        url = next_of(bundle)
    return resources


def names(resources, ids):
    named = {value: name for name, value in ids.items()}
    return " ".join(dict.fromkeys(named[it["id"].partition("-")[0]] for it in resources))


def looks(ledger, patient, site=SITE):
    accesses = stored(ledger, "access", patient=patient, site=site)
    return [it.summary for it in accesses if it.actor == AUDITOR]


async def test_risk_assessments_are_found_by_each_parameter(api, ids):
    everything = "first range revised large"
    expected = {
        "": everything,
        "_sort=-date&_format=json": "large revised range first",
        "patient=p1": "first revised",
        "subject=Patient/p1&patient=p1": "first revised",
        "patient=p1&patient=p2": "",
        "patient=nobody": "",
        "date=2025": everything,
        "date=2025-02": "",
        "date=2025-03-02": "range",
        "date=ne2025-03-02": "first revised large",
        "date=gt2025-03-02": "revised large",
        "date=ge2025-03-02&date=lt2025-03-04": "range revised",
        "date=le2025-03-02&date=le2025-03-03": "first range",
        "date=sa2025-03-01&date=eb2025-03-03": "range",
        "date=2025-03-01,2025-03-04": "first large",
        "date=2025-03-01,2025-03-04&patient=p1": "first",
        "date=2025-03-02T10:00%2B01:00": "range",
        "date=2025-03-02T10:00:00+01:00": "range",
        "date=2025-03-02T08:59:59Z": "",
        "date=gt2025-03-03T08:59:59.999Z": "revised large",
        "method=urn:nodule-cds:model|": everything,
        "method=http://other.invalid|mayo": "",
        "method=|mayo": "",
        r"method=mayo\,brock": "",
        "method=mayo&method=brock": "",
        "method=mayo&risk=high": "large",
        "method=mayo&risk=low,moderate": "first range revised",
        "method=mayo&_sort=-probability&patient=p1": "revised first",
        f"identifier=urn:nodule-cds:risk-assessment|{ids['range']}-mayo": "range",
        f"identifier=urn:other|{ids['range']}-mayo": "",
        f"identifier={ids['range']}": "",
        f"_id={ids['first']}-mayo&patient=p2": "",
    }
    assert {it: names(await found(api, f"RiskAssessment?{it}"), ids) for it in expected} == expected
    both = await found(api, "RiskAssessment?patient=p3&method=urn:nodule-cds:model|mayo,brock")
    assert [it["method"]["coding"][0]["code"] for it in both] == ["brock", "mayo"]


async def test_a_probability_matches_to_its_precision_and_a_range_by_either_end(api, ids):
    point, ranged = [
        (await api.get(f"RiskAssessment/{ids[it]}-lions-prey")).json()["prediction"][0]
        for it in ("first", "range")
    ]
    value = point["probabilityDecimal"]
    low, high = (ranged["probabilityRange"][end]["value"] for end in ("low", "high"))
    cases = {
        "first": (
            [value, round(value), f"ge{value}", f"le{value}", f"1,{value}", "ne1", "lt1e2"],
            [f"{value + 0.1:.1f}", f"{value:.1f}1", f"gt{value}", f"lt{value}", f"ne{value}"],
        ),
        "range": (
            [f"gt{low}", f"lt{high}", f"sa{low - 0.1:.2f}", f"eb{high + 0.1:.2f}"],
            [low, f"gt{high}", f"lt{low}", f"sa{low}", f"eb{high}"],
        ),
    }
    for name, (matching, others) in cases.items():
        search = f"RiskAssessment?_id={ids[name]}-lions-prey&probability="
        assert [it for it in matching + others if await found(api, f"{search}{it}")] == matching


async def test_a_provenance_targets_all_of_its_assessments_resources(api, ids):
    assert len(await found(api, "Provenance?_count=1")) == 4
    assert names(await found(api, "Provenance?patient=p1&_sort=-recorded"), ids) == "revised first"
    assert names(await found(api, "Provenance?recorded=2025-03-02"), ids) == "range"
    [provenance] = await found(api, f"Provenance?target=RiskAssessment/{ids['large']}-mayo")
    targets = [(await api.get(it["reference"])).json() for it in provenance["target"]]
    assert sorted(targets, key=lambda it: it["id"]) == await found(api, "RiskAssessment?patient=p3")


async def test_audit_events_are_found_by_each_parameter(api, ids):
    expected = {
        "patient=p2&date=2025": "assessment patient-view",
        "entity=Patient/p1&date=2025-03-05": "card order-sign correction delivery",
        "agent=Practitioner/u2,cli:operator": "erasure order-sign",
        "outcome=4": "order-sign",
        "outcome=0&agent=Practitioner/u2": "",
        "outcome=8": "",
        "action=U,D": "retirement erasure correction",
        "subtype=order-sign,urn:nodule-cds:event|feedback": "order-sign feedback",
        "subtype=order,evaluation": "",
        f"entity:identifier={ids['card']}": "card feedback",
        f"entity:identifier={ids['revised']}": "assessment retirement card delivery",
        "entity:identifier=%25": "",
        "_id=1-1-99999999999999999999": "",
    }
    results = {it: await found(api, f"AuditEvent?{it}") for it in expected}
    codes = {key: sorted(it["subtype"][0]["code"] for it in results[key]) for key in results}
    assert codes == {key: sorted(value.split()) for key, value in expected.items()}


async def test_a_comma_means_or_for_every_parameter(api, ids, ledger):
    first, large, other = ids["first"], ids["large"], ids["other"]
    expected = {
        "RiskAssessment?patient=p2,Patient/p3,p9": "range large",
        "RiskAssessment?subject=p1,p3&patient=p2,p3": "large",
        "RiskAssessment?patient=p1,p3&_sort=-date&_count=3": "large revised first",
        f"RiskAssessment?_id={first}-mayo,{large}-brock,{other}-mayo": "first large",
        f"RiskAssessment?identifier={first}-mayo,urn:other|{large}-mayo": "first",
        f"Provenance?_id={first},{large},{other}": "first large",
        f"Provenance?target={first}-mayo,{large}-none": "first",
    }
    assert {it: names(await found(api, it), ids) for it in expected} == expected
    assert len(await found(api, f"RiskAssessment?_id={first}-mayo,{large}-brock")) == 2
    assert len(await found(api, f"Provenance?target={first}-mayo,{first}-brock")) == 1

    early = "AuditEvent?date=lt2026&"
    each = [[it["id"] for it in await found(api, f"{early}patient={it}")] for it in ("p2", "p3")]
    assert [it["id"] for it in await found(api, f"{early}entity=p2,p3")] == each[0] + each[1]
    some = [each[0][0], each[1][0]]
    assert [it["id"] for it in await found(api, f"AuditEvent?_id={','.join(some)},x")] == some

    await found(api, "RiskAssessment?patient=p2,p3&method=none")
    assert [looks(ledger, it)[-1].detail for it in ("p2", "p3")] == [
        "RiskAssessment?patient=…&method=none"
    ] * 2


async def test_a_query_without_the_scope_is_recorded(api, ledger):
    reply = await api.get("AuditEvent?patient=p1", headers=auditor_header(scope="user/Patient.rs"))
    assert reply.status_code == 403
    [event] = await found(api, f"AuditEvent?agent={AUDITOR}&outcome=4")
    assert event["outcomeDesc"] == "AuditEvent: forbidden"


async def test_what_is_not_understood_is_refused_without_being_quoted(api, ledger):
    queries = [
        *("patinet=secret", "secret", "patient:missing=true", "patient.name=secret", "patient="),
        *(
            "patient=secret,Group/p2",
            "patient=Group/secret",
            "patient=Patient/",
            "patient=secret%00",
        ),
        *("date=secret", "date=2025-02-30", "date=ap2025", "date=2025-03-01T09", "date=2025,"),
        *("date=0001", "date=2025-03-01T25:00Z", "probability=secret", "probability=nan"),
        *("method=a|b|secret", "method=" + ",".join("m" * 51), "_include=RiskAssessment:subject"),
        *("_sort=secret", "_sort=date,probability", "_sort=date&_sort=-date", "_sort=--date"),
        *("_count=0", "_count=-1", "_count=", "_count=1&_count=2", "_offset=5"),
        *("_cursor=secret", "_cursor=", "_cursor=%C3%A9", "_summary=count"),
    ]
    for query in queries:
        response = await api.get(f"RiskAssessment?{query}")
        assert (response.status_code, response.json()["issue"][0]["code"]) == (400, "invalid"), (
            query
        )
        assert "secret" not in response.text
    assert (await api.get("RiskAssessment/a-mayo?_elements=id")).status_code == 400
    assert [it.outcome for it in looks(ledger, NO_PATIENT)] == ["refused"] * (len(queries) + 1)
    assert (await api.post("RiskAssessment", json={})).status_code == 405


@pytest.mark.parametrize("sort", ["date", "-date", "probability", "-probability"])
async def test_paging_neither_skips_nor_repeats_while_the_ledger_grows(api, ledger, sort):
    before = await found(api, f"RiskAssessment?_sort={sort}&date=2025")
    seen, url = [], f"RiskAssessment?_sort={sort}&date=2025&_count=7"
    while url:
        bundle = (await api.get(url)).json()
        assert "total" not in bundle
        seen += [it["resource"] for it in bundle["entry"]]
        if len(seen) < 15:
            await visit(ledger, chart_of(f"new{len(seen)}"), now=NOW + (len(seen) - 10) * DAY)
        url = next_of(bundle)
    assert [it for it in seen if it in before] == before
    assert len({it["id"] for it in seen}) == len(seen)


async def test_paging_through_audit_events_ends_although_each_page_adds_some(api):
    first = await found(api, "AuditEvent?_count=2")
    second = await found(api, "AuditEvent")
    assert second[: len(first)] == first
    assert {it["subtype"][0]["code"] for it in second[len(first) :]} == {"search"}


async def test_a_next_link_serves_only_its_own_site_and_search(api):
    link = httpx.URL(next_of((await api.get("RiskAssessment?_count=1&patient=p1")).json()))
    assert (await api.get(link, headers=auditor_header(OTHER_SITE))).status_code == 400
    assert (await api.get(link.copy_remove_param("patient"))).status_code == 400
    real = cursor.decode(link.params["_cursor"])
    for after in ((), ("a", 1, 1, "m"), (2**63, 1, 1, "m"), (1, 1, 2**40, "m"), (1, 1, 1, "\0")):
        edited = link.copy_set_param("_cursor", replace(real, after=after).encode())
        assert (await api.get(edited)).status_code == 400
    assert (await api.get(link)).status_code == 200


async def test_no_route_gives_one_site_anothers_records(app, api, ids, ledger):
    routes = {it for it in app.openapi()["paths"] if it.startswith("/fhir/")}
    tried = {"/fhir/metadata"}
    for kind in PARAMETERS:
        ours, theirs = [await found(api, kind, site) for site in (SITE, OTHER_SITE)]
        assert ours and theirs and not {it["id"] for it in ours} & {it["id"] for it in theirs}
        for resource in (theirs[0], theirs[-1]):
            path = f"{kind}/{resource['id']}"
            assert (await api.get(path, headers=auditor_header(OTHER_SITE))).json() == resource
            assert (await api.get(path)).status_code == 404
        assert not await found(api, f"{kind}?patient=p9")
        assert not {"p9", ids["other"]} & set(str(ours).replace("/", "'").split("'"))
        tried |= {f"/fhir/{kind}", f"/fhir/{kind}/{{id}}"}
    assert tried == routes
    for search in (
        f"RiskAssessment?identifier={ids['other']}-mayo",
        f"Provenance?target={ids['other']}-mayo",
        f"AuditEvent?entity:identifier={ids['other']}",
    ):
        assert await found(api, search, OTHER_SITE) and not await found(api, search)

    path, now = f"{PATIENT_VIEW}/feedback", dt.datetime.now(dt.UTC).isoformat()
    feedback = {
        "feedback": [{"card": ids["card"], "outcome": "overridden", "outcomeTimestamp": now}]
    }
    sent = await api.post(PUBLIC_URL + path, json=feedback, headers=hook_header(OTHER_SITE, path))
    assert sent.status_code == 200
    assert [len(stored(ledger, "feedback", site=it)) for it in (SITE, OTHER_SITE)] == [1, 0]


async def test_each_route_needs_its_own_scope_from_the_identity_provider(api, ids, ledger):
    del api.headers["Authorization"]
    assert (await api.get("metadata")).status_code == 200
    for kind in PARAMETERS:
        others = " ".join(f"user/{it}.rs" for it in PARAMETERS if it != kind)
        for path, letter, wrong, status in ((kind, "s", "r", 200), (f"{kind}/x", "r", "s", 404)):
            callers = [{}, hook_header(), hook_header(path=f"/fhir/{path}")] + [
                auditor_header(scope=it)
                for it in (others, "patient/*.rs", f"user/{kind}.{wrong}", f"user/{kind}.{letter}")
            ]
            statuses = [(await api.get(path, headers=it)).status_code for it in callers]
            assert statuses == [401, 401, 401, 403, 403, 403, status]


async def test_a_query_is_recorded_for_each_patient_whose_data_it_gave(api, ids, ledger):
    await api.get("RiskAssessment?date=le2025-03-02")
    await api.get(f"Provenance/{ids['range']}")
    await api.get("RiskAssessment?" + urlencode({"subject": "Patient/p3", "risk": "none"}))
    await api.get("RiskAssessment?patient=nobody")
    by_date, read = "RiskAssessment?date=le2025-03-02", f"Provenance?_id={ids['range']}"
    empty, nobody = "RiskAssessment?subject=…&risk=none", "RiskAssessment?patient=…"
    expected = {"p1": [by_date], "p2": [by_date, read], "p3": [empty], "nobody": []}
    expected[NO_PATIENT] = [by_date, read, empty, nobody]
    assert {name: [it.detail for it in looks(ledger, name)] for name in expected} == expected
    assert not looks(ledger, None, OTHER_SITE)
    assert await ledger.read(lambda it: list(verify(it))) == []


async def test_a_query_that_cannot_be_recorded_gives_nothing(app, api, monkeypatch):
    async def full(*_, **__):
        raise LedgerUnavailableError("the disk is full")

    monkeypatch.setattr(app.state.runtime.ledger, "for_patient", full)
    response = await api.get("RiskAssessment")
    assert (response.status_code, response.json()["resourceType"]) == (503, "OperationOutcome")


async def test_the_validators_accept_everything_that_is_served(api, ids, validate_fhir):
    paths = ["metadata", "Provenance?patient=nobody", "Provenance?wrong=1", "Provenance/none"]
    for path in (*paths, "RiskAssessment?_count=1", "Provenance", "AuditEvent?_count=1"):
        response = await api.get(path)
        assert response.headers["content-type"] == "application/fhir+json"
        validate_fhir(response.json())
    events = await found(api, "AuditEvent")
    assert {it["action"] for it in events} == set("CRUDE")
    for resource in (*events, *await found(api, "RiskAssessment?date=le2025-03-02")):
        validate_fhir(resource)


async def test_under_dev_no_token_is_needed(ledger, database_url):
    await visit(ledger, chart_of(), site="dev")
    app = create_app(replace(dev_settings(), database=database_url))
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=PUBLIC_URL) as client,
    ):
        assert (await client.get("/fhir/Provenance?patient=p1")).json()["total"] == 1


async def test_a_search_by_post_is_the_same_search(api):
    by_get = await api.get("RiskAssessment?method=mayo&patient=p1&_pretty=true")
    by_post = await api.post("RiskAssessment/_search?method=mayo", data={"patient": "p1"})
    assert by_get.json()["entry"]
    assert by_post.json() == by_get.json()
    assert (await api.post("RiskAssessment/_search", json={"patient": "p1"})).status_code == 415
    assert (await api.post("RiskAssessment/_search", data={"patient": ""})).status_code == 400
    for header, status in (({"Authorization": ""}, 401), (auditor_header(scope="user/*.r"), 403)):
        assert (await api.post("RiskAssessment/_search", headers=header)).status_code == status


async def test_a_read_takes_one_id_and_gives_json(api, ids):
    path = f"RiskAssessment/{ids['first']}-mayo"
    statuses = [(await api.get(path + it)).status_code for it in ("", ",b", "%00", "?_format=xml")]
    assert statuses == [200, 404, 404, 406]
