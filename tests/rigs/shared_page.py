"""One browser page for all the tests of a file, since each new one costs a second of CPU.

Not for a file with async tests: Playwright holds the thread's event loop while it is open.
"""

import pytest

from tests.rigs.browser import open_page

WAIT_MS = 60_000  # for a busy machine


@pytest.fixture(scope="module")
def shared_page():
    """In a context of its own making, since only that can open more tabs."""
    with open_page() as opened, opened.context.browser.new_context() as context:
        opened.close()
        context.set_default_timeout(WAIT_MS)
        yield context.new_page()


@pytest.fixture
def page(shared_page):
    size, context = shared_page.viewport_size, shared_page.context
    yield shared_page
    for tab in context.pages[1:]:
        tab.close()
    shared_page.goto("about:blank")
    shared_page.set_viewport_size(size)
    context.set_offline(False)
    context.clear_cookies()
    context.clear_permissions()
