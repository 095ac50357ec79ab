import asyncio
import datetime as dt
from contextlib import closing

import pytest

from cds_service.ledger import Ledger
from scoring.assess import assess
from scoring.chart import Correction
from scoring.facts import recorded
from tests.visits import NOW, SITE, USER, ask, chart_of, record, show_card, standing, stored, visit

pytestmark = pytest.mark.anyio
HOUR = dt.timedelta(hours=1)


async def test_an_assessment_can_be_recomputed_from_what_is_stored(ledger):
    correction = Correction("emphysema", recorded(True))
    await ask(ledger, lambda book: book.record_correction(correction, USER, NOW))
    await visit(ledger, chart_of(rescan_mm=15))

    [body] = [it.body for it in stored(ledger, "evaluation")]
    assert body.corrections == (correction,)
    assert body.terminology_version == "test"
    again = assess(body.chart, body.corrections, body.policy, body.assessment.as_of)
    assert again == body.assessment
    assert again.facts["emphysema"].value is True


async def test_the_same_facts_are_stored_once(ledger):
    first = await visit(ledger, chart_of())
    assert await visit(ledger, chart_of(), now=NOW + HOUR) == first
    kinds = [it.kind for it in stored(ledger)]
    assert kinds == ["evaluation", "assessment", "queued", "access", "access"]


async def test_a_return_to_earlier_facts_is_a_new_assessment(ledger):
    a, b, a_again = [await visit(ledger, chart_of(size_mm=size)) for size in (12, 14, 12)]
    assert standing(ledger) == {a: "revised", b: "revised", a_again: None}
    assert [it.summary.supersedes for it in stored(ledger, "assessment")] == [None, a, b]


async def test_a_later_scan_supersedes_without_calling_the_earlier_wrong(ledger):
    first, second = await visit(ledger, chart_of()), await visit(ledger, chart_of(rescan_mm=15))
    assert standing(ledger) == {first: "rescanned", second: None}


async def test_a_nodule_that_is_gone_is_withdrawn_and_can_return(ledger):
    first = await visit(ledger, chart_of())
    await visit(ledger, chart_of(size_mm=None))
    await visit(ledger, chart_of(size_mm=None))
    assert len(stored(ledger, "evaluation")) == 2
    assert (await ask(ledger, lambda book: book.last_complete())).assessment.nodules == ()
    second = await visit(ledger, chart_of())
    assert standing(ledger) == {first: "withdrawn", second: None}


async def test_an_incomplete_read_is_stored_but_supersedes_nothing(ledger):
    whole = await visit(ledger, chart_of())
    partial = [
        await visit(ledger, chart_of(size_mm=size, unread=["family"]), now=NOW + HOUR)
        for size in (14, 16, 14, None)
    ]
    assert partial[0] == partial[2]
    assert standing(ledger) == {whole: None, partial[0]: None, partial[1]: None}
    assert [it.summary.assessment for it in stored(ledger, "queued")] == [whole]
    _, recorded_at, ids = await ask(ledger, lambda book: book.last_complete())
    assert (recorded_at, list(ids.values())) == (NOW, [whole])


async def test_a_patient_without_a_nodule_leaves_only_the_access(ledger):
    await visit(ledger, chart_of(size_mm=None))
    assert [(it.kind, it.actor) for it in stored(ledger)] == [("access", USER)]
    assert await ask(ledger, lambda it: (it.last_complete(), it.writes_pending)) == (None, False)


async def test_the_shown_models_are_queued_once_write_back_is_on(ledger):
    await visit(ledger, chart_of(), write_back="off")
    assert not await ask(ledger, lambda book: book.writes_pending)
    await visit(ledger, chart_of())
    assert await ask(ledger, lambda book: book.writes_pending)
    assert [it.summary.models for it in stored(ledger, "queued")] == [("mayo", "lions-prey")]


