"""Verification, retention, backup and restore."""

import datetime as dt
import stat
from contextlib import closing

import pytest
from sqlalchemy import text

from cds_service.audit.auditor import Auditor
from cds_service.ledger import NO_PATIENT, Ledger
from cds_service.ledger.backup import back_up
from cds_service.ledger.retention import erase, purge
from cds_service.ledger.verify import heads, verify
from tests.visits import NOW, SITE, USER, chart_of, show_card, standing, stored, visit

pytestmark = pytest.mark.anyio
YEAR = dt.timedelta(days=365)


async def faults(ledger, exported=()):
    return await ledger.read(lambda it: [fault.problem for fault in verify(it, exported)])


async def export(ledger):
    return await ledger.read(lambda it: list(heads(it)))


def tamper(ledger, *statements):
    with ledger.database.transaction() as connection:
        for statement in statements:
            assert connection.execute(text(statement)).rowcount


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE records SET body = replace(body, '12', '4') WHERE seq = 1", "has been changed"),
        ("UPDATE records SET summary = '{}' WHERE seq = 2", "has been changed"),
        ("UPDATE records SET actor = 'Practitioner/u2' WHERE seq = 4", "has been changed"),
        ("UPDATE records SET at = at + 1 WHERE seq = 4", "has been changed"),
        ("UPDATE records SET site = 'other' WHERE seq = 4", "has been changed"),
        ("UPDATE chains SET patient = 'p2'", "has been changed"),
        ("DELETE FROM records WHERE seq = 3", "missing"),
        ("DELETE FROM records WHERE kind = 'card'", "does not end at its head"),
        ("DELETE FROM chains", "not listed"),
        ("UPDATE risks SET high = 1 WHERE model = 'mayo'", "search rows have been changed"),
        ("DELETE FROM risks WHERE model = 'mayo'", "search rows have been changed"),
        ("INSERT INTO risks VALUES ('general', 1, 1, 9, 'mayo', 1, 1, 'low')", "without an"),
    ],
)
async def test_tampering_is_found(ledger, statement, problem):
    await visit(ledger, chart_of())
    await show_card(ledger)
    assert await faults(ledger) == []
    tamper(ledger, statement)
    [found] = await faults(ledger)
    assert problem in found


async def test_exported_heads_show_a_chain_that_was_neatly_cut_short(ledger):
    await visit(ledger, chart_of())
    early = await export(ledger)
    await show_card(ledger)
    late = await export(ledger)
    assert await faults(ledger, early + late) == []

    tamper(
        ledger,
        "DELETE FROM records WHERE kind = 'card'",
        "UPDATE chains SET length = 4, head = (SELECT hash FROM records WHERE seq = 4)",
    )
    assert await faults(ledger) == []
    assert await faults(ledger, late) == ["an exported head is no longer in its chain"]


async def test_exported_heads_show_a_patient_who_was_removed(ledger):
    await visit(ledger, chart_of(), write_back="off")
    exported = await export(ledger)
    tamper(ledger, "DELETE FROM records", "DELETE FROM risks", "DELETE FROM chains")
    assert len(await faults(ledger, exported)) == 1


async def test_retention_removes_only_whole_idle_patients(ledger):
    for patient in ("idle", "seen"):
        await visit(ledger, chart_of(patient), write_back="off")
    await visit(ledger, chart_of("unsent"))
    await visit(ledger, chart_of("idle"), site="other", write_back="off")
    await show_card(ledger, "seen", now=NOW + 2 * YEAR)
    exported = await export(ledger)

    assert purge(ledger.database, SITE, NOW + YEAR, USER, NOW) == 1
    assert purge(ledger.database, SITE, NOW + YEAR, USER, NOW) == 0
    assert {it.patient for it in stored(ledger)} == {"seen", "unsent", NO_PATIENT}
    assert len(stored(ledger, patient="seen")) == 4
    assert stored(ledger, site="other", patient="idle")
    assert [it.actor for it in stored(ledger, "erasure")] == [USER]
    assert await faults(ledger, exported) == []


async def test_an_auditors_look_does_not_restart_retention_but_a_clinicians_does(ledger):
    later = NOW + 2 * YEAR
    for patient in ("audited", "seen"):
        await visit(ledger, chart_of(patient), write_back="off")
    auditor = Auditor(ledger, SITE, "auditor", lambda: later)
    for action in ("read", "search", "export", "story", "replay", "outbox", "validate"):
        await auditor.record(action, "A look", ["audited", "seen"])
    await visit(ledger, chart_of("seen"), write_back="off", now=later)
    assert purge(ledger.database, SITE, NOW + YEAR, USER, later) == 1
    assert {it.patient for it in stored(ledger)} == {"seen", NO_PATIENT}


async def test_an_erased_patient_can_return_and_the_sites_chain_cannot_go(ledger):
    await visit(ledger, chart_of())
    assert not erase(ledger.database, SITE, "p1", USER, NOW, unless_since=NOW)
    assert erase(ledger.database, SITE, "p1", USER, NOW)
    assert not erase(ledger.database, SITE, NO_PATIENT, USER, NOW)
    again = await visit(ledger, chart_of(size_mm=9))
    assert standing(ledger) == {again: None}
    assert await faults(ledger) == []


async def test_an_erased_patient_is_not_left_in_the_file(tmp_path):
    with closing(Ledger.open(f"sqlite:///{tmp_path}/ledger.db")) as ledger:
        await visit(ledger, chart_of("forget-me"))
        erase(ledger.database, SITE, "forget-me", USER, NOW)
    assert not any(b"forget-me" in it.read_bytes() for it in tmp_path.iterdir())


async def check_restored(url, exported, first):
    with closing(Ledger.open(url)) as restored:
        assert await export(restored) == exported
        assert await visit(restored, chart_of()) == first
        await visit(restored, chart_of("p2"))
        assert await faults(restored, exported) == []


async def test_a_backup_of_a_running_sqlite_ledger_restores(tmp_path):
    copy = tmp_path / "copy.db"
    with closing(Ledger.open(f"sqlite:///{tmp_path}/ledger.db")) as ledger:
        first, exported = await visit(ledger, chart_of()), await export(ledger)
        back_up(ledger.database, copy)
        await visit(ledger, chart_of(size_mm=20))
        with pytest.raises(FileExistsError):
            back_up(ledger.database, copy)
    assert {it.name for it in tmp_path.iterdir()} == {"ledger.db", "copy.db"}
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    await check_restored(f"sqlite:///{copy}", exported, first)


async def test_a_dump_of_a_running_postgres_ledger_restores(postgres):
    url, empty = postgres.new_database(), postgres.new_database()
    with closing(Ledger.open(url)) as ledger:
        first, exported = await visit(ledger, chart_of()), await export(ledger)
        dump = postgres.run("pg_dump", "--format=custom", f"--dbname={url}")
    postgres.run("pg_restore", "--single-transaction", f"--dbname={empty}", stdin=dump)
    await check_restored(empty, exported, first)
