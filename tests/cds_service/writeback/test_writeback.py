import asyncio
import datetime as dt
import json
import logging
import random
from collections import Counter
from contextlib import closing

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import text

from cds_service.config import site_from
from cds_service.ehr.pools import Pools
from cds_service.ledger import Ledger, outbox
from cds_service.ledger.retention import erase
from cds_service.ledger.verify import verify
from cds_service.writeback import Timing, WriteBack
from tests.cds_service.writeback.server import BASE, TOKEN_URL, Server, is_a
from tests.visits import NOW, SITE, USER, ask, chart_of, resources_of, standing, stored, visit

pytestmark = pytest.mark.anyio
RISK, NOTE = "RiskAssessment", "DocumentReference"
NO_CONDITIONAL_CREATE = {"conditional_create": False}


class Rig:
    """One replica of the service, from the ledger outwards."""

    def __init__(self, ledger, server=None, timing=None, url=BASE, site=None):
        self.ledger, self.server = ledger, server or Server()
        self.site = site_from({"id": SITE, "fhir_servers": [url], **(site or {})})
        self.pools = Pools(transport=httpx.MockTransport(self.server) if url == BASE else None)
        self.ehr = self.pools.ehr(self.site, url, "hook-token")
        self.write_back = WriteBack(ledger, [self.site], self.pools, timing)

    async def call(self, chart=None, **more):
        chart = chart or chart_of()
        name = await visit(self.ledger, chart, write_back=self.site.write_back, **more)
        self.write_back.after_reply(self.site, chart.patient, self.ehr)
        await self.write_back.drain()
        return name

    async def waiting(self):
        return await self.ledger.read(lambda it: outbox.waiting(it, SITE))

    def let_time_pass(self):
        self.server.land()
        self.server.lapse()
        with self.ledger.database.transaction() as connection:
            connection.execute(text("UPDATE outbox SET due_at = 0 WHERE due_at IS NOT NULL"))

    def statuses(self, kind=RISK):
        return [it["status"] for it in self.server.all(kind)]

    async def until_sent(self):
        async with asyncio.timeout(60):
            while await self.waiting():  # noqa: ASYNC110 (the ledger has no event to wait on)
                await asyncio.sleep(0.01)


