"""The real `serve` process: killed, crowded, cut off from its ledger, and read by Medplum."""

import asyncio
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from sqlalchemy import text

from benchmarks import crashes
from cds_service.ledger import outbox
from cds_service.ledger.verify import verify
from tests.cds_service.audit.history import write_history
from tests.rigs.deployment import Deployment, auditor_header, hook_header
from tests.rigs.mock_ehr import MockEhr
from tests.rigs.node import run_node
from tests.rigs.outages import hung, stopped
from tests.rigs.servers import run_server, wait_for
from tests.rigs.service import PATIENT_VIEW
from tests.visits import SITE, stored

# PostgreSQL's own error for a full disk, raised by every insert.
FILL_POSTGRES = """
CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
CREATE TRIGGER no_room BEFORE INSERT ON records EXECUTE FUNCTION no_room();
CREATE TRIGGER no_room BEFORE INSERT ON probes EXECUTE FUNCTION no_room()
"""


@pytest.fixture
def client():
    with httpx.Client(timeout=60, trust_env=False) as client:
        yield client


def call(client, server, body):
    return client.post(server.url + PATIENT_VIEW, json=body, headers=hook_header())


def waiting(ledger):
    with ledger.database.snapshot() as connection:
        return outbox.waiting(connection, SITE)


def test_nothing_is_lost_or_doubled_by_kills_and_a_flaky_ehr(tmp_path, database_url):
    result = crashes.run(tmp_path, database_url, calls=90, kills=2, seed=1, step=0.75, late=0)
    assert not +result.faults
    counts = result.counts
    assert (counts["kills"], counts["cards received"]) == (2, 90)
    # Two a patient, and more where a call with the old size is overtaken by one with the new.
    assert counts["assessments"] >= 18
    assert all(counts[f"writes {it}"] for it in ("failed", "stalled", "dropped"))


def test_fifty_identical_calls_at_once_give_one_assessment_and_one_write(
    tmp_path, database_url, ledger, client
):
    with MockEhr().serve() as ehr, ExitStack() as stack, ThreadPoolExecutor(50) as callers:
        deployment = Deployment(tmp_path, database_url, ehr)
        servers = [stack.enter_context(run_server(deployment.command())) for _ in range(2)]
        for server in servers:  # so that neither is still starting while the other answers
            client.get(f"{server.url}/healthz").raise_for_status()
        body = deployment.call("p1")
        replies = list(callers.map(lambda server: call(client, server, body), servers * 25))
        wait_for(lambda: not waiting(ledger), "the outbox to empty")

    indicators = sorted(it.json()["cards"][0]["indicator"] for it in replies)
    assert indicators == ["info"] * 49 + ["warning"]
    assert len(stored(ledger, "assessment")) == 1
    models = sorted(it["method"]["coding"][0]["code"] for it in ehr.all("RiskAssessment"))
    assert models == ["lions-prey", "mayo"]
    assert (ehr.count("POST RiskAssessment"), ehr.count("POST Provenance")) == (2, 1)


@contextmanager
def unwritable(server):
    """The kernel refuses the server's every write to a file, as it does on a full disk."""
    limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    yield
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)


@contextmanager
def full_postgres(ledger):
    with ledger.database.transaction() as connection:
        connection.exec_driver_sql(FILL_POSTGRES)
    yield
    with ledger.database.transaction() as connection:
        connection.exec_driver_sql("DROP FUNCTION no_room CASCADE")


