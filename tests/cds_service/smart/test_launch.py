import asyncio
import datetime as dt
import html
import re
import time
import tomllib
from pathlib import Path

import jwt
import pytest
from sqlalchemy import select

from cds_service.auth.signing import SigningKey
from cds_service.config import ConfigError, settings_from, site_from
from cds_service.ledger.schema import sessions
from cds_service.smart import flow
from scoring.care import Shown
from tests import charts
from tests.cds_service.smart.world import AUTH, FRAME, KEY, run_world, site_table
from tests.rigs.mock_ehr import BASE, TOKEN
from tests.visits import ask, show_card

pytestmark = pytest.mark.anyio
MINUTE = dt.timedelta(minutes=1)


def rows(world):
    with world.ledger.database.snapshot() as connection:
        return connection.execute(select(sessions)).all()


def told(reply):
    assert reply.headers["content-type"].startswith("text/html")
    return f"{reply.status_code} {html.unescape(reply.text)}"


def test_the_challenge_is_that_of_rfc_7636():
    verifier = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
    assert flow.challenge_of(verifier) == "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


async def test_the_request_for_authorisation_is_as_smart_specifies(world):
    assert "81.6%" in (await world.enter()).text
    asked, [form] = world.asked, world.forms()
    assert (asked["aud"], asked["launch"], asked["tenant"]) == (BASE, "L", "1")
    assert asked["scope"].startswith("launch openid fhirUser patient/")
    assert "patient/Observation.rs" in asked["scope"].split()
    assert asked["code_challenge"] == flow.challenge_of(form["code_verifier"])
    await world.begin("/smart/launch")
    assert (world.asked["scope"].split()[0], "launch" in world.asked) == ("launch/patient", False)


async def test_nothing_is_fetched_for_an_issuer_that_is_not_configured(world):
    for iss in ("https://other.example.invalid/fhir", f"{BASE}/x", f"{BASE}/../x", "\0", "[::"):
        reply = await world.browser.get("/smart/launch", params={"iss": iss, "launch": "L"})
        assert re.match("403 .*not set up", told(reply), re.DOTALL)
    assert told(await world.browser.get("/smart/launch?launch=L")).startswith("400")
    assert (world.sent, rows(world)) == ([], [])


@pytest.mark.parametrize("name", ["authorization_endpoint", "token_endpoint", "jwks_uri"])
async def test_discovery_cannot_lead_to_another_host(world, name):
    world.discovery[name] = "https://other.example.invalid/x"
    reply = await (world.enter() if name == "jwks_uri" else world.browser.get("/smart/launch"))
    assert "https://other.example.invalid is not among `endpoint_origins`" in told(reply)
    assert all("other" not in it.url.host for it in world.sent)


async def test_a_bad_grant_opens_no_session(world):
    cases = [
        ({"aud": "another"}, {}, "aud must be us"),
        ({"aud": ["us", "another"], "azp": "another"}, {}, "another client"),
        ({"aud": ["us", "another"]}, {}, "another client"),
        ({"iss": f"{AUTH}/another"}, {}, "iss is not"),
        ({"exp": int(time.time()) - 600}, {}, "has expired"),
        ({"nonce": "another"}, {}, "nonce"),
        ({"fhirUser": None}, {}, "did not say who you are"),
        ({"fhirUser": ["Practitioner/u"]}, {}, "did not say who you are"),
        ({"fhirUser": f"{BASE}/Patient/p1"}, {}, "for clinicians"),
        ({"fhirUser": "RelatedPerson/r"}, {}, "for clinicians"),
        ({"fhirUser": "Person/r"}, {}, "for clinicians"),
        ({}, {"id_token": None}, "no id_token"),
        ({}, {"id_token": "text"}, "not a JWT"),
        ({}, {"access_token": "a\r\nb"}, "not what SMART"),
        *(({}, {"patient": it}, "No patient is open") for it in (None, "..", "p1&_id=p2", "a/b")),
    ]
    for world.claims, world.grant, words in cases:
        assert words in told(await world.enter())
    world.claims, world.grant, world.key = {}, {}, SigningKey.generate("ES384", KEY.key_id)
    assert "signature is wrong" in told(await world.enter())
    assert (rows(world), world.ehr.requests) == ([], [])