def backend():
    pem = ec.generate_private_key(ec.SECP384R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {"backend": {"client_id": "us", "private_key": pem.decode(), "token_url": TOKEN_URL}}


def seconds_to_wait(waiting):
    return (waiting.due_at - dt.datetime.now(dt.UTC)).total_seconds()


@pytest.mark.parametrize("server", [{}, NO_CONDITIONAL_CREATE])
async def test_medplum_gets_each_copy_once_and_the_stale_one_is_marked(
    ledger, medplum, validate_fhir, server
):
    patient = f"p{random.getrandbits(48)}"
    medplum.store(*resources_of(patient))
    rig = Rig(ledger, url=medplum.url, site={"server": server})
    for size in (12, 12, 20):
        last = await rig.call(chart_of(patient, size))
    # As after a restore: the ledger has forgotten what it sent.
    erase(ledger.database, SITE, patient, USER, NOW)
    await visit(ledger, chart_of(patient, 12), write_back="off")
    assert await rig.call(chart_of(patient, 20)) == last
    await rig.pools.aclose()

    copies = medplum.search(f"{RISK}?patient={patient}")
    assert Counter(it["status"] for it in copies) == {"final": 2, "entered-in-error": 2}
    for copy in copies:
        assert (copy["status"] == "final") == copy["identifier"][0]["value"].startswith(last)
    targets = [it["target"][0]["reference"].split("/")[1] for it in medplum.search("Provenance")]
    assert sum(it in {copy["id"] for copy in copies} for it in targets) == 2
    for resource in (*copies, medplum.search("Provenance")[-1]):
        validate_fhir(resource)
    assert await rig.waiting() == []


async def test_a_repeated_call_makes_no_request(ledger):
    rig = Rig(ledger)
    await rig.call()
    await rig.call()
    assert [it.method for it in rig.server.requests] == ["POST"] * 3
    assert {it.headers["Authorization"] for it in rig.server.requests} == {"Bearer hook-token"}
    assert [it.summary.part for it in stored(ledger, "delivery")] == [
        "mayo", "lions-prey", "provenance"
    ]  # fmt: skip
    assert not await ask(ledger, lambda book: book.writes_pending)


async def test_fifty_calls_on_two_replicas_write_once(ledger, database_url):
    with closing(Ledger.open(database_url)) as other:
        one = Rig(ledger)
        await asyncio.gather(*(rig.call() for rig in (one, Rig(other, one.server)) * 25))
    assert [it.method for it in one.server.requests] == ["POST"] * 3


@pytest.mark.parametrize("fault", [401, 503, "drop", "500-after"])
@pytest.mark.parametrize("kind", [RISK, "Provenance"])
async def test_what_is_left_goes_once_on_the_patients_next_call(ledger, kind, fault):
    rig = Rig(ledger)
    rig.server.fail_once("POST", kind, fault)
    await rig.call()
    assert [it.attempts for it in await rig.waiting()] == [1]
    await rig.call()
    assert (len(rig.server.all(RISK)), len(rig.server.all("Provenance"))) == (2, 1)
    assert await rig.waiting() == []


@pytest.mark.parametrize(
    ("fault", "server"), [("stall", {}), (504, {}), ("drop", NO_CONDITIONAL_CREATE)]
)
async def test_a_write_that_may_yet_show_is_given_time(ledger, fault, server):
    rig = Rig(ledger, timing=Timing(step=0.5), site={"server": server})
    rig.server.caches = True
    rig.server.fail_once("POST", RISK, fault)
    await rig.call()
    [waiting] = await rig.waiting()
    assert seconds_to_wait(waiting) > 30
    asked = len(rig.server.requests)
    await rig.call()
    assert len(rig.server.requests) == asked

    rig.let_time_pass()
    await rig.call()
    assert rig.statuses() == ["final", "final"]


async def test_the_work_of_a_sender_that_died_is_taken_over(ledger):
    dead = Rig(ledger)
    dead.server.fail_once("POST", RISK, "stall")
    await visit(ledger, chart_of())
    dead.write_back.after_reply(dead.site, "p1", dead.ehr)
    while not dead.server.requests:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await dead.write_back.aclose(grace=0)

    rig = Rig(ledger, dead.server)
    await rig.call()
    assert len(rig.server.requests) == 1
    rig.let_time_pass()
    await rig.call()
    assert rig.statuses() == ["final", "final"]


async def test_retry_after_rests_the_whole_site(ledger):
    rig = Rig(ledger)
    rig.server.fail_once("POST", RISK, httpx.Response(429, headers={"Retry-After": "7200"}))
    await rig.call()
    await rig.call(chart_of("p2"))
    assert len(rig.server.requests) == 1
    waiting = {it.patient: it for it in await rig.waiting()}
    assert 7000 < seconds_to_wait(waiting["p1"]) <= 7200


@pytest.mark.parametrize(("status", "calls"), [(422, 1), (503, 3), (403, 3)])
async def test_a_dead_letter_is_visible_and_can_be_retried(ledger, caplog, status, calls):
    caplog.set_level(logging.DEBUG)
    rig = Rig(ledger, timing=Timing(attempts=3))
    rig.server.fault = lambda it: httpx.Response(status, text="About Patient/secret")
    for _ in range(calls):
        assert await ledger.read(lambda it: outbox.waiting(it, SITE, dead_only=True)) == []
        await rig.call(chart_of("secret"))
    [dead] = await ledger.read(lambda it: outbox.waiting(it, SITE, dead_only=True))
    assert (dead.patient, dead.error) == ("secret", f"the server answered HTTP {status}")
    assert "dead letter" in caplog.text
    assert "secret" not in caplog.text
    assert "hook-token" not in caplog.text

    rig.server.fault = lambda it: None
    await rig.call(chart_of("secret"))
    assert rig.statuses() == []
    with ledger.database.transaction() as connection:
        assert outbox.retry_dead(connection, "other", NOW) == 0
        assert outbox.retry_dead(connection, SITE, NOW, "p2") == 0
        assert outbox.retry_dead(connection, SITE, NOW) == 1
    await rig.call(chart_of("secret"))
    assert rig.statuses() == ["final", "final"]


async def test_work_that_comes_during_a_failing_turn_gets_its_own_attempt(ledger):
    await visit(ledger, chart_of())
    lease = await ask(ledger, lambda book: outbox.claim(book.chain, NOW, NOW))
    await visit(ledger, chart_of(size_mm=20))
    await ask(ledger, lambda book: outbox.release(book.chain, lease, [], outbox.Retry(None), NOW))
    assert await ledger.read(lambda it: outbox.due(it, SITE, NOW, 10)) == ["p1"]


@pytest.mark.parametrize("status", [403, 404, 405, 422])
async def test_a_server_may_decline_the_provenance(ledger, status):
    rig = Rig(ledger)
    rig.server.fault = lambda it: status if is_a(it, "POST", "Provenance") else None
    await rig.call()
    assert [it.summary.state for it in stored(ledger, "delivery")][-1] == "declined"
    assert await rig.waiting() == []


async def test_references_that_the_server_refuses_are_sent_as_text(ledger):
    rig = Rig(ledger)
    rig.server.fault = lambda it: 400 if b'"reference":"Observation' in it.content else None
    await rig.call()
    assert {"display": "Observation/p1-nodule-20241101"} in rig.server.all(RISK)[0]["basis"]
    assert len(rig.server.all("Provenance")) == 1


async def test_a_server_that_does_not_say_where_it_wrote_is_still_corrected(ledger):
    rig = Rig(ledger)

    def tell_nothing(request):
        if request.method == "POST":
            name = f"quiet{len(rig.server.resources)}"
            stamp = {"id": name, "meta": {"versionId": "1"}}
            rig.server.resources[f"{RISK}/{name}"] = json.loads(request.content) | stamp
            return 201
        return None

    rig.server.fault = tell_nothing
    await rig.call()
    await rig.call(chart_of(size_mm=None))
    assert rig.statuses() == ["entered-in-error"] * 2


async def test_marking_keeps_what_others_added_and_forgives_a_deleted_copy(ledger):
    rig = Rig(ledger)
    await rig.call()
    edited, deleted = rig.server.all(RISK)
    edited["note"].append({"text": "Discussed with the patient."})
    del rig.server.resources[f"{RISK}/{deleted['id']}"]
    await rig.call(chart_of(rescan_mm=15))
    assert rig.statuses() == ["cancelled", "final", "final"]
    assert {"text": "Discussed with the patient."} in rig.server.all(RISK)[0]["note"]
    assert await rig.waiting() == []


async def test_a_copy_that_cannot_be_marked_stays_visible_and_blocks_nothing(ledger):
    rig = Rig(ledger)
    await rig.call()
    rig.server.fault = lambda it: 405 if it.method == "PUT" else None
    await rig.call(chart_of(size_mm=20))
    assert len(rig.server.all(RISK)) == 4
    assert [it.due_at for it in await rig.waiting()] == [None]


async def test_another_resource_under_our_copys_id_is_left_alone(ledger):
    rig = Rig(ledger)
    await rig.call()
    rig.server.all(RISK)[0]["identifier"] = [{"value": "someone else's"}]
    await rig.call(chart_of(size_mm=None))
    assert rig.statuses() == ["final", "entered-in-error"]
    assert "no longer ours" in (await rig.waiting())[0].error


async def test_work_queued_by_a_clock_that_is_ahead_is_sent_at_once(ledger):
    rig = Rig(ledger)
    await rig.call(now=dt.datetime.now(dt.UTC) + dt.timedelta(minutes=5))
    assert rig.statuses() == ["final", "final"]


async def test_a_stale_number_that_never_left_is_not_sent(ledger):
    rig = Rig(ledger)
    await visit(ledger, chart_of())
    last = await rig.call(chart_of(size_mm=20))
    assert [it["identifier"][0]["value"] for it in rig.server.all(RISK)] == [
        f"{last}-mayo", f"{last}-lions-prey"
    ]  # fmt: skip


async def test_a_stale_copy_whose_reply_was_lost_is_found_and_marked(ledger):
    rig = Rig(ledger)
    rig.server.fail_once("POST", RISK, "drop")
    await rig.call()
    await rig.call(chart_of(size_mm=None))
    assert rig.statuses() == ["entered-in-error"] * 2


async def test_nothing_is_sent_for_an_incomplete_read_or_with_write_back_off(ledger):
    on, off = Rig(ledger), Rig(ledger, site={"write_back": "off"})
    await on.call(chart_of(unread=["family"]))
    await off.call()
    assert on.server.requests == off.server.requests == []


async def test_a_note_is_found_by_its_title_where_identifiers_are_dropped(ledger):
    rig = Rig(ledger, site={"profile": "oracle"})
    rig.server.fail_once("POST", NOTE, "drop")
    await rig.call()
    del rig.server.all(NOTE)[0]["identifier"]
    rig.let_time_pass()
    await rig.call()
    await rig.call(chart_of(size_mm=20))
    assert rig.statuses(NOTE) == ["superseded", "current"]
    assert not any("identifier" in it.url.params for it in rig.server.requests)


async def test_a_note_waits_for_an_encounter_where_one_is_needed(ledger):
    rig = Rig(ledger, site={"profile": "epic"})
    rig.server.fault = lambda it: 405 if it.method == "PUT" else None
    await rig.call()
    assert "needs an encounter" in (await rig.waiting())[0].error
    await rig.call(encounter="e1")
    await rig.call(encounter="e2")
    [written] = rig.server.all(NOTE)
    assert written["context"]["encounter"] == [{"reference": "Encounter/e1"}]
    assert written["docStatus"] == "preliminary"

    await rig.call(chart_of(size_mm=20), encounter="e2")
    assert len(rig.server.all(NOTE)) == 2
    assert await rig.waiting() == []


async def test_backend_credentials_empty_the_outbox_through_three_faults_in_ten(
    ledger, database_url
):
    dice, server = random.Random(5), Server()
    faults = [500, 503, "drop", "drop", "500-after", "stall"]

    def fault(request):
        server.land()
        return dice.choice(faults) if request.method != "GET" and dice.random() < 0.3 else None

    server.fault = fault
    timing = Timing(step=0.25, settle=0.01, first_wait=0.001, longest_wait=0.01, poll=0.01)
    with closing(Ledger.open(database_url)) as other:
        rigs = [Rig(it, server, timing, site=backend()) for it in (ledger, other)]
        for rig in rigs:
            rig.write_back.start()
        patients = [f"p{number}" for number in range(12)]
        for size in (12, 20):
            for patient in patients:
                await visit(ledger, chart_of(patient, size))
            await rigs[0].until_sent()
        for rig in rigs:
            await rig.write_back.aclose()

    expected = [
        (f"{name}-{model}", "entered-in-error" if retired else "final")
        for patient in patients
        for name, retired in standing(ledger, patient).items()
        for model in ("mayo", "lions-prey")
    ]
    found = [(it["identifier"][0]["value"], it["status"]) for it in server.all(RISK)]
    assert sorted(found) == sorted(expected)
    assert len(server.all("Provenance")) == 24
    assert {it.headers["Authorization"] for it in server.requests} == {"Bearer backend-token"}
    assert await ledger.read(lambda it: list(verify(it))) == []
