"""No site, and no caller without a token, can take the service from another."""

import asyncio
import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from cds_service.config import Settings, dev_settings
from cds_service.ehr.pool import Pool
from cds_service.errors import RefusalError
from cds_service.serving import admission, open_routes
from cds_service.serving.admission import Admission, Ticket
from tests.cds_service.hooks.clinic import ISSUER, KEY, VIEW, jwk_set
from tests.cds_service.hooks.records import MEDIUM
from tests.rigs.mock_ehr import MockEhr

pytestmark = pytest.mark.anyio
SOUTH = {"id": "south", "client": {"issuer": ISSUER, "tenant": "south", "jwks": jwk_set(KEY)}}


async def until(probe):
    async with asyncio.timeout(60):
        while not probe():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def south_gets_a_card(clinic, request=None):
    headers = clinic.signed(VIEW, tenant="south")
    response = await clinic.http.post(VIEW, json=request or clinic.request(), headers=headers)
    return bool(response.json()["cards"])


def without_prefetch(clinic):
    return clinic.request() | {"prefetch": {}}


async def test_the_rate_is_a_sites_own_and_a_refused_token_can_be_sent_again(
    clinic_with, monkeypatch
):
    clinic = await clinic_with(MEDIUM, other_sites=[SOUTH], limits={"calls_per_second": 2})
    now = time.monotonic() + 100
    clock = SimpleNamespace(monotonic=lambda: now, process_time=time.process_time)
    monkeypatch.setattr(admission, "time", clock)
    for _ in range(20):  # A caller who has not proved the site uses none of its share.
        forged = clinic.signed(VIEW)["authorization"][:-8] + "AAAAAAAA"
        assert (await clinic.http.post(VIEW, headers={"authorization": forged})).status_code == 401
    for _ in range(10):
        assert (await clinic.send(clinic.request())).status_code == 200
    again = {"json": clinic.request(), "headers": clinic.signed(VIEW)}
    refused = await clinic.http.post(VIEW, **again)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert "limits.calls_per_second" in refused.text
    assert await south_gets_a_card(clinic)
    now += 0.5
    assert (await clinic.http.post(VIEW, **again)).status_code == 200
    assert (await clinic.send(clinic.request())).status_code == 429


async def test_a_site_whose_ehr_hangs_fills_only_its_own_share(clinic_with):
    clinic = await clinic_with(MEDIUM, other_sites=[SOUTH], limits={"concurrent_calls": 3})
    card = await clinic.view()
    hang = clinic.ehr.stall("GET Condition", times=3)
    held = [asyncio.create_task(clinic.send(without_prefetch(clinic))) for _ in range(3)]
    await until(lambda: not hang.times)
    refused = await clinic.send(clinic.request())
    assert (refused.status_code, "limits.concurrent_calls" in refused.text) == (503, True)
    assert await south_gets_a_card(clinic, without_prefetch(clinic))
    await clinic.override(card)
    assert not any(it.done() for it in held)
    hang.release()
    assert [(await it).status_code for it in held] == [200] * 3
    assert (await clinic.send(clinic.request())).status_code == 200


async def test_a_call_that_would_queue_for_the_ehr_past_its_deadline_sends_nothing(
    clinic_with, monkeypatch
):
    clinic = await clinic_with(MEDIUM)
    monkeypatch.setattr(Pool, "wait_seconds", 10)
    refused = await clinic.send(without_prefetch(clinic))
    assert (refused.status_code, "server.connections" in refused.text) == (503, True)
    assert await clinic.view()  # It needs no connection.
    assert not clinic.ehr.requests


