import socket

import httpx
import pytest
from click.testing import CliRunner

from cds_service.cli import main
from tests import charts
from tests.rigs.bulk_ehr import BulkEhr, write_config
from tests.rigs.mock_ehr import MockEhr
from tests.rigs.servers import NODULE_CDS, run_server, wait_for


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "--config FILE"),
        (["--config", "missing.toml", "--port", "0"], "missing.toml: cannot be read"),
        (["--dev", "--config", "a.toml"], "takes no --config"),
        (["--no-write-back"], "go with --dev"),
        (["--dev", "--port", "0", "--database", "sqlite:////no/such/folder/a.db"], "ledger"),
    ],
)
def test_it_refuses_to_start_and_says_why(arguments, says):
    result = CliRunner().invoke(main, ["serve", *arguments], catch_exceptions=False)
    assert result.exit_code == 2
    assert says in result.stderr


@pytest.mark.parametrize("key", ["private_key_file", "client_secret_file"])
def test_the_apps_key_or_secret_is_tried_before_the_start(key, tmp_path):
    (tmp_path / "blank").write_text("\n")
    config = write_config(tmp_path, BulkEhr(), f'smart = {{ client_id = "a", {key} = "blank" }}')
    result = CliRunner().invoke(main, ["serve", "--migrate-only", "--config", str(config)])
    assert (result.exit_code, "blank" in result.stderr) == (2, True)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(main, ["serve", "--dev", "--port", str(taken.getsockname()[1])])
    assert (result.exit_code, "Cannot listen" in result.stderr) == (2, True)


def test_dev_needs_no_jwt_writes_back_and_logs_no_patient(tmp_path):
    log = tmp_path / "log"
    with (
        MockEhr(charts.lions_prey_patient("jane-doe"), token=None).serve() as ehr,
        log.open("w") as output,
        run_server(
            [NODULE_CDS, "serve", "--dev"], cwd=tmp_path, stdout=output, stderr=output
        ) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        templates = http.get("/cds-services").json()["services"][0]["prefetch"]
        request = {
            "hook": "patient-view",
            "hookInstance": "1",
            "fhirServer": ehr.base,
            "context": {"userId": "Practitioner/gp", "patientId": "jane-doe"},
            "prefetch": ehr.prefetch(templates, "jane-doe"),
        }
        # The deadline of `--dev` is the default one, which a loaded machine can miss.
        cards = wait_for(
            lambda: (
                http.post("/cds-services/nodule-risk-patient-view", json=request)
                .json()
                .get("cards")
            ),
            "a card",
        )
        assert "LIONS PREY 81.6%" in cards[0]["summary"]
        wait_for(lambda: ehr.all("RiskAssessment"), "the write-back")
    assert "jane-doe" not in log.read_text()
