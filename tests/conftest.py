"""Options and fixtures for all tests."""

import os
import signal
from contextlib import closing
from pathlib import Path

import pytest

from tests.rigs.browser import open_page
from tests.rigs.medplum import run_medplum
from tests.rigs.postgres import run_postgres
from tests.rigs.validators import run_validators


def pytest_addoption(parser):
    parser.addoption(
        "--data", type=Path, metavar="DIR", help="folder of public data for the tests marked `data`"
    )


def pytest_configure(config):
    # A background job ignores Ctrl-C, and would hand that on to the programs that tests interrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "data: reads the folder given by --data")
    folder = config.getoption("data")
    if folder and not folder.is_dir():
        raise pytest.UsageError(f"--data: {folder} is not a folder")


def pytest_collection_modifyitems(config, items):
    """Without --data its tests are deselected, so that a skip always means a missing program."""
    if not config.getoption("data"):
        config.hook.pytest_deselected(items=[it for it in items if it.get_closest_marker("data")])
        items[:] = [it for it in items if not it.get_closest_marker("data")]


def _fail_a_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped when CI=true. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def shared_data(request) -> Path:
    folder = request.config.getoption("data")
    assert folder, "a test that uses shared_data must be marked `data`"
    return folder.resolve()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def medplum():
    """A FHIR server on loopback, empty at the start of each test file."""
    with run_medplum() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'ledger.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def ledger(database_url):
    from cds_service.ledger import Ledger

    with closing(Ledger.open(database_url)) as opened:
        yield opened


@pytest.fixture(scope="session")
def validate_fhir():
    """A function that raises AssertionError if any of three validators objects to a resource."""
    with run_validators() as validate:
        yield validate


@pytest.fixture
def browser_page():
    # Not shared between tests: Playwright holds the thread's event loop while it is open.
    with open_page() as page:
        yield page
