"""The calculator, over HTTP and in a browser."""

import io
import sqlite3
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader
from selectolax.lexbor import LexborHTMLParser

from cds_service.api.score import EXAMPLE
from scoring.vocabulary import INPUTS
from tests.rigs.accessibility import overflows, violations
from tests.rigs.servers import NODULE_CDS, run_server

REPORT = """CT CHEST
FINDINGS: A 5 mm solid nodule in the right lower lobe.
There is a 14 x 11 mm spiculated solid
nodule in the left upper lobe. Mild emphysema.
"""
# Two models with ranges, a question, disagreements, growth and more inputs than a print lists.
CROWDED = {
    "long_axis_mm": "18", "short_axis_mm": "15", "prior_long_axis_mm": "12", "volume_mm3": "2400",
    "days_since_prior": "100", "suv_max": "6", "age": "80", "smoking": "current",
    "reported_action": "ct", "reported_months": "3", "scan_date": "2026-12-01",
} | dict.fromkeys(
    ("spiculated", "lobulated", "vacuole", "pleural_indentation", "emphysema", "fibrosis",
     "family_lung_cancer", "carcinogen_exposure", "adenopathy", "significant_finding"),
    "yes",
)  # fmt: skip


@pytest.fixture(scope="module")
def ledger_file(tmp_path_factory):
    return tmp_path_factory.mktemp("calculator") / "ledger.db"


@pytest.fixture(scope="module")
def url(ledger_file):
    command = [NODULE_CDS, "serve", "--dev", "--database", f"sqlite:///{ledger_file}"]
    with run_server(command) as server:
        yield server.url


def post(url, status=200, **typed):
    response = httpx.post(f"{url}/calculator", data=typed, trust_env=False, timeout=30)
    assert response.status_code == status
    return LexborHTMLParser(response.text)


def words(page, selector):
    return " ".join(page.css_first(selector).text().split())


def filled(page):
    fields = page.css("#inputs input:not([type=radio]), #inputs input[checked]")
    return {
        it.attributes["name"]: it.attributes["value"] for it in fields if it.attributes["value"]
    }


def test_the_front_page_offers_every_input_and_may_load_nothing_from_outside(url):
    response = httpx.get(url, trust_env=False)
    assert {it.attributes["name"] for it in LexborHTMLParser(response.text).css("[name]")} > {
        *INPUTS
    }
    policy = response.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert response.headers["cache-control"] == "no-store"


def test_the_papers_example_gives_what_the_api_does_and_is_not_stored(url, ledger_file):
    (nodule,) = httpx.post(f"{url}/api/score", json=EXAMPLE, trust_env=False).json()["nodules"]
    decision = words(post(url, example=""), "#decision")
    assert "81.6% LIONS PREY" in decision
    assert "{low:.1%} to {high:.1%} Brock".format(**nodule["scores"]["brock"]) in decision
    with closing(sqlite3.connect(ledger_file)) as database:
        assert database.execute("SELECT count(*) FROM records").fetchone() == (0,)


def test_what_is_left_empty_is_unknown_or_assumed_and_the_page_says_which(url):
    page = post(url, long_axis_mm="1 cm", age="52", lobe="LLL", spiculated="no")
    assert "Has the patient ever smoked?" in words(page, "#decision")
    assert words(page, "#state-smoking") == "Unknown"
    assert words(page, "#state-emphysema") == "Assumed no"
    assert "scan of" not in words(page, "#note")


