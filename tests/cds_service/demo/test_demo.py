"""The demo, run as its command and used in a browser."""

import datetime as dt
import subprocess

import httpx
import pytest
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from cds_service.demo.patients import STORIES, chart_of
from tests.rigs.accessibility import violations
from tests.rigs.servers import NODULE_CDS, run_server, wait_for


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    output = tmp_path_factory.mktemp("demo") / "output"
    with output.open("w") as file, run_server([NODULE_CDS, "demo"], stdout=file) as server:
        wait_for(lambda: "Ctrl+C" in output.read_text(), "the demo's tour", 90)
        yield server.url, output.read_text()


def test_it_prints_the_papers_probability_on_a_card_and_as_read_back(demo):
    card, written = demo[1].split("read back from the EHR")
    assert "LIONS PREY 81.6%" in card
    assert '"probabilityDecimal": 81.6' in written


def test_its_service_and_its_ehr_refuse_a_caller_without_a_token(demo):
    for path in ("/cds-services", "/demo/fhir/Patient/speck"):
        assert httpx.get(demo[0] + path, trust_env=False).status_code == 401


def test_a_port_in_use_is_named(demo):
    port = demo[0].rpartition(":")[2]
    result = subprocess.run([NODULE_CDS, "demo", "--port", port], capture_output=True, text=True)
    assert result.returncode == 2
    assert f"port {port}" in result.stderr


@pytest.mark.parametrize(
    ("patient", "words"),
    [
        ("lions-prey", ["card warning", "The models disagree"]),
        ("text-only", ["14 mm solid LUL nodule", "preliminary"]),
        ("speck", ["No card"]),
        ("smoking-unknown", ["Has the patient ever smoked?"]),
        ("overdue", ["card critical"]),
        ("screening", ["Lung-RADS 4A"]),
        ("after-pet", ["nodule: Herder"]),
        ("three-scans", ["<h2>10 mm solid LLL nodule", "grown by 2 mm"]),
        ("recent-cancer", ["Specialist review"]),
        ("in-hand", ["No card"]),
    ],
)
def test_each_patient_shows_what_the_page_says(demo, patient, words):
    page = httpx.get(f"{demo[0]}/?patient={patient}", trust_env=False, timeout=30).text
    assert [it for it in words if it not in page] == []


def test_every_chart_is_valid_fhir(validate_fhir):
    charts = [chart_of(story, name, dt.date(2027, 1, 2)) for name, story in STORIES.items()]
    assert len(charts) >= 8
    for resource in (it for chart in charts for it in chart):
        validate_fhir(resource)


def start(page, demo, patient):
    page.goto(f"{demo[0]}/?patient={patient}")
    page.get_by_role("button", name="Start again").click()
    return page.get_by_label("Card", exact=True), page.get_by_role("region", name="Orders")


def add_draft(page, item):
    page.locator("select[name=item]").select_option(item)
    page.get_by_role("button", name="Add draft").click()


def test_accepting_a_suggestion_places_the_order_and_ends_the_card(demo, page):
    card, orders = start(page, demo, "lions-prey")
    card.get_by_role("button", name="Order PET/CT").click()
    expect(orders.locator(".line")).to_contain_text(["PET/CT"])
    expect(card).to_have_count(0)


def test_a_needless_pet_is_challenged_and_can_be_removed(demo, page):
    card, orders = start(page, demo, "speck")
    add_draft(page, "PET/CT")
    expect(card).to_contain_text("PET/CT is not needed")
    card.get_by_role("button", name="Remove the draft").click()
    expect(orders.locator(".line")).to_have_count(0)


def test_an_overridden_order_can_be_signed(demo, page):
    card, orders = start(page, demo, "screening")
    add_draft(page, "Chest CT in 12 months")
    expect(card).to_contain_text("too late")
    card.get_by_role("button", name="Override").click()
    page.get_by_role("button", name="Sign").click()
    expect(orders.locator(".tag")).to_have_text("active")


def test_a_card_launches_the_app_and_a_correction_changes_the_card(demo, page):
    card, _ = start(page, demo, "lions-prey")
    assert violations(page) == []
    card.get_by_role("link", name="Review or correct").click()
    page.locator("#input-pack_years").fill("5")
    expect(page.locator("#brief")).to_contain_text("What-if", timeout=30_000)
    page.locator("#signing").get_by_role("button", name="Sign and save").click()
    expect(page.locator("#outcome")).to_contain_text("Saved.", timeout=30_000)
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_contain_text("is closed")
    page.go_back()
    expect(page.locator("h1")).to_contain_text("has ended")
    page.goto(demo[0])
    expect(card.get_by_role("heading")).to_contain_text("LIONS PREY")
    expect(card.get_by_role("heading")).not_to_contain_text("81.6%")


def test_the_app_launches_alone_and_an_auditor_sees_that(demo):
    with httpx.Client(base_url=demo[0], trust_env=False, follow_redirects=True, timeout=30) as web:
        chooser = web.get("/smart/launch")
        assert "/app/" in web.get(chooser.url.copy_add_param("story", "overdue")).url.path
        assert "Practitioner/synthetic-auditor" in web.get("/audit").text
        assert "The chart was read for app" in web.get("/staff/demo/audit/events").text


def test_a_navigator_signs_in_to_the_worklist_and_opens_a_patient(demo):
    with httpx.Client(base_url=demo[0], trust_env=False, follow_redirects=True, timeout=60) as web:
        listed = web.get("/demo/worklist").text
        wanted = ("synthetic-navigator", "SYN-1005", "202-555-0104", "Dr Synthetic A", "days late")
        assert [it for it in wanted if it not in listed] == []
        form = LexborHTMLParser(listed).css_first(".navigator form")
        values = {it.attrs["name"]: it.attrs["value"] for it in form.css("input")}
        opened = web.post(form.attrs["action"], data=values | {"act": "open"})
        assert (opened.url.path.startswith("/app/"), "MRN SYN-" in opened.text) == (True, True)
