"""The app in Chromium, launched through oidc-provider, on Medplum's FHIR server."""

import base64
import csv
import datetime as dt
import html
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import httpx
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from cds_service.cli import main
from tests import charts
from tests.end_to_end.hospital import model_of, percent_of
from tests.end_to_end.smart_hospital import DOCTOR, SECRET, SITES, run_smart_hospital
from tests.rigs.accessibility import overflows, violations
from tests.rigs.servers import wait_for
from tests.rigs.shared_page import WAIT_MS

# The LIONS PREY paper's figure for its example of 42 pack-years, and its coefficient.
PAPERS_PERCENT, PER_PACK_YEAR = 81.6, 0.017
STAY = {"follow_redirects": False}
SCRIPT = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    with run_smart_hospital(tmp_path_factory.mktemp("hospital")) as running:
        yield running


def admit(hospital, patient):
    hospital.ehr.store(*charts.lions_prey_patient(patient))
    return patient


def shows(locator, text):
    expect(locator).to_contain_text(text, timeout=WAIT_MS)


def correct(page, name, value):
    page.locator(f"#input-{name}").fill(value)
    page.get_by_role("button", name="Sign and save").first.click()
    shows(page.locator("#outcome"), "Saved.")


def test_from_a_card_through_a_correction_to_the_server_and_the_next_card(hospital, page):
    patient = admit(hospital, "corrected")
    card = hospital.card(patient)
    [link] = card["links"]
    assert f"LIONS PREY {PAPERS_PERCENT}%" in card["summary"]
    assert (link["type"], patient in link["appContext"]) == ("smart", False)

    page.goto(hospital.launch(patient, link=link))
    shows(page.locator("main"), f"{PAPERS_PERCENT}%")
    shows(page.locator("header"), DOCTOR)
    correct(page, "pack_years", "5")

    def corrected():  # Only the launch's token may write, so this is its work.
        risks = hospital.ehr.search(f"RiskAssessment?subject=Patient/{patient}")
        risks = [it for it in risks if it["status"] == "final"]
        percents = [percent_of(it) for it in risks if model_of(it) == "lions-prey"]
        return [it for it in percents if it != PAPERS_PERCENT]

    [percent] = wait_for(corrected, "the new RiskAssessment", 60)
    odds = PAPERS_PERCENT / (100 - PAPERS_PERCENT) * math.exp(PER_PACK_YEAR * (5 - 42))
    assert percent == pytest.approx(100 * odds / (1 + odds), abs=0.15)
    shows(page.locator("main"), f"{percent}%")
    assert f"LIONS PREY {percent}%" in hospital.card(patient)["summary"]
    log = (hospital.folder / "log").read_text()
    assert [it for it in (patient, SECRET, page.url.split("/")[4]) if it in log] == []


@pytest.mark.parametrize("site", ["secret", "signed", "v1"])
def test_confidential_clients_and_smart_1(hospital, site):
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
        reply = client.get(hospital.launch(admit(hospital, f"of-{site}"), site))
    assert f"{PAPERS_PERCENT}%" in reply.text
    assert "Could not be read" not in reply.text


def test_a_standalone_launch(hospital, page):
    hospital.sign_in(reply={"patient": admit(hospital, "alone")})
    page.goto(f"{hospital.url}/smart/launch")
    assert violations(page) == []
    with page.expect_request(re.compile(r"/auth\?.*scope=launch%2Fpatient")):
        page.get_by_role("link", name="public").click()
    shows(page.locator("h1"), "alone")


def test_a_launch_is_begun_on_one_process_and_finished_on_another(hospital, page):
    address = hospital.launch(admit(hospital, "moved"))
    page.goto(address.replace(hospital.url, hospital.replica))
    assert page.url.startswith(hospital.url)
    page.goto(page.url.replace(hospital.url, hospital.replica))
    correct(page, "pack_years", "5")


def test_a_token_is_renewed_once_though_two_processes_need_it(hospital):
    """oidc-provider revokes the whole grant if a refresh token is used twice."""
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
        reply = client.get(hospital.launch(admit(hospital, "renewed"), firstSeconds=1), **STAY)
        while not reply.next_request.url.path.startswith("/app/"):
            reply = client.send(reply.next_request, **STAY)
        time.sleep(1.1)  # for the first token to expire
        addresses = [it + reply.next_request.url.path for it in (hospital.url, hospital.replica)]
        with ThreadPoolExecutor(4) as pool:
            pages = [it.text for it in pool.map(client.get, addresses * 2)]
    assert all(f"{PAPERS_PERCENT}%" in it for it in pages)


def test_two_patients_in_one_browser_never_mix(hospital, page):
    other = page.context.new_page()
    page.goto(hospital.launch(admit(hospital, "left")))
    other.goto(hospital.launch(admit(hospital, "right")))
    correct(page, "pack_years", "5")
    other.reload()
    shows(page.locator("h1"), "left")
    shows(other.locator("h1"), "right")
    expect(other.locator("#input-pack_years")).to_have_value("42")
    assert f"{PAPERS_PERCENT}%" in hospital.card("right")["summary"]
    assert f"{PAPERS_PERCENT}%" not in hospital.card("left")["summary"]


