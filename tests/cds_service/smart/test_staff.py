import csv
import datetime as dt
import html
import io
import re
from pathlib import Path

import pytest

from cds_service.audit import pages
from cds_service.auth.signing import client_jwt
from cds_service.ledger import NO_PATIENT
from tests.cds_service.audit.history import write_history
from tests.cds_service.smart.world import (
    AUDIT,
    AUDITOR,
    AUTH,
    KEY,
    NAVIGATOR,
    ROLES,
    run_world,
    site_table,
)
from tests.visits import NOW, SITE, ask, stored

pytestmark = pytest.mark.anyio
USER = "Practitioner/u"
BACKEND = {"client_id": "backend", "private_key": KEY.pem()}


def looks(world, patient):
    accesses = stored(world.ledger, "access", patient=patient)
    return [(it.summary.action, it.summary.outcome) for it in accesses if it.actor == USER]


def csrf_of(reply):
    return re.search(r'name="csrf" value="([^"]+)"', reply.text)[1]


def link(reply, text):
    return html.unescape(re.search(f'href="([^"]+)">{text}', reply.text)[1])


async def filtered(world, name, **typed):
    form = {"csrf": csrf_of(await world.browser.get(f"{AUDIT}/rates"))} | typed
    return await world.browser.post(f"{AUDIT}/{name}", data=form, follow_redirects=True)


@pytest.fixture
async def ids(world):
    assert (await world.enter("/audit")).url.path == f"{AUDIT}/assessments"
    return await write_history(world.ledger)


async def test_a_role_needs_its_scope_in_so_many_words(world):
    with_scope = client_jwt(KEY, AUTH, "audit", scp=[AUDITOR])
    for world.claims, world.grant, status in (
        ({}, {"scope": f"openid {NAVIGATOR} {AUDITOR}s"}, 403),
        ({}, {"scope": None}, 403),
        ({"fhirUser": "Patient/p1"}, {}, 403),
        ({"nonce": None}, {}, 502),
        ({}, {"scope": None, "access_token": with_scope}, 200),
    ):
        assert (await world.enter("/audit")).status_code == status
    outcomes = [outcome for action, outcome in looks(world, NO_PATIENT) if action == "sign-in"]
    assert outcomes == ["refused", "refused", "ok"]


@pytest.mark.parametrize("path", ["/audit", "/worklist"])
async def test_a_scope_that_everyone_is_granted_gives_no_role(world, path):
    own, other = ROLES if path == "/audit" else ROLES[::-1]
    for roles in (None, [], [other], [AUDITOR, NAVIGATOR], f"{own}s", {own: True}):
        world.claims = {"roles": roles}
        reply = await world.enter(path)
        assert (reply.status_code, f"for the role {own}." in reply.text) == (403, True)
    world.claims = {"roles": [own]}
    assert (await world.enter(path)).status_code == 200


async def test_a_site_can_name_the_claim_of_roles(sqlite):
    async with run_world(sqlite, site_table(sign_in={"roles_claim": "groups"})) as world:
        for world.claims, status in (({}, 403), ({"groups": " ".join(ROLES)}, 200)):
            assert (await world.enter("/audit")).status_code == status


async def test_a_sign_in_serves_one_site_and_one_role_for_a_while(sqlite):
    other = site_table(id="county")
    other["identity"]["audience"] = "county"
    async with run_world(sqlite, site_table(), other) as world:
        assert (await world.enter("/staff/county/audit/events")).status_code == 403
        await world.enter(f"{AUDIT}/events")
        secret = world.browser.cookies["auditor"]
        cookie = {"cookie": f"auditor={secret}; navigator={secret}"}
        for path in ("/staff/county/audit/events", f"/staff/{SITE}/open/navigator/p1"):
            assert (await world.browser.get(path, headers=cookie)).next_request.url.path == (
                "/authorize"
            )
        world.ahead = dt.timedelta(minutes=61)
        assert (await world.browser.get(f"{AUDIT}/events?export")).status_code == 302
        assert (await world.browser.post(f"{AUDIT}/events")).status_code == 403


async def test_a_navigator_opens_a_patient_with_the_backends_token_until_signing_out(sqlite):
    backend = BACKEND | {"token_url": "https://ehr.example.invalid/fhir/token"}
    async with run_world(
        sqlite, site_table(backend=backend, write_back="risk-assessment", silent=True)
    ) as world:
        assert (await world.enter(f"/staff/{SITE}/open/auditor/p2")).status_code == 403
        opened = await world.enter(f"/staff/{SITE}/open/navigator/p2")
        assert ("81.6%" in opened.text, looks(world, "p2")) == (True, [("app", "ok")])
        sent = {it.headers.get("authorization", "")[:14] for it in world.ehr.requests}
        assert sent == {"", "Bearer granted"}
        [asked] = (it.content for it in world.sent if it.url == backend["token_url"])
        assert b"Condition.rs" in asked and b"RiskAssessment" not in asked

        form = {"role": "auditor", "csrf": csrf_of(await world.browser.get(f"{AUDIT}/events"))}
        for wrong in ({"csrf": "guessed"}, {"role": "none"}):
            reply = await world.browser.post(f"/staff/{SITE}/sign-out", data=form | wrong)
            assert reply.status_code == 403
        assert (await world.browser.get(opened.url)).status_code == 200
        assert [it.expires for it in world.browser.cookies.jar] == [None] * 3
        kept = {"cookie": f"auditor={world.browser.cookies['auditor']}"}
        await world.browser.post(f"/staff/{SITE}/sign-out", data=form)
        assert list(world.browser.cookies) == ["patient"]
        assert (await world.browser.get(opened.url)).status_code == 403
        assert (await world.browser.get(f"{AUDIT}/events", headers=kept)).status_code == 302


