"""Takes the pictures for scripts/screenshots. Every patient is synthetic."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, expect

from tests import charts
from tests.cds_service.hooks.clinic import COLLEAGUE, PATIENT, START
from tests.cds_service.hooks.records import dictated, scan, smoker
from tests.cds_service.pages.ward import REPORT, crowded_site, many_nodules, open_ward
from tests.rigs.browser import open_page
from tests.rigs.servers import NODULE_CDS, run_server

IMAGES = Path(__file__).parents[3] / "docs" / "images"
WIDTHS = (375, 800, 1440)
NAME = {
    "name": [{"given": ["Sam"], "family": "Synthetic"}],
    "identifier": [{"type": charts.concept(f"{charts.HL7}/v2-0203", "MR"), "value": "SYN-0042"}],
}
_person, *_history = charts.lions_prey_patient(PATIENT, START.date())
GROWING = [_person | NAME, *_history]


def save(picture: bytes, path: Path) -> None:
    """With a palette, to keep it small."""
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def _size(page: Page, width: int, height: int) -> None:
    page.set_viewport_size({"width": width, "height": height})


def _opened(page: Page, resources: list, failing: str = "", **site: object) -> Iterator:
    with TemporaryDirectory() as folder, open_ward(folder, resources, **site) as ward:
        if failing:
            ward.ehr.fail(failing, 403)
        ward.browse(page)
        yield ward


def _change(page: Page, label: str, text: str, told: str) -> None:
    page.get_by_label(label, exact=True).fill(text)
    expect(page.locator("#brief")).to_contain_text(told, timeout=30_000)


def states(page: Page) -> Iterator[str]:
    """Brings the page into each state in turn, and names it."""
    for ward in _opened(page, GROWING):
        yield "patient"
        yield from _prints(page, "patient")
        _change(page, "Long axis", "17", "What-if")
        yield "what-if"
        _change(page, "Age", "560", "Check the inputs")
        yield "mistake"
        _change(page, "Age", "58", "What-if")
        ward.tab(COLLEAGUE).save(emphysema="yes")
        page.locator("#signing button").click()
        page.get_by_text("Not saved.", exact=True).wait_for()
        yield "conflict"
        page.locator("#signing button").click()
        page.get_by_text("Saved.", exact=True).wait_for()
        page.locator("details[id]").evaluate_all("(all) => all.forEach((it) => (it.open = true))")
        yield "saved"
        ward.ehr.fail("Observation", 403)
        page.goto(page.url.partition("?")[0])
        yield "stale"
        page.context.clear_cookies()
        page.reload()
        yield "ended"
        page.goto(f"{ward.url}/calculator")
        yield "calculator-empty"
        page.get_by_text("Paste a report").click()
        page.get_by_label("Text of a radiology report").fill(REPORT)
        page.get_by_role("button", name="Fill in from the report").click()
        page.locator("mark").first.wait_for()
        yield "calculator-report"
    for _ in _opened(page, [charts.patient(PATIENT) | NAME, *dictated(-10, REPORT)]):
        yield "unknown"
        yield from _prints(page, "unknown")
        page.get_by_role("link", name="Open the report").first.click()
        yield "report"
    for _ in _opened(page, many_nodules(12)):
        yield "many"
        yield from _prints(page, "many")
    with TemporaryDirectory() as folder:
        resources, files = crowded_site(folder)
        for _ in _opened(page, resources, model_files=files):
            yield "fitted"
            yield from _prints(page, "fitted")
    for _ in _opened(page, smoker() + scan(-10, 4, composition="ground-glass")):
        yield "no-step"
    for _ in _opened(page, smoker()):
        yield "empty"
    for _ in _opened(page, smoker(), failing="GET"):
        yield "unreadable"


def _prints(page: Page, name: str) -> Iterator[str]:
    for link, sheet in (("Tumour-board summary", "board"), ("Patient sheet", "sheet")):
        page.get_by_role("link", name=link).click()
        yield f"{name}-{sheet}"
        page.get_by_role("link", name="Back").click()


def for_review(page: Page, folder: Path) -> None:
    for name in states(page):
        page.wait_for_load_state()
        for width in WIDTHS:
            _size(page, width, 900)
            _size(page, width, page.evaluate("document.documentElement.scrollHeight"))
            page.screenshot(path=folder / f"{name}-{width}.png")
        if name.endswith(("board", "sheet")):
            page.pdf(path=folder / f"{name}.pdf", format="A4")


def for_docs(page: Page) -> None:
    sizes = {
        "patient": (1400, 960),
        "patient-board": (830, 1000),
        "patient-sheet": (830, 1000),
        "unknown": (1280, 760),
        "calculator-report": (375, 760),
    }
    for name in states(page):
        if name in sizes:
            page.wait_for_load_state()
            _size(page, *sizes.pop(name))
            page.evaluate("scrollTo(0, 0)")
            save(page.screenshot(), IMAGES / f"{name}.png")
        if not sizes:
            break
    with run_server([NODULE_CDS, "demo"], stdout=DEVNULL) as demo:
        _size(page, 1440, 900)
        page.goto(demo.url)
        save(page.get_by_role("article", name="Card").screenshot(), IMAGES / "card.png")
        page.get_by_role("link", name="Worklist").click()
        page.wait_for_url("**/staff/demo/worklist")
        save(page.screenshot(full_page=True), IMAGES / "worklist.png")
        _size(page, 1280, 620)
        page.goto(f"{demo.url}/audit")
        save(page.screenshot(), IMAGES / "audit.png")


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else IMAGES
    target.mkdir(parents=True, exist_ok=True)
    with open_page() as browser_page:
        for_docs(browser_page) if target is IMAGES else for_review(browser_page, target)
