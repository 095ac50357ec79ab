"""The worklist in Chromium: the keyboard, axe-core and narrow screens."""

from playwright.sync_api import expect

from tests.cds_service.hooks.records import scan, smoker
from tests.cds_service.pages.test_browser import MARKUP, tab_to
from tests.cds_service.worklist.desk import named, sign_in, view
from tests.rigs.accessibility import overflows, violations


def check(page):
    assert violations(page) == []
    assert not any(overflows(page, width) for width in (375, 800, 1440))
    assert page.title() != "ran"
    page.reload()


def test_a_row_is_found_taken_noted_and_closed_by_keyboard(seen, browser_page):
    (ward, desk), page, keys = seen([]), browser_page, browser_page.keyboard
    page.set_default_timeout(30_000)
    page.context.add_cookies([{"name": "navigator", "value": sign_in(ward), "url": ward.url}])
    page.goto(ward.url + desk.entry.path)
    expect(page.get_by_text("No patients yet")).to_be_visible()
    check(page)

    def press(*names):
        with page.expect_navigation():
            for name in names:
                keys.press(name)

    ward.ehr.add(*named(smoker() + scan(-60, 12), name=[{"text": MARKUP}]))
    view(ward)
    tab_to(page, page.get_by_label("Name, record number"))
    keys.type("77042")
    press("Enter")
    expect(page.locator("tbody th a")).to_have_text(MARKUP)
    check(page)

    tab_to(page, page.get_by_role("button", name="Take"))
    press("Enter")
    expect(page.get_by_role("status")).to_be_focused(timeout=30_000)
    tab_to(page, page.get_by_label("Outcome"))
    press("ArrowDown", "Tab", "Enter")
    expect(page.locator(".history")).to_contain_text("spoke with the patient")
    check(page)

    tab_to(page, page.locator("#act-close summary"))
    press("Enter", "Tab", "ArrowDown", "Tab", "Enter")
    expect(page.locator(".nodules")).to_contain_text("the nodule is benign")
    assert view(ward) == []