async def test_without_backend_credentials_a_navigator_is_sent_to_the_ehr(world):
    assert "Open it in the EHR" in (await world.enter(f"/staff/{SITE}/open/navigator/p2")).text


async def test_each_filter_narrows_and_each_look_is_recorded(world, ids):
    named = {value: name for name, value in ids.items()}
    for typed, expected in (
        ({}, "large revised range first"),
        ({"patient": "p1"}, "revised first"),
        ({"patient": "p1,p2"}, ""),
        ({"patient": "p9"}, ""),
        ({"since": "2025-03-02", "until": "2025-03-03"}, "revised range"),
        ({"model": "mayo", "band": "high"}, "large"),
        ({"least": "100"}, ""),
    ):
        found = re.findall(r"/story/(\w+)", (await filtered(world, "assessments", **typed)).text)
        assert " ".join(dict.fromkeys(named[it] for it in found)) == expected
    assert looks(world, "p1") == [("search", "ok")] * 3


async def test_the_menu_of_events_has_those_of_the_manual(world):
    manual = (Path(__file__).parents[3] / "docs/audit.md").read_text("utf-8")
    rows = re.findall(r"^\| (.*) \| [CRUDE] \|", manual, re.M)
    menu = (await world.enter(f"{AUDIT}/events")).text
    offered = re.findall(r'<option value="([a-z-]+)"', menu)
    assert sorted(offered) == sorted(re.findall(r"`(.*?)`", " ".join(rows)))


async def test_a_key_file_that_goes_bad_leaves_the_other_key_published(sqlite, tmp_path):
    files = [tmp_path / "app.pem", tmp_path / "staff.pem"]
    files[0].write_text("half written")
    files[1].write_text(KEY.pem())
    async with run_world(sqlite, site_table(*({"private_key_file": it} for it in files))) as world:
        assert (await world.browser.get("/smart/jwks.json")).json() == {"keys": [KEY.public_jwk]}


async def test_a_bad_filter_is_explained_and_kept(world, ids):
    reply = await filtered(world, "assessments", least='"><b>')
    assert (reply.status_code, "must be a number" in reply.text) == (400, True)
    assert 'value="&#34;&gt;&lt;b&gt;"' in reply.text
    for query in ("q=old", "q=é", "after=x"):
        assert (await world.browser.get(f"{AUDIT}/events?{query}")).status_code == 400
    assert looks(world, NO_PATIENT).count(("search", "refused")) == 4


async def test_older_pages_hold_each_row_once(world, ids, monkeypatch):
    whole = (await filtered(world, "assessments")).text
    monkeypatch.setattr(pages, "ROWS", 20)  # which ends among an assessment's models
    replies = [await filtered(world, "assessments")]
    while "Older" in replies[-1].text:
        replies.append(await world.browser.get(link(replies[-1], "Older")))
    cells = re.compile(r"/story/\w+|<b>.*?</b>")
    assert cells.findall("".join(it.text for it in replies)) == cells.findall(whole)
    assert len(replies) > 1


async def test_a_story_has_its_own_cards_and_leads_to_its_neighbours(world, ids):
    revised = await world.browser.get(f"{AUDIT}/story/{ids['revised']}")
    told = "long_axis_mm = 20", ids["card"], "overridden (declined)", "written to the EHR"
    assert [it for it in (*told, "emphysema") if it not in revised.text] == []
    first = await world.browser.get(link(revised, "The one that it replaced"))
    assert [it for it in told if it in first.text] == []
    assert ("long_axis_mm = 12" in first.text, "no longer stands" in first.text) == (True, True)
    assert link(first, "The one that replaced it") == revised.url.path
    assert looks(world, "p1") == [("story", "ok")] * 2
    for name in (ids["other"], ids["card"], "%00"):
        assert (await world.browser.get(f"{AUDIT}/story/{name}")).status_code == 404


async def test_users_text_is_no_markup_and_no_formula(world, ids):
    user = '=HYPERLINK("<b>é")'
    await ask(world.ledger, lambda book: book.record_access(user, "app", "ok", NOW, detail="@x,\n"))
    reply = await filtered(world, "events", user=user)
    assert ("<b>é" in reply.text, "&lt;b&gt;é" in reply.text) == (False, True)
    file = await world.browser.get(link(reply, "Export CSV"))
    [row] = csv.DictReader(io.StringIO(file.content.decode("utf-8-sig")))
    assert (row["agent"], row["description"]) == (f"'{user}", "'@x,\n")
    assert looks(world, "p1")[-1] == ("export", "ok")


async def test_the_charts_show_the_rates_in_figures_too(world, ids):
    """The history has five hook calls, and one interrupting card, which was overridden."""
    reply = await filtered(world, "rates", since="2025-03-01")
    bars = re.findall(r"<b>([\d.]+%)</b></td>\s*<td[^>]*>([^<]+)", reply.text)
    alert, override = ("20.0%", "1 of 5"), ("100.0%", "1 of 1")
    assert bars == [alert, override, alert, ("0.0%", "0 of 1"), override]
    file = await world.browser.get(link(reply, "Export CSV"))
    assert "2025-03,alerts,1,calls,5,20.0" in file.text
    assert "Nothing matches" in (await filtered(world, "rates", until="2025-02-28")).text
