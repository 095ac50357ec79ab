from contextlib import AsyncExitStack

import pytest

from tests.cds_service.hooks.clinic import open_clinic


@pytest.fixture
async def clinic_with(tmp_path):
    """Opens a clinic with these resources and site settings. All of one test share a ledger."""
    async with AsyncExitStack() as stack:

        async def opened(resources=(), **site):
            return await stack.enter_async_context(open_clinic(tmp_path, resources, **site))

        yield opened
