"""Schemathesis sends the real service what openapi.json allows, and what it forbids."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz.damage import ROUNDS
from tests.rigs.deployment import Deployment
from tests.rigs.servers import run_server

ROOT = Path(__file__).parents[2]
SIGNING = """
import schemathesis
from cds_service.auth.signing import SigningKey
from tests.rigs import deployment

KEY = SigningKey.from_pem(open("general.pem").read())
deployment.key_of = lambda site: KEY

@schemathesis.auth(refresh_interval=None)
class Signed:
    def get(self, case, context):
        is_hook = case.path.startswith("/cds-services")
        return deployment.hook_header(path=case.path) if is_hook else deployment.auditor_header()

    def set(self, case, data, context):
        case.headers = {**(case.headers or {}), **data}
"""
# A schema cannot say which strings are sizes or dates, nor that a chart must be readable.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "401", "403", "404", "412"]

[[operations]]
include-path-regex = "^/(api/score|fhir/[A-Z][A-Za-z]+)$"
checks.positive_data_acceptance.enabled = false
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schemathesis")
    (folder / "signing.py").write_text(SIGNING)
    (folder / "schemathesis.toml").write_text(CONFIG)
    command = Deployment(folder, f"sqlite:///{folder}/ledger.db").command()
    with run_server(command, stderr=subprocess.DEVNULL) as server:
        yield folder, server.url


@pytest.mark.parametrize("signed", [True, False])
def test_the_service_is_as_its_document_says(service, signed):
    folder, url = service
    phases = "examples,fuzzing,coverage" if ROUNDS > 1 else "examples,fuzzing"
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", ROOT / "openapi/openapi.json"),
        *("--url", url, "--phases", phases, "--max-redirects", "0", "--request-timeout", "60"),
        *("--seed", "1", "--max-examples", str((4 if signed else 1) * ROUNDS), "--no-shrink"),
        *("--generation-database", "none", "--suppress-health-check", "all"),
    ]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{folder}", "NO_PROXY": "127.0.0.1"}
    hooks = {"SCHEMATHESIS_HOOKS": "signing"} if signed else {}
    run = subprocess.run(
        command, cwd=folder, env=environment | hooks, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
