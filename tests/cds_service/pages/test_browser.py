"""The patient's page in Chromium: its script, the keyboard, and axe-core."""

import io

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from tests import charts
from tests.cds_service.hooks.clinic import PATIENT
from tests.cds_service.hooks.records import MEDIUM, dictated, smoker
from tests.cds_service.pages.screenshots import states
from tests.cds_service.pages.ward import REPORT, mayo
from tests.rigs.accessibility import overflows, violations

MARKUP = """<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>"""


def tab_to(page, locator):
    """By the Tab key alone."""
    target = locator.element_handle()
    for _ in range(120):
        page.keyboard.press("Tab")
        if target.evaluate("(it) => it === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {locator}")


def test_a_change_is_tried_saved_and_closed_by_keyboard(ward_with, page):
    ward, keys, risk = ward_with(MEDIUM), page.keyboard, page.locator(".headline b")
    ward.browse(page)
    size = page.get_by_label("Long axis", exact=True)
    tab_to(page, size)
    keys.type("20")
    keys.press("Enter")  # which must not sign
    expect(risk).to_have_text(mayo(66, 20))
    expect(size).to_be_focused()
    tab_to(page, page.locator("[name=spiculated][value=yes]"))
    keys.press("Space")
    expect(risk).to_have_text(mayo(66, 20, spiculated=True))
    keys.press("Delete")
    expect(risk).to_have_text(mayo(66, 20))
    assert ward.corrections() == ()

    tab_to(page, page.locator("#signing button"))
    keys.press("Enter")
    expect(page.locator("#outcome .good")).to_be_focused()
    assert mayo(66, 20) in ward.card()
    page.wait_for_load_state()
    tab_to(page, page.get_by_text("Close follow-up"))
    for key in ("Enter", "Tab", "ArrowDown", "Tab", "Enter"):
        keys.press(key)
    expect(page.locator(".step")).to_contain_text("the nodule is benign")


def test_a_choice_is_taken_back_and_a_double_press_saves_once(ward_with, page):
    ward = ward_with(MEDIUM)
    ward.browse(page)
    page.get_by_text("Text for the note").click()
    spiculated, risk = page.locator("[name=spiculated][value=yes]"), page.locator(".headline b")
    for is_chosen in (True, False, True):
        spiculated.click()
        expect(risk).to_have_text(mayo(66, 12, spiculated=is_chosen))
    expect(page.locator("#note")).to_be_visible()
    page.locator("#signing button").evaluate("(it) => { it.click(); setTimeout(() => it.click()) }")
    expect(page.locator("#outcome")).to_contain_text("Later cards will respect it")
    assert len(ward.corrections()) == 1


def test_a_session_that_has_ended_leaves_no_result_on_the_screen(ward_with, page):
    ward_with(MEDIUM).browse(page)
    page.context.clear_cookies()
    page.get_by_label("Age", exact=True).fill("70")
    expect(page.locator("#decision")).to_contain_text("This session has ended")
    expect(page.locator(".risk, .model")).to_have_count(0)


def test_markup_in_a_report_a_name_or_a_comment_stays_text(ward_with, page):
    person = charts.patient(PATIENT, name=[{"text": MARKUP}])
    text = REPORT.replace("upper lobe.", f"upper lobe {MARKUP}.", 1) + MARKUP
    ward = ward_with([*smoker(), person, *dictated(-10, text)])
    ward.tab().act("scan", date="2026-01-01", long_axis_mm="12", comment=MARKUP)
    ward.browse(page)

    def check(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text("<img src=x onerror=")
        assert page.locator("main img, main script").count() == 0 and page.title() != "ran"

    page.get_by_label("Age", exact=True).fill(MARKUP[:40])
    expect(page.locator("#brief")).to_contain_text("Check the inputs")
    check("h1", "blockquote mark", "#corrections q")
    address = page.url
    for link, selector in (
        ("Open the report", ".report"),
        ("Tumour-board summary", ".letterhead"),
        ("Patient sheet", ".letterhead"),
    ):
        page.goto(address)
        page.get_by_role("link", name=link).first.click()
        check(selector)


def test_every_state_is_accessible_and_fits_a_phone_and_each_print_is_one_page(page):
    # The others differ from one of these only in their words.
    audited = {
        "patient-board", "mistake", "conflict", "saved", "stale", "unknown", "unknown-sheet",
        "report", "many", "fitted", "empty",
    }  # fmt: skip
    for name in states(page):
        page.wait_for_load_state()
        for paper in ("A4", "Letter") if name.endswith(("board", "sheet")) else ():
            assert len(PdfReader(io.BytesIO(page.pdf(format=paper))).pages) == 1, name
        if name in audited:
            audited.remove(name)
            assert violations(page) == [], name
        assert not any(overflows(page, width) for width in (320, 800, 1280)), name
        if name == "fitted":
            assert page.locator(".risk").count() == 7
            for width in (375, 800):
                page.set_viewport_size({"width": width, "height": 800})
                parts = (".headline", ".step", ".risk:not(.headline)")
                tops = [page.locator(it).first.bounding_box()["y"] for it in parts]
                assert tops == sorted(tops)
    assert not audited