async def test_a_job_reads_back_what_it_has_recorded(ledger):
    await visit(ledger, chart_of())
    ids, last = await ask(ledger, lambda it: (record(it, chart_of(size_mm=20)), it.last_complete()))
    assert last.ids == ids
    assert last.assessment.nodules[0].facts["long_axis_mm"].value == 20


async def test_a_job_that_raises_stores_nothing_and_spoils_no_other(ledger):
    def broken(book):
        record(book, chart_of("p0"))
        raise KeyError("broken")

    before, failure, after = await asyncio.gather(
        visit(ledger, chart_of("p1")),
        ask(ledger, broken, "p0"),
        visit(ledger, chart_of("p2")),
        return_exceptions=True,
    )
    assert isinstance(failure, KeyError)
    assert {it.summary.id for it in stored(ledger, "assessment")} == {before, after}


async def test_sites_share_nothing(ledger):
    ours, theirs = await visit(ledger, chart_of()), await visit(ledger, chart_of(), site="other")
    card = await show_card(ledger)
    assert ours != theirs
    assert list(standing(ledger)) == [ours]
    assert await ask(ledger, lambda book: book.shown(), site="other") == ()
    assert not await ledger.record_feedback("other", card, "accepted", None, None, ["s1"], NOW)


async def test_a_days_repeats_are_read_back_only_once_answered(ledger):
    cards = [await show_card(ledger, indicator="info") for _ in range(5)]
    assert len(await ask(ledger, lambda book: book.shown())) == 1
    assert await ledger.record_feedback(SITE, cards[3], "overridden", "later", None, [], NOW)
    assert [it.reason for it in await ask(ledger, lambda book: book.shown())] == [None, "later"]


async def test_a_card_has_its_latest_feedback_in_whatever_order_it_came(ledger):
    card, _ = await show_card(ledger), await show_card(ledger)
    for _ in range(2):
        assert await ledger.record_feedback(
            SITE, card, "overridden", "later", "a\0", [], NOW + HOUR
        )
        assert await ledger.record_feedback(SITE, card, "accepted", None, None, ["s1"], NOW)

    answered, ignored = await ask(ledger, lambda book: book.shown())
    assert (answered.outcome, answered.reason) == ("overridden", "later")
    assert answered.answered_at == NOW + HOUR
    assert ignored.outcome is None
    assert [it.actor for it in stored(ledger, "feedback")] == [USER, USER]


@pytest.mark.parametrize("name", ["unknown", "", "nul\0"])
async def test_feedback_on_an_unknown_card_is_refused(ledger, name):
    await show_card(ledger)
    assert not await ledger.record_feedback(SITE, name, "accepted", None, None, [], NOW)


async def test_fifty_calls_at_once_on_two_replicas_make_one_assessment(ledger, database_url):
    with closing(Ledger.open(database_url)) as other:
        ids = await asyncio.gather(*(visit(it, chart_of()) for it in (ledger, other) * 25))
    assert len(set(ids)) == len(stored(ledger, "assessment")) == len(stored(ledger, "queued")) == 1
    assert [it.seq for it in stored(ledger)] == list(range(1, 54))


async def test_a_jti_is_claimed_once_across_replicas(ledger, database_url):
    expiry = dt.datetime.now(dt.UTC) + HOUR
    with closing(Ledger.open(database_url)) as other:
        claims = (it.claim_jti(SITE, "j1", expiry, timeout=10) for it in (ledger, other) * 5)
        assert sum(await asyncio.gather(*claims)) == 1
    assert await ledger.claim_jti("other", "j1", expiry, timeout=10)


async def test_only_expired_jtis_are_forgotten(ledger, monkeypatch):
    monkeypatch.setattr("cds_service.ledger.ledger._JTI_SWEEP", -HOUR)
    now = dt.datetime.now(dt.UTC)
    for _ in range(2):
        assert await ledger.claim_jti(SITE, "old", now - HOUR, timeout=10)
    assert [await ledger.claim_jti(SITE, "new", now + HOUR, timeout=10) for _ in "ab"] == [1, 0]