@pytest.mark.parametrize(
    ("guideline", "marks"), [("fleischner-2017", ["5%", "65%"]), ("bts-2015", ["10%", "70%"])]
)
def test_the_scale_has_the_guidelines_thresholds(url, guideline, marks):
    page = post(url, long_axis_mm="12", guideline=guideline)
    assert [it.text() for it in page.css(".headline .scale text")] == [*marks, "100%"]
    assert ("ACCP" in page.css_first(".headline").text()) == (guideline == "fleischner-2017")


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ({"age": "560"}, "Age must be a number from 0 to 120 years"),
        ({"short_axis_mm": "15"}, "Short axis is more than the nodule's size"),
        ({"scan_date": "2199-01-01"}, "Date of the scan cannot be in the future"),
        ({"sex": '"><i>'}, "Sex must be one of female, male"),
    ],
)
def test_a_mistake_is_named_and_gives_no_result(url, typed, told):
    page = post(url, 422, long_axis_mm="12", **typed)
    assert told in words(page, "#decision")
    assert not page.css(".risk, .model")


def test_a_report_fills_the_form_with_its_worst_nodule_and_keeps_the_patient(url):
    page = post(url, read="", report=REPORT, age="66", suv_max="9")
    assert filled(page).items() > {
        "long_axis_mm": "14", "short_axis_mm": "11", "lobe": "LUL", "spiculated": "yes",
        "nodule_count": "2", "emphysema": "yes", "age": "66",
    }.items()  # fmt: skip
    assert "suv_max" not in filled(page)
    assert "spiculated solid nodule in the left upper lobe" in words(page, "mark")
    other = page.css("button[name=read]")[-1].attributes["value"]
    assert filled(post(url, read=other, report=REPORT))["lobe"] == "RLL"


@pytest.mark.parametrize(
    ("report", "why"), [("", "has no text"), ("No pulmonary nodules.", "No lung nodule was found")]
)
def test_a_report_without_a_nodule_changes_nothing_and_says_why(url, report, why):
    page = post(url, read="", report=report, long_axis_mm="9")
    assert why in words(page, "[role=alert]")
    assert filled(page) == {"long_axis_mm": "9"}


def test_the_patients_sheet_counts_a_range_in_people(url):
    page = post(url, print="patient", **filled(post(url, example="")))
    counts = [len(page.css(f".crowd > svg use.{it}")) for it in ("with", "perhaps", "without")]
    assert counts == [32, 30, 38]
    assert "between 32 and 62 would have cancer" in words(page, ".lead")


def test_it_is_worked_by_keyboard_and_every_state_is_accessible(url, page):
    keys = page.keyboard
    page.goto(url)
    assert violations(page) == []
    page.reload()
    for key in ("Tab", "Tab", "Tab", "1", "2", "Tab", "Tab", "ArrowRight", "Enter"):
        keys.press(key)
    expect(page.locator("#decision h2")).to_have_text("12 mm part-solid lung nodule")
    expect(page.get_by_role("radio", name="Part-solid")).to_be_focused()
    page.get_by_label("Age", exact=True).press_sequentially("60")
    page.get_by_role("link", name="How large is the solid part?").press("Enter")
    keys.type("30")
    expect(page.locator("#state-solid_part_mm")).to_have_text("Is more than the nodule's size")
    assert violations(page) == []

    page.get_by_label("Text of a radiology report").fill(REPORT)
    page.get_by_role("button", name="Fill in from the report").press("Enter")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    expect(page.locator("#decision h2")).to_have_text("14 mm solid LUL nodule")
    page.get_by_role("button", name="Copy for the note").press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "Next step: PET/CT" in page.evaluate("navigator.clipboard.readText()")
    assert violations(page) == []
    assert not overflows(page, 320)

    page.context.set_offline(True)
    page.get_by_label("Age", exact=True).fill("70")
    expect(page.locator("#decision")).to_contain_text("did not answer")
    expect(page.locator(".risk, .model")).to_have_count(0)


def test_each_print_is_one_page_even_when_crowded(url, page):
    for sheet in ("board", "patient"):
        html = post(url, print=sheet, **CROWDED).html
        page.goto(url)
        page.set_content(html)
        expect(page.locator(".risk, .crowd").first).to_be_visible()
        for paper in ("A4", "Letter"):
            assert len(PdfReader(io.BytesIO(page.pdf(format=paper))).pages) == 1
        assert violations(page) == []
        assert not overflows(page, 320)