async def test_the_bodies_that_a_site_holds_at_once_are_bounded(clinic_with):
    clinic = await clinic_with(MEDIUM, limits={"body_bytes": 20_000})
    body, go_on, sent = json.dumps(clinic.request()).encode().ljust(20_000), asyncio.Event(), []

    async def unfinished():
        yield body
        sent.append(body)
        await go_on.wait()

    held = [
        asyncio.create_task(
            clinic.http.post(VIEW, content=unfinished(), headers=clinic.signed(VIEW))
        )
        for _ in range(4)
    ]
    await until(lambda: len(sent) == 4)
    refused = await clinic.post(VIEW, b" ")
    assert (refused.status_code, "80,000 bytes" in refused.text) == (503, True)
    go_on.set()
    assert [(await it).status_code for it in held] == [200] * 4
    assert await clinic.view()


async def test_a_call_whose_deadline_has_passed_is_refused_and_stores_no_card(
    clinic_with, monkeypatch
):
    clinic = await clinic_with(MEDIUM)
    with monkeypatch.context() as patch:
        patch.setattr("cds_service.hooks.call.REPLY_SECONDS", 30)
        refused = await clinic.send(clinic.request())
    assert (refused.status_code, "deadline passed" in refused.text) == (503, True)
    assert (await clinic.view())["indicator"] == "warning"


async def test_a_busy_processor_sheds_only_the_site_with_most_calls():
    north = replace(dev_settings().sites[0], id="north", deadline_ms=150)
    south = replace(north, id="south", deadline_ms=60_000)
    gate = Admission(Settings(sites=(north, south)))

    async def admitted(site, **options):
        try:
            await Ticket(gate, **options).admit(site)
        except RefusalError as refusal:
            assert refusal.status == 503
            return False
        return True

    async def spin():
        while True:
            began = time.process_time()
            while time.process_time() - began < 0.01:
                pass
            await asyncio.sleep(0)

    assert all([await admitted(south) for _ in range(12)])  # They only wait, as for an EHR.
    busy = asyncio.create_task(spin())
    assert [await admitted(north) for _ in range(13)] == [True] * 12 + [False]
    assert await admitted(north, can_wait=True)
    busy.cancel()


async def test_open_routes_queue_apart_from_hooks_and_up_to_a_limit(clinic_with, monkeypatch):
    clinic = await clinic_with(MEDIUM)
    go_on, entered = asyncio.Event(), []

    @clinic.app.get("/api/slow")
    async def slow():
        entered.append(1)
        await go_on.wait()

    monkeypatch.setattr(open_routes, "MAX_WAIT_SECONDS", 60)
    calls = [asyncio.create_task(clinic.http.get("/api/slow")) for _ in range(1 + 128 + 1)]
    done, _ = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    assert [it.result().status_code for it in done] == [429]
    assert await clinic.view()
    assert (await clinic.http.get("/readyz")).status_code == 200
    assert len(entered) == 1
    go_on.set()
    assert sum([(await it).status_code == 200 for it in calls]) == 129


async def test_many_readiness_checks_at_once_write_once(clinic_with, monkeypatch):
    clinic, writes = await clinic_with(), []
    monkeypatch.setattr("secrets.token_hex", lambda _: writes.append(1) or "filler")
    replies = await asyncio.gather(*(clinic.http.get("/readyz") for _ in range(50)))
    assert ({it.status_code for it in replies}, len(writes)) == ({200}, 1)


# In a process of its own, since anyio leaves a socket that is cancelled as it opens to the
# garbage collector, whose warning would fail some later test.
CANCELLING = """
import asyncio, sys
from cds_service.config import Server
from cds_service.ehr.pool import Pool

async def main(url):
    for steps in range(40):
        pool = Pool(Server(connections=1))
        request = asyncio.create_task(pool.send("GET", url, {}))
        for _ in range(steps):
            await asyncio.sleep(0)
        request.cancel()
        await asyncio.wait([request])
        print((await pool.send("GET", url, {})).status)
        await pool.aclose()

asyncio.run(main(sys.argv[1]))
"""


def test_a_connection_survives_cancellation_at_any_step():
    with MockEhr().serve() as ehr:
        command = [sys.executable, "-c", CANCELLING, f"{ehr.base}/metadata"]
        assert subprocess.check_output(command, text=True).split() == ["200"] * 40
