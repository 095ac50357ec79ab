from concurrent.futures import ThreadPoolExecutor

import pytest

from cds_service.cohort import executor
from cds_service.cohort.sweep import server
from tests.rigs.bulk_ehr import BulkEhr


@pytest.fixture(autouse=True)
def _without_waiting(monkeypatch):
    """Threads stand for the worker processes, which test_interruptions.py starts for real."""
    monkeypatch.setattr(executor, "_pool", lambda: ThreadPoolExecutor(1))
    monkeypatch.setattr(server, "RETRY_SECONDS", (0.01, 0.01))


@pytest.fixture
def ehr():
    with BulkEhr().serve() as running:
        yield running