async def test_what_ehrs_leave_out_or_spell_otherwise_is_accepted(world):
    world.claims = {"nonce": None, "fhirUser": None, "profile": "PractitionerRole/r/_history/2"}
    world.grant = {"expires_in": "600", "scope": None, "patient": "Patient/p2", "appContext": {}}
    reply = await world.enter()
    assert ("81.6%" in reply.text, "PractitionerRole/r<" in reply.text) == (True, True)


async def test_a_failure_at_the_authorisation_server_is_explained(world):
    denied = await world.browser.get(await world.begin() + "&error=access_denied")
    odd = await world.browser.get(await world.begin() + "&error=call+this+number")
    mixed = await world.browser.get(await world.begin() + "&iss=https://other.example.invalid")
    assert "access_denied" in told(denied)
    assert "this number" not in told(odd)
    assert ("another issuer" in told(mixed), world.forms()) == (True, [])
    for world.token_status, remedy in ((400, "open Nodule CDS again"), (503, "in a moment")):
        assert remedy in told(await world.enter())


async def test_a_callback_works_once_in_time_and_in_its_own_browser(database_url):
    async with run_world(database_url) as world:
        callback = await world.begin()
        assert (await world.browser.get(callback, headers={"cookie": ""})).status_code == 400
        replies = await asyncio.gather(*(world.browser.get(callback) for _ in range(5)))
        assert sorted(it.status_code for it in replies) == [303, 400, 400, 400, 400]
        callback, world.ahead = await world.begin(), 11 * MINUTE
        assert "has expired" in told(await world.browser.get(callback))
        assert len(world.forms()) == 1


async def test_the_database_alone_opens_nothing_and_forgets_what_has_expired(database_url):
    async with run_world(database_url) as world:
        world.grant = {"refresh_token": "refresh-me"}
        path, cookie = (await world.enter()).url.path, world.browser.cookies["patient"]
        [row] = rows(world)
        secrets = TOKEN, "refresh-me", "Practitioner", cookie, path.split("/")[2]
        assert [it for it in secrets if it in str(row)] == []
        other = (await world.enter()).url.path
        for address, value in ((path, row.digest), (path, ""), (other, cookie)):
            reply = await world.browser.get(address, headers={"cookie": f"patient={value}"})
            assert re.match("403 .*session has ended", told(reply), re.DOTALL)

        world.ahead = 61 * MINUTE
        assert (await world.browser.get(path)).status_code == 403
        await world.begin()
        assert [it.kind for it in rows(world)] == ["Pending"]


async def test_a_token_is_renewed_once_and_an_outage_does_not_end_the_session(database_url):
    async with run_world(database_url) as world:
        world.grant = {"refresh_token": "first"}
        path = (await world.enter()).url.path
        world.grant, world.ahead, world.token_status = {}, 10 * MINUTE, 503
        assert "did not answer" in told(await world.browser.get(path))
        world.token_status = 200
        replies = await asyncio.gather(*(world.browser.get(path) for _ in range(4)))
        assert [it.status_code for it in replies] == [200] * 4
        world.ahead, world.token_status = 20 * MINUTE, 400
        assert "session has ended" in told(await world.browser.get(path))
        assert [it.get("refresh_token") for it in world.forms()] == [None, *["first"] * 3]
        assert rows(world) == []


async def test_without_a_refresh_token_the_session_ends_with_its_token(world):
    path, world.ahead = (await world.enter()).url.path, 10 * MINUTE
    assert "session has ended" in told(await world.browser.get(path))


async def test_a_closed_page_stays_closed_and_no_cookie_outlives_the_browser(world):
    other, reply = await world.enter(), await world.enter()
    assert [it.expires for it in world.browser.cookies.jar] == [None, None]
    cookie = {"cookie": reply.request.headers["cookie"]}
    [address] = re.findall(r'action="([^"]+/sign-out)"', reply.text)
    form = {"csrf": re.search(r'name="csrf" value="([^"]+)"', reply.text)[1]}
    assert (await world.browser.post(address, data={"csrf": "guessed"})).status_code == 403
    assert (await world.browser.get(reply.url)).status_code == 200
    for _ in range(2):
        assert "is closed" in told(await world.browser.post(address, data=form))
    assert (await world.browser.get(reply.url, headers=cookie)).status_code == 403
    assert (await world.browser.get(other.url)).status_code == 200
    assert (len(rows(world)), len(world.browser.cookies)) == (1, 1)