def test_in_an_iframe_where_third_party_cookies_are_blocked(hospital, page):
    page = page.context.new_page()  # so that the blocking ends with this test
    blocking = page.context.new_cdp_session(page)
    blocking.send("Network.enable")
    blocking.send("Network.setCookieControls", {"enableThirdPartyCookieRestriction": True})
    ordinary = {"domain": "127.0.0.1", "path": "/", "sameSite": "None", "secure": True}
    page.context.add_cookies([{"name": "third-party", "value": "1", **ordinary}])
    address = hospital.launch(admit(hospital, "inside"), "framed")
    with page.expect_response(re.compile("/app/")) as opening:
        page.goto(f"{hospital.auth}/frame?{urlencode({'src': address})}")
    assert re.fullmatch(r"patient=[\w-]+", opening.value.request.all_headers()["cookie"])
    correct(page.frame_locator("iframe"), "pack_years", "5")


def test_a_site_that_names_no_ancestor_cannot_be_framed(hospital, page):
    reply = page.goto(hospital.launch(admit(hospital, "outside")))
    assert reply.headers["content-security-policy"].endswith("frame-ancestors 'none'")


def test_a_replayed_callback_opens_nothing(hospital, page):
    with page.expect_request(re.compile("/smart/callback")) as seen:
        page.goto(hospital.launch(admit(hospital, "replayed")))
    callback, opened = seen.value, page.url
    cookie = {"cookie": callback.all_headers()["cookie"]}
    assert httpx.get(callback.url, headers=cookie, trust_env=False).status_code == 400

    assert page.goto(callback.url).status == 400
    shows(page.locator("main"), "open Nodule CDS again from the patient's chart")
    assert (violations(page), overflows(page, 375)) == ([], False)
    assert page.goto(opened).status == 200


@pytest.mark.parametrize("site", ["public", "framed"])
def test_a_save_that_another_site_forges_changes_nothing(hospital, page, site):
    """Even with the page's own fields, and at a site whose cookie is SameSite=None."""
    patient = admit(hospital, f"forged-{site}")
    page.goto(hospital.launch(patient, site))
    fields = page.evaluate("Object.fromEntries(new FormData(document.getElementById('inputs')))")
    fields |= {"act": "save", "pack_years": "5"}
    action = page.evaluate("document.getElementById('inputs').action")
    inputs = "".join(f'<input name="{k}" value="{html.escape(v)}">' for k, v in fields.items())

    forger = page.context.new_page()
    forger.goto(f"{hospital.auth}/frame?src=about:blank")
    forger.set_content(f'<form method="post" action="{action}">{inputs}<button>Go</button></form>')
    with forger.expect_response(action) as answer:
        forger.get_by_role("button").click()
    assert answer.value.status == 403

    page.evaluate("document.querySelector('#inputs [name=csrf]').value = 'guessed'")
    page.locator("#input-pack_years").fill("5")
    shows(page.locator("#decision"), "nothing was saved")
    assert f"{PAPERS_PERCENT}%" in hospital.card(patient, site)["summary"]


def test_a_report_full_of_html_stays_text(hospital, page):
    scan = charts.study("marked", dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7))
    text = f"FINDINGS: {SCRIPT}\nA 14 mm solid nodule in the left upper lobe {SCRIPT}.\n"
    form = {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}
    hospital.ehr.store(
        charts.patient("marked") | {"name": [{"family": SCRIPT}]},
        scan,
        charts.report("marked", scan, presentedForm=[form]),
    )
    page.goto(hospital.launch("marked"))
    shows(page.locator("h1"), SCRIPT)
    shows(page.locator("mark").first, "14 mm solid nodule")
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("link", name="Open the report").first.click()
    shows(page.locator("main"), f"FINDINGS: {SCRIPT}")
    assert page.locator("main img, main script").count() == 0


def test_an_auditor_filters_reads_a_story_and_exports_by_keyboard(hospital, page):
    hospital.card(admit(hospital, "audited"), "secret")
    hospital.sign_in("Practitioner/auditor", roles=["nodule-cds.secret.auditor"])
    page.goto(f"{hospital.url}/audit")
    page.get_by_role("link", name="secret").press("Enter")
    page.get_by_label("Patient id").fill("audited")
    with page.expect_navigation():
        page.get_by_label("Patient id").press("Enter")
    assert "audited" not in page.url
    shows(page.locator("table"), f"{PAPERS_PERCENT}%")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").press("Enter")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert {it["patient"] for it in rows} == {"audited"}

    for link, words in (
        ("Story", "pack_years = 42"),
        ("Events", "Sign-in as auditor"),
        ("Alert rates", "Override rate"),
        ("Assessments", "LIONS PREY"),
    ):
        page.get_by_role("link", name=link).first.press("Enter")
        shows(page.locator("main"), words)
        page.wait_for_load_state()
        assert (violations(page), overflows(page, 375), overflows(page, 900)) == ([], False, False)
    page.get_by_role("button", name="Sign out").press("Enter")
    shows(page.locator("h1"), "You are signed out")


@pytest.mark.parametrize("role", ["public.navigator", "secret.auditor"])
def test_neither_a_navigator_nor_another_sites_auditor_is_an_auditor(hospital, page, role):
    hospital.sign_in("Practitioner/staff", roles=[f"nodule-cds.{role}"])
    assert page.goto(f"{hospital.url}/staff/public/audit/events").status == 403
    shows(page.locator("main"), "the role of auditor")


def test_doctor_finds_each_sites_endpoints_and_keys(hospital):
    command = ["doctor", "--config", str(hospital.folder / "cds.toml")]
    with ThreadPoolExecutor(1) as pool:  # Playwright holds this thread's event loop.
        output = pool.submit(CliRunner().invoke, main, command).result().output
    assert output.count(f"ok    app launch: {hospital.auth}/auth") == len(SITES), output
    assert output.count("ok    staff sign-in") == len(SITES)
