import asyncio
import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from sqlalchemy import text

from cds_service.audit import auditor, replay
from cds_service.cli import main
from cds_service.ledger.database import Database
from scoring.assess import assess
from scoring.care import Shown
from tests.cds_service.audit.history import COMMENT, DAY, write_history
from tests.rigs.deployment import OTHER_SITE, Deployment
from tests.visits import NOW, SITE, USER, ask, chart_of, show_card, stored, visit


def run(*words, status=0, stdin=None):
    result = CliRunner().invoke(main, ["audit", *map(str, words)], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(result):
    return [json.loads(it) for it in result.stdout.splitlines()]


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture
def ids(ledger, database_url, monkeypatch):
    monkeypatch.setenv("NODULE_CDS_DATABASE", database_url)
    return asyncio.run(write_history(ledger))


def at_site(*words, **options):
    return run(*words, "--site", SITE, **options)


def test_a_search_is_the_same_in_each_format(ids):
    search = ("search", "RiskAssessment", "method=lions-prey", "date=le2025-03-02")
    point, ranged = lines(at_site(*search, "--format", "ndjson"))
    first, second = table(at_site(*search, "--format", "csv"))
    assert (first["id"], first["patient"], first["status"]) == (
        point["id"],
        "p1",
        "entered-in-error",
    )
    assert float(first["probability"]) == point["prediction"][0]["probabilityDecimal"]
    high = ranged["prediction"][0]["probabilityRange"]["high"]["value"]
    assert (second["probability"], float(second["high"])) == ("", high)
    header, *rows = at_site(*search).stdout.splitlines()
    assert [it.index("lions-prey") for it in rows] == [header.index("method")] * 2
    [row] = table(at_site("search", "Provenance", "patient=p3", "--format", "csv"))
    assert "Patient/p3" in row["sources"] and f"{ids['large']}-mayo" in row["targets"]
    assert "is unknown" in at_site("search", "RiskAssessment", "p1", status=2).stderr


def test_an_export_holds_one_page_at_a_time_and_is_recorded(ids, ledger, monkeypatch):
    events, find = [], auditor.find

    def small_pages(connection, search, after, _count):
        events.append("read")
        return find(connection, search, after, 2)

    monkeypatch.setattr(auditor, "find", small_pages)
    monkeypatch.setattr("cds_service.cli.audit.emit_json", lambda _: events.append("print"))
    at_site("search", "Provenance", "--format", "ndjson")
    assert events == ["read", "print", "print"] * 2
    exports = [it for it in stored(ledger, "access") if it.summary.action == "export"]
    assert {it.patient for it in exports} == {"", "p1", "p2", "p3"}
    assert all(it.actor.startswith("cli:") for it in exports)


def test_users_text_stays_text(ids, ledger):
    asyncio.run(ask(ledger, lambda it: it.record_access("=1+1", "read", "ok", NOW), "@p"))
    [row] = table(at_site("search", "AuditEvent", "agent==1+1", "--format", "csv"))
    assert (row["agent"], row["patient"]) == ("'=1+1", "'@p")
    [row] = table(at_site("search", "AuditEvent", "subtype=feedback", "--format", "csv"))
    assert row["description"].endswith(COMMENT.replace("\x1b", " "))
    assert len(at_site("search", "AuditEvent", "subtype=feedback").stdout.splitlines()) == 2


def test_a_story_says_what_was_told_to_whom_from_what_and_who_looked(ids, monkeypatch):
    monkeypatch.setattr(auditor, "PAGE_SIZE", 3)
    at_site("search", "RiskAssessment", "patient=p1")
    story = at_site("story", "Patient/p1").stdout
    codes = [it.split()[2] for it in story.splitlines() if not it.startswith(" ")]
    assert codes == [
        *("assessment", "patient-view", "assessment", "retirement", "patient-view", "card"),
        *("order-sign", "correction", "delivery", "feedback", "export"),
    ]
    for words in (
        "    12 mm solid RUL nodule, scanned 2024-11-01",
        "    20 mm solid RUL nodule",
        "(headline): ",
        "recorded from Observation/p1-pack-years-20200101",
        "terminology test, fleischner-2017",
        f"{USER}: Card {ids['card']} (warning) on patient-view: A nodule",
        "was overridden (declined)",
        "correction: name 'emphysema', fact {'value': True}",
    ):
        assert words in story
    assert "\x1b" not in story and ids["other"] not in story
    assert "A patient's story" in at_site("story", "p1").stdout
    for stranger in ("p9", "", "Patient/"):
        assert at_site("story", stranger, status=2).stdout == ""


def test_an_unchanged_version_replays_without_a_difference(ids, ledger):
    result = at_site("replay")
    assert result.stdout == "" and "Charts recomputed: 4." in result.stderr
    assert "recomputed: 2." in at_site("replay", "--patient", "p1").stderr
    dated = at_site("replay", "--since", "2025-03-02", "--until", "2025-03-03")
    assert "recomputed: 2." in dated.stderr
    assert {it.patient for it in stored(ledger, "access") if it.summary.action == "replay"} == {""}
    at_site("replay", "--since", "March", status=2)


def test_a_replay_reports_what_another_version_would_change(ids, ledger, monkeypatch):
    def changed(chart, corrections, policy, as_of):
        if chart.patient == "p2":
            raise KeyError("p2")
        result = assess(chart, corrections, policy, as_of)
        [it] = result.nodules
        if chart.patient == "p3":
            it = replace(it, recommendation=replace(it.recommendation, actions=("none",)))
        elif it.facts["long_axis_mm"].value == 12:
            it.scores["mayo"] = replace(it.scores["mayo"], probability=0.5, low=0.5, high=0.5)
            it.facts["lobe"] = replace(it.facts["lobe"], value="LLL")
        else:
            it = replace(it, recommendation=replace(it.recommendation, rule="In other words"))
        return replace(result, nodules=(it,))

    monkeypatch.setattr(replay, "assess", changed)
    result = at_site("replay", "--format", "ndjson", status=1)
    assert [(it["assessment"], it["aspect"], it["name"]) for it in lines(result)] == [
        (ids["first"], "score", "mayo"),
        (ids["first"], "fact", "lobe"),
        ("", "failure", "KeyError"),
        (ids["revised"], "wording", "advice"),
        (ids["large"], "advice", "actions"),
    ]
    assert lines(result)[0]["today"].startswith("50.0000%")
    assert "advice 1, score 1, fact 1, wording 1, failure 1" in result.stderr
    assert stored(ledger, "access", patient="p3")[-1].summary.action == "replay"
    assert at_site("replay", "--advice-only", "--patient", "p1").stdout == ""

    monkeypatch.setattr(replay, "assess", lambda *given: replace(assess(*given), nodules=()))
    [lost] = lines(at_site("replay", "--patient", "p3", "--format", "ndjson", status=1))
    assert (lost["aspect"], lost["name"], lost["today"]) == ("advice", "nodule", "none")


def test_a_repeated_card_is_a_card_to_an_auditor(ids, ledger):
    for _ in range(3):
        asyncio.run(show_card(ledger, "p2", indicator="info"))
    assert "2025-03,cards,4,calls,5,80.0" in at_site("rates", "--format", "csv").stdout
    found = at_site("search", "AuditEvent", "subtype=card", "--format", "ndjson").stdout
    assert len(found.splitlines()) == 4


def test_rates_count_each_card_in_its_month_with_its_latest_feedback(ids, ledger):
    april = NOW + 40 * DAY

    async def more():
        for _ in range(4):
            await visit(ledger, chart_of("p2"), now=april)
        card = await show_card(ledger, "p2", now=april)
        for outcome, days in (("accepted", 30), ("overridden", 0)):  # The later comes first.
            at = april + days * DAY
            await ledger.record_feedback(SITE, card, outcome, None, None, (), at, timeout=10)
        quiet, where = Shown("n1", USER, april, "info", "a1", "ct", 1), {"hook_instance": "i"}
        await ask(ledger, lambda it: it.record_card("c", quiet, hook="h", card={}, **where), "p2")

    asyncio.run(more())
    at_site("search", "Provenance")  # An auditor's look is no call.
    assert at_site("rates", "--format", "csv").stdout.splitlines() == [
        "month,measure,number,of,total,percent",
        "2025-03,cards,1,calls,5,20.0",
        "2025-03,alerts,1,calls,5,20.0",
        "2025-03,accepted,0,cards,1,0.0",
        "2025-03,overridden,1,cards,1,100.0",
        "2025-03,unanswered,0,cards,1,0.0",
        "2025-03,overridden: declined,1,overridden,1,100.0",
        "2025-04,cards,2,calls,4,50.0",
        "2025-04,alerts,1,calls,4,25.0",
        "2025-04,accepted,1,cards,2,50.0",
        "2025-04,overridden,0,cards,2,0.0",
        "2025-04,unanswered,1,cards,2,50.0",
    ]
    for limit, month in (("--since", "2025-04"), ("--until", "2025-03")):
        rows = lines(at_site("rates", limit, month, "--format", "ndjson"))
        assert {it["month"] for it in rows} == {month}
    theirs = lines(run("rates", "--site", OTHER_SITE, "--format", "ndjson"))
    assert [(it["number"], it["total"]) for it in theirs] == [(0, 2), (0, 2)]


def test_verify_finds_an_edit_and_with_heads_a_removed_chain(ids, ledger):
    heads = run("heads").stdout
    assert run("verify", "--heads", "-", stdin=heads).stdout == "Chains checked: 6. Faults: 0.\n"
    for wrong in ("", heads + "{}\n"):
        assert "--heads" in run("verify", "--heads", "-", stdin=wrong, status=2).stderr
    with ledger.database.transaction() as connection:
        for table_name, column in (("records", "chain"), ("risks", "chain"), ("chains", "id")):
            connection.execute(text(f"DELETE FROM {table_name} WHERE {column} = 2"))  # noqa: S608
    run("verify")
    assert "exported head" in run("verify", "--heads", "-", stdin=heads, status=1).stdout
    with ledger.database.transaction() as connection:
        connection.execute(text("UPDATE records SET body = '{}' WHERE kind = 'card'"))
    assert "has been changed" in run("verify", status=1).stdout
    assert "audit verify" in at_site("story", "p1", status=2).stderr


def test_a_dead_letter_is_listed_and_retried(ids):
    [dead] = lines(at_site("outbox", "--dead", "--format", "ndjson", status=1))
    assert (dead["state"], dead["patient"], dead["error"]) == ("dead", "p1", "HTTP 422")
    assert "again: 0" in run("retry", "--site", OTHER_SITE).stdout
    assert "again: 0" in at_site("retry", "--patient", "p2").stdout
    assert "again: 1" in at_site("retry").stdout
    assert [it["state"] for it in table(at_site("outbox", "--format", "csv"))] == ["waiting"] * 3


def test_nothing_is_erased_without_consent(ids, ledger):
    asyncio.run(visit(ledger, chart_of("idle"), now=NOW - 400 * DAY, write_back="off"))
    assert "would erase: 1." in at_site("purge", "--before", "2025-01-01").stdout
    at_site("purge", "--before", "2199-01-01", "--yes", status=2)
    at_site("erase", "p2", stdin="n\n", status=1)
    at_site("erase", "p9", "--yes", status=2)
    assert {it.patient for it in stored(ledger)} == {"", "idle", "p1", "p2", "p3"}
    assert "erased: 1." in at_site("purge", "--before", "2025-01-01", "--yes").stdout
    at_site("erase", "Patient/p2", stdin="y\n")
    assert {it.patient for it in stored(ledger)} == {"", "p1", "p3"}
    run("verify")


def test_a_backup_verifies_or_points_to_pg_dump(ids, ledger, tmp_path):
    copy = tmp_path / "copy.db"
    if ledger.database.is_sqlite:
        run("backup", copy)
        run("verify", "--database", f"sqlite:///{copy}", "--heads", "-", stdin=run("heads").stdout)
    message = run("backup", copy, status=2).stderr
    assert ("exists" if ledger.database.is_sqlite else "pg_dump") in message


def test_the_site_is_named_unless_there_is_only_one(ledger, database_url, tmp_path):
    rates = ("rates", "--config", Deployment(tmp_path, database_url).config)
    assert "no records yet" in run(*rates, status=2).stderr
    asyncio.run(visit(ledger, chart_of()))
    assert "2025-03" in run(*rates).stdout
    asyncio.run(visit(ledger, chart_of(), site=OTHER_SITE))
    for choice in ((), ("--site", "genral")):
        assert "county, general" in run(*rates, *choice, status=2).stderr


def test_a_wrong_path_makes_no_ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.db").touch()
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE notes (text)")
    assert "there is none at" in run("verify", status=2).stderr
    for url in (
        "sqlite:///typo.db",
        "sqlite:///empty.db",
        "sqlite:///other.db",
        "typo.db",
        "sqlite://",
    ):
        assert "unavailable" in run("verify", "--database", url, status=2).stderr
    assert sorted(it.name for it in tmp_path.iterdir()) == ["empty.db", "other.db"]
    with closing(sqlite3.connect("other.db")) as other:
        assert other.execute("SELECT name FROM sqlite_master").fetchall() == [("notes",)]


def test_a_wrong_postgres_database_gets_no_tables(postgres):
    url = postgres.new_database()
    assert "holds none" in run("verify", "--database", url, status=2).stderr
    database = Database(url)
    with database.snapshot() as connection:
        assert connection.scalar(text("SELECT count(*) FROM pg_stat_user_tables")) == 0
    database.engine.dispose()
