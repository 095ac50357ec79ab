"""The stored states against `follow_up` itself, on both databases, as a sweep fills them."""

import datetime as dt
import json
import random
from functools import partial

import pytest

from cds_service.assessing import timed_care
from cds_service.cohort.sweep.charts import Read
from cds_service.cohort.sweep.recording import record
from cds_service.config import site_from
from cds_service.worklist.index import catch_up
from cds_service.worklist.listing import Filter, find
from mappings.fhir.reader import Record
from scoring.assess import assess
from scoring.follow_up import follow_up
from tests.cds_service.hooks.clinic import START
from tests.cds_service.hooks.records import MEDIUM, done, ordered, scan, smoker
from tests.cds_service.worklist.desk import NURSE, named
from tests.rigs.mock_ehr import BASE

pytestmark = pytest.mark.anyio
SITE = site_from({"id": "north", "fhir_servers": [BASE], "write_back": "off"})


def read_of(patient, resources):
    resources = named(resources, patient)
    found = Record(patient, resources, as_of=START.date())
    return Read(found.chart(), found.care(), json.dumps(resources[0]).encode())


async def sweep(ledger, read, now=START):
    job = partial(record, read=read, site=SITE, now=now, taken=START)
    return await ledger.for_patient(SITE.id, read.chart.patient, job, timeout=60)


async def listed(ledger, tab, **only):
    found = await ledger.read(lambda it: find(it, SITE.id, NURSE, tab, Filter(**only), 1))
    return found.patients


async def test_on_any_day_the_tabs_hold_what_follow_up_says(ledger):
    chance, reads = random.Random(8), {}
    for number in range(20):
        day = -chance.randrange(12, 90)
        care = [[], done("biopsy", -5), ordered("pet", -3), ordered("ct", -3, 200)]
        chart = smoker() + scan(day, chance.choice([4, 7, 12, 25])) + chance.choice(care)
        reads[f"n{number}"] = read_of(f"n{number}", chart)
        await sweep(ledger, reads[f"n{number}"])
    assessed = {name: assess(it.chart, (), SITE.policy, START.date()) for name, it in reads.items()}
    for days in [*range(30), *sorted(chance.sample(range(30, 500), 20))]:
        now = START + dt.timedelta(days)
        assert await catch_up(ledger, SITE, now, 60)
        states = {
            name: follow_up(assessed[name], timed_care(it.care, SITE, now), (), now, SITE.policy)
            for name, it in reads.items()
        }
        for tab in ("overdue", "needs-order", "ordered"):
            expected = {name for name, (status,) in states.items() if status.state == tab}
            assert set(await listed(ledger, tab)) == expected


async def test_a_look_at_the_list_does_not_make_an_export_outdated(ledger):
    await sweep(ledger, read_of("n1", MEDIUM))
    later = START + dt.timedelta(hours=1)
    await ledger.for_patient(
        SITE.id, "n1", lambda it: it.record_access(NURSE, "worklist", "ok", later), timeout=60
    )
    swept = await sweep(ledger, read_of("n1", MEDIUM + ordered("pet", -1)), later)
    assert not swept.outdated
    assert await listed(ledger, "ordered", text="zoe", owner="nobody", step="work-up") == ["n1"]