async def test_a_card_of_another_patient_stops_the_launch(world):
    world.grant = {"appContext": await show_card(world.ledger, "p2")}
    assert "The patient has changed" in told(await world.enter())
    for context in (await show_card(world.ledger, "p1"), "unknown", "\0"):
        world.grant = {"appContext": context}
        assert "81.6%" in (await world.enter()).text


async def test_the_cards_nodule_is_opened_though_another_is_more_pressing(world):
    scan = charts.study("p3", world.clock().date() - dt.timedelta(days=7))
    large, small = (
        charts.nodule("p3", scan, it, lobe=lobe) for it, lobe in ((20, "RUL"), (7, "LLL"))
    )
    world.ehr.add(charts.patient("p3"), scan, large, small | {"id": "small"})
    shown = Shown("Observation/small", "Practitioner/u", world.clock(), "info", "a", "ct", 1)
    card = {"hook": "patient-view", "hook_instance": "h", "card": {}, "suggestions": []}
    await ask(world.ledger, lambda book: book.record_card("c1", shown, **card), "p3")
    for context, size in (("c1", "7"), (None, "20")):
        world.grant = {"patient": "p3", "appContext": context}
        assert re.search(r'aria-current="page">\s*(\d+) mm', (await world.enter()).text)[1] == size


async def test_an_id_token_needs_no_kid_where_there_is_one_key(world):
    claims = {"iss": AUTH, "aud": "us", "exp": 2**33, "sub": "u", "fhirUser": "Practitioner/u"}
    world.grant = {"id_token": jwt.encode(claims, KEY.pem(), "ES384")}
    assert "81.6%" in (await world.enter()).text


async def test_a_frame_without_cookies_is_offered_a_window_with_the_unspent_launch(sqlite):
    async with run_world(sqlite, site_table({"frame_ancestors": [FRAME]})) as world:
        first = await world.browser.get(f"/smart/launch?iss={BASE}&launch=L")
        assert first.headers["set-cookie"].endswith("HttpOnly; SameSite=None; Secure; Partitioned")
        reply = await world.browser.get(first.headers["location"], headers={"cookie": ""})
        assert reply.headers["content-security-policy"].endswith(f"frame-ancestors {FRAME}")
        [link] = re.findall(r'href="([^"]+)" target="_blank"', reply.text)
        world.browser.cookies.clear()
        assert "81.6%" in (await world.enter(html.unescape(link))).text
        assert world.asked["launch"] == "L"


async def test_launches_under_way_are_limited(world, monkeypatch):
    monkeypatch.setattr(flow, "MOST_PENDING", 2)
    statuses = [(await world.browser.get("/smart/launch")).status_code for _ in range(3)]
    assert (statuses, len(world.sent)) == ([302, 302, 503], 1)


@pytest.mark.parametrize(
    ("smart", "words"),
    [
        ({"frame_ancestors": ["*"]}, "frame_ancestors"),
        ({"frame_ancestors": ["https://a.example;script-src"]}, "frame_ancestors"),
        ({"endpoint_origins": ["http://a.example"]}, "https"),
        ({"endpoint_origins": ["https://*.example"]}, "each host"),
        ({"scopes": ["two scopes"]}, "scopes"),
        ({"client_secret_file": __file__, "private_key_file": __file__}, "not both"),
    ],
)
def test_an_unsafe_registration_is_refused(smart, words):
    with pytest.raises(ConfigError, match=words):
        site_from(site_table(smart))


def test_the_example_in_the_docs_loads(tmp_path):
    docs = (Path(__file__).parents[3] / "docs" / "launch.md").read_text()
    [example] = re.findall(r"```toml\n(.*?)```", docs, re.DOTALL)
    for name in ("app.pem", "staff-secret"):
        (tmp_path / name).touch()
    [site] = settings_from(tomllib.loads(example), tmp_path).sites
    keys = (*site.smart.__struct_fields__, *site.identity.sign_in.__struct_fields__)
    assert [it for it in keys if f"`{it}`" not in docs] == []
