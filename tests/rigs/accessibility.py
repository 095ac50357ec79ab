"""axe-core, run on what a browser shows."""

import pytest
from playwright.sync_api import Page

from tests.rigs.node import FOLDER

AXE = FOLDER / "node_modules" / "axe-core" / "axe.min.js"
WCAG_21_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]


def violations(page: Page) -> list[str]:
    """Each broken rule of WCAG 2.1 AA, with where. Folded parts are unfolded first."""
    if not AXE.is_file():
        pytest.skip("needs the npm packages: run `npm ci --prefix tests/rigs`")
    page.evaluate("document.querySelectorAll('details').forEach((it) => (it.open = true))")
    page.evaluate(AXE.read_text())  # a script tag would be refused by the page's policy
    found = page.evaluate(
        "(tags) => axe.run({runOnly: tags, resultTypes: ['violations'], preload: false})"
        ".then((it) => it.violations)",
        WCAG_21_AA,
    )
    return [f"{it['id']}: {node['target']}" for it in found for node in it["nodes"]]


def overflows(page: Page, width: int) -> bool:
    """Whether the page must be scrolled sideways at this width."""
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") > width
