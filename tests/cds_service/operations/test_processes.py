"""Real processes: two on one PostgreSQL, a shutdown, and keys that change underneath."""

import datetime as dt
import json
import os
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from sqlalchemy import create_engine, inspect

from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.cli import main
from cds_service.ledger import Ledger, outbox
from tests import charts
from tests.rigs.deployment import MAIN, PUBLIC_URL, Deployment, hook_header, key_of
from tests.rigs.mock_ehr import MockEhr
from tests.rigs.servers import free_port, run_server, wait_for
from tests.rigs.service import PATIENT_VIEW, SITE


@pytest.fixture
def http():
    with httpx.Client(timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def pair(postgres, tmp_path_factory):
    with MockEhr().serve() as ehr, ExitStack() as stack:
        url = postgres.new_database()
        deployment = Deployment(tmp_path_factory.mktemp("pair"), url, ehr)
        servers = [stack.enter_context(run_server(deployment.command())) for _ in range(2)]
        ledger = stack.enter_context(closing(Ledger.open(url)))
        urls = [it.url + PATIENT_VIEW for it in servers]
        yield SimpleNamespace(ehr=ehr, call=deployment.call, urls=urls, ledger=ledger)


def backlog(ledger):
    with ledger.database.snapshot() as connection:
        return outbox.backlog(connection)


def at_once(function, arguments):
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(function, arguments))


def test_a_token_sent_to_both_at_once_is_accepted_once(pair, http):
    request = {"json": pair.call("replayed"), "headers": hook_header()}
    statuses = at_once(lambda url: http.post(url, **request).status_code, pair.urls * 4)
    assert sorted(statuses) == [200] + [401] * 7


def test_both_interrupt_once_and_heed_an_override_given_to_the_other(pair, http):
    def cards(url):
        return http.post(url, json=pair.call("viewed"), headers=hook_header()).json()["cards"]

    given = [card for [card] in at_once(cards, pair.urls * 4)]
    assert Counter(it["indicator"] for it in given) == {"warning": 1, "info": 7}
    now = dt.datetime.now(dt.UTC).isoformat()
    item = {"card": given[0]["uuid"], "outcome": "overridden", "outcomeTimestamp": now}
    signed = hook_header(path=f"{PATIENT_VIEW}/feedback")
    http.post(f"{pair.urls[1]}/feedback", json={"feedback": [item]}, headers=signed)
    assert [cards(url) for url in pair.urls] == [[], []]


def test_both_work_off_one_outbox_and_write_each_copy_once(pair, http):
    patients = [f"sent-{it}" for it in range(6)]
    refusing = pair.ehr.fail("POST RiskAssessment", 403)
    for patient in patients:
        for url in pair.urls:
            http.post(url, json=pair.call(patient), headers=hook_header()).raise_for_status()
    wait_for(lambda: pair.ehr.count("POST RiskAssessment") >= len(patients), "the first tries")
    for url in pair.urls:
        text = http.get(url.replace(PATIENT_VIEW, "/metrics")).text
        assert f'outbox_patients{{site="{SITE}",state="waiting"}} 0.0' not in text
    refusing.release()
    wait_for(lambda: not backlog(pair.ledger), "the outbox to empty", 120)
    copies = Counter(
        (it["subject"]["reference"], it["method"]["coding"][0]["code"])
        for it in pair.ehr.all("RiskAssessment")
    )
    assert set(copies.values()) == {1}
    assert {(f"Patient/{it}", "mayo") for it in patients} <= {*copies}


