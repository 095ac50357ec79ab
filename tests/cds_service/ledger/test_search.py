import datetime as dt

import pytest

from cds_service.ledger.schema import records, risks
from cds_service.ledger.search import Scope, find_records, find_risks
from tests.visits import NOW, SITE, USER, chart_of, visit

pytestmark = pytest.mark.anyio
DAY = dt.timedelta(days=1)
MAYO = [risks.c.model == "mayo"]


@pytest.fixture
async def ids(ledger):
    """Four patients with ever larger nodules, two on each of two days, at each of two sites."""
    found = {}
    for site in ("other", SITE):
        for number, size in enumerate((5, 10, 20, 29)):
            chart, now = chart_of(f"p{number}", size), NOW + number // 2 * DAY
            found[site, chart.patient] = await visit(ledger, chart, site=site, now=now)
    return found


async def patients(ledger, where=MAYO, **scope):
    page = await ledger.read(lambda it: find_risks(it, Scope(site=SITE, **scope), where))
    return [it.issued.patient for it in page.items]


async def test_risks_are_found_by_each_parameter(ledger, ids):
    assert await patients(ledger) == ["p0", "p1", "p2", "p3"]
    assert await patients(ledger, patient="p2") == ["p2"]
    assert await patients(ledger, patient="p2", until=NOW + DAY) == []
    assert await patients(ledger, patient="nobody") == []
    assert await patients(ledger, since=NOW + DAY) == ["p2", "p3"]
    assert await patients(ledger, until=NOW + DAY) == ["p0", "p1"]
    assert await patients(ledger, key=ids[SITE, "p1"]) == ["p1"]
    assert await patients(ledger, key=ids["other", "p1"]) == []
    assert await patients(ledger, [*MAYO, risks.c.band == "high"]) == ["p3"]
    assert await patients(ledger, [*MAYO, risks.c.low > 30]) == ["p2", "p3"]


@pytest.mark.parametrize("by_probability", [False, True])
@pytest.mark.parametrize("descending", [False, True])
async def test_pages_skip_and_repeat_nothing_while_rows_are_added(
    ledger, ids, by_probability, descending
):
    def page(**more):
        order = {"by_probability": by_probability, "descending": descending}
        scope = Scope(site=SITE, since=NOW - DAY, until=NOW + 2 * DAY)
        return ledger.read(lambda it: find_risks(it, scope, **order, **more))

    whole = (await page(count=999)).items
    last = await page(count=5)
    seen = list(last.items)
    await visit(ledger, chart_of("late"), now=NOW + DAY / 2)
    while last.next:
        last = await page(count=5, after=last.next)
        seen += last.items
    assert [it for it in seen if it.issued.patient != "late"] == whole
    keys = [it.nodule.scores[model].high if by_probability else it.at for it, model in whole]
    assert (keys[0] > keys[-1]) == descending


async def test_records_are_found_by_kind_actor_and_page(ledger, ids):
    def page(actor, **more):
        where = [records.c.actor == actor]
        return ledger.read(lambda it: find_records(it, Scope(site=SITE), ["access"], where, **more))

    first = await page(USER, count=3)
    second = await page(USER, count=3, after=first.next)
    assert [it.patient for it in first.items + second.items] == ["p0", "p1", "p2", "p3"]
    assert second.next is None
    assert (await page("Practitioner/u2")).items == []
