from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.cds_service.pages.ward import open_ward
from tests.rigs.shared_page import page, shared_page  # noqa: F401 (fixtures)

expect.set_options(timeout=30_000)  # for a busy machine


@pytest.fixture
def ward_with(tmp_path):
    """Opens a ward with these resources and site settings. All of one test share a ledger."""
    with ExitStack() as stack:
        yield lambda resources, **site: stack.enter_context(open_ward(tmp_path, resources, **site))