def test_a_shutdown_finishes_the_call_and_its_write_and_logs_no_patient(tmp_path, http):
    patience = f"from cds_service.serving import server; server.DRAIN_SECONDS = 60; {MAIN}"
    with ExitStack() as stack:
        ehr = stack.enter_context(MockEhr([charts.patient("jane-doe")], token=None).serve())
        log = stack.enter_context((tmp_path / "log").open("w"))
        deployment = Deployment(tmp_path, url := f"sqlite:///{tmp_path}/ledger.db", ehr)
        server = stack.enter_context(run_server(deployment.command(patience), stderr=log))
        request, hang = deployment.call("jane-doe"), ehr.stall("GET Condition")
        del request["prefetch"]["conditions"]
        call = stack.enter_context(ThreadPoolExecutor()).submit(
            http.post, f"{server.url}{PATIENT_VIEW}?jane-doe", json=request, headers=hook_header()
        )
        wait_for(lambda: ehr.count("GET Condition"), "the call to be under way")
        os.kill(server.pid, signal.SIGTERM)

        def is_closed():
            with socket.socket() as connection:
                return connection.connect_ex(("127.0.0.1", server.port))

        wait_for(is_closed, "the port to close")
        hang.release()
        assert call.result().json()["cards"]
        os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
    assert ehr.all("RiskAssessment")
    with closing(Ledger.open(url)) as ledger:
        assert not backlog(ledger)
    text = (tmp_path / "log").read_text()
    lines = [json.loads(it) for it in text.splitlines()]
    [line] = (it for it in lines if it["event"] == "request")
    assert (line["site"], line["route"], line["status"]) == (SITE, PATIENT_VIEW, 200)
    assert line["request_id"] == call.result().headers["x-request-id"]
    assert lines[-1]["message"] == "Stopped"
    assert not any(it in text for it in ("jane-doe", "made-up", "eyJ"))


def test_keys_rotate_as_in_a_mounted_secret_and_metrics_keep_to_their_port(tmp_path, http):
    deployment = Deployment(tmp_path, f"sqlite:///{tmp_path}/ledger.db")
    old, new, port = key_of(SITE), SigningKey.generate("ES384"), free_port()

    def mount(name, jwks, pem):
        """As the kubelet does: a new folder, and then one link is swapped."""
        (folder := tmp_path / name).mkdir()
        (folder / f"{SITE}.json").write_text(jwks)
        (folder / f"{SITE}.pem").write_text(pem)
        (tmp_path / "..next").symlink_to(name)
        (tmp_path / "..next").replace(tmp_path / "..data")

    def status_with(key):
        token = client_jwt(key, f"https://ehr.{SITE}.invalid", f"{PUBLIC_URL}/cds-services")
        headers = {"Authorization": f"Bearer {token}"}
        return http.get(f"{server.url}/cds-services", headers=headers).status_code

    def published():
        keys = http.get(f"{server.url}/.well-known/jwks.json").json()["keys"]
        return [it.public_jwk in keys for it in (old, new)]

    mount("first", json.dumps(jwk_set(old)), old.pem())
    for name in (f"{SITE}.json", f"{SITE}.pem"):
        (tmp_path / name).unlink()
        (tmp_path / name).symlink_to(f"..data/{name}")
    hasty = f"from cds_service.auth import keys; keys.RETRY_SECONDS = 0; {MAIN}"
    with run_server([*deployment.command(hasty), "--metrics-port", str(port)]) as server:
        assert (status_with(old), status_with(new), published()) == (200, 401, [True, False])
        mount("second", json.dumps(jwk_set(new)), new.pem())
        assert (status_with(old), status_with(new), published()) == (401, 200, [False, True])
        mount("broken", "{", "no key")
        assert (status_with(new), published()) == (200, [False, True])
        assert http.get(f"{server.url}/metrics").status_code == 404
        text = http.get(f"http://127.0.0.1:{port}/metrics").text
        assert f'key_failures_total{{site="{SITE}"}} 1.0' in text


def test_migrate_only_makes_the_tables_and_exits(tmp_path):
    def migrate(**env):
        return CliRunner().invoke(main, ["serve", "--migrate-only"], env=env)

    url = f"sqlite:///{tmp_path}/ledger.db"
    assert migrate(NODULE_CDS_DATABASE=url).exit_code == 0
    engine = create_engine(url)
    assert "records" in inspect(engine).get_table_names()
    engine.dispose()
    config = str(Deployment(tmp_path, url).config)
    assert migrate(NODULE_CDS_CONFIG=config).exit_code == 0
    (tmp_path / f"{SITE}.pem").write_text("no key")
    result = migrate(NODULE_CDS_CONFIG=config)
    assert (result.exit_code, f"{SITE}.pem" in result.stderr) == (2, True)
