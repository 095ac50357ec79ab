import pytest

from tests.cds_service.smart.world import run_world


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path / 'ledger.db'}"


@pytest.fixture
async def world(sqlite):
    async with run_world(sqlite) as running:
        yield running