def test_an_outage_of_the_ledger_is_told_and_passes_without_a_restart(
    tmp_path, database_url, ledger, client, request
):
    deployment = Deployment(tmp_path, database_url, deadline_ms=1000)
    with run_server(deployment.command()) as server:

        def works(patient):
            is_ready = client.get(f"{server.url}/readyz").is_success
            return is_ready and call(client, server, deployment.call(patient)).json().get("cards")

        cards = wait_for(lambda: works("p1"), "a card")
        # These words come from the call's deadline, and not from the driver's longer limit.
        outages = [(hung(ledger), "did not answer in time")]
        if not ledger.database.is_sqlite:
            postgres = request.getfixturevalue("postgres")
            outages += [(it, "unavailable") for it in (full_postgres(ledger), stopped(postgres))]
        elif hasattr(resource, "prlimit"):  # Linux
            outages.append((unwritable(server), "unavailable"))
        for outage, cause in outages:
            with outage:
                refusal = call(client, server, deployment.call("refused"))
                assert refusal.status_code == 503
                assert cause in refusal.json()["issue"][0]["diagnostics"]
                assert client.get(f"{server.url}/readyz").status_code == 503
                assert client.get(f"{server.url}/healthz").status_code == 200
            cards += wait_for(lambda: works("p1"), "the service to recover")

    kept = stored(ledger, "card", "reminder")
    assert {it["uuid"] for it in cards} <= {it.summary.uuid for it in kept}
    assert not stored(ledger, patient="refused")
    with ledger.database.snapshot() as connection:
        assert list(verify(connection)) == []


def test_medplums_client_pages_through_the_api(tmp_path, database_url, ledger, client):
    asyncio.run(write_history(ledger))
    token = auditor_header()["Authorization"].removeprefix("Bearer ")
    command = Deployment(tmp_path, database_url).command()
    with run_node("fhir_client.mjs") as medplum, run_server(command) as server:
        for kind, query in (
            ("RiskAssessment", "date=ge2025-03-01T10:00:00%2B01:00&_sort=-probability"),
            ("Provenance", "recorded=2025"),
            ("AuditEvent", "date=2025&_sort=-date"),
        ):
            job = {"baseUrl": f"{server.url}/", "accessToken": token, "kind": kind}
            got = medplum.ask(job | {"query": f"{query}&_count=3"})
            whole = client.get(f"{server.url}/fhir/{kind}?{query}", headers=auditor_header()).json()
            assert len(got["pages"]) == -(-whole["total"] // 3) > 1
            resources = [it["resource"] for it in whole["entry"]]
            assert [it for page in got["pages"] for it in page] == resources
            assert got["read"] == resources[0]


def test_no_token_and_no_patient_data_is_in_a_log_or_an_error(
    tmp_path, database_url, ledger, client
):
    patient, log = "patient-7f3a9c", tmp_path / "log"
    with MockEhr().serve() as ehr, log.open("w") as file:
        ehr.fail("POST RiskAssessment", 422)
        deployment = Deployment(tmp_path, database_url, ehr)
        body = deployment.call(patient)
        body["fhirAuthorization"]["access_token"] = "token-51d2e8"
        with run_server(deployment.command(), stdout=file, stderr=file) as server:
            api, auditor = f"{server.url}/fhir/RiskAssessment", auditor_header()
            assert call(client, server, body).json()["cards"]
            assert client.get(f"{api}?patient={patient}", headers=auditor).json()["entry"]
            wait_for(lambda: waiting(ledger)[0].due_at is None, "a dead letter")
            errors = [
                call(client, server, deployment.call(f"{patient}-2") | {"prefetch": {}}),
                call(client, server, body | {"hook": patient}),
                call(client, server, body | {"context": patient}),
                call(client, server, body | {"context": body["context"] | {"patientId": "p2"}}),
                client.get(f"{api}?patient={patient}", headers=hook_header()),
                client.get(f"{api}?patient={patient}", headers=auditor_header(scope="openid")),
                client.get(f"{api}?{patient}=1", headers=auditor),
                client.get(f"{api}?date={patient}", headers=auditor),
                client.get(f"{api}/{patient}", headers=auditor),
                client.get(f"{server.url}/fhir/Patient/{patient}", headers=auditor),
            ]
            with ledger.database.transaction() as connection:  # so that the service itself fails
                connection.execute(text("UPDATE records SET body = :it"), {"it": f'"{patient}"'})
            errors.append(client.get(f"{api}?patient={patient}", headers=auditor))

    assert all(it.is_error for it in errors) and errors[-1].status_code == 500
    said = log.read_text() + "".join(it.text + str(it.headers) for it in errors)
    assert "dead letter" in said and "ValidationError" in said
    # Every JWT starts with "eyJ", and every token that the EHR grants with "granted-".
    for secret in (patient, "Synthetic", "1960-06-15", "token-51d2e8", "eyJ", "granted-"):
        assert secret not in said
