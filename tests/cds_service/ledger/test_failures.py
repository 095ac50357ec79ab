import asyncio
import stat
import subprocess
import sys
import threading
import traceback
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event, text

from cds_service.ledger import Ledger, LedgerUnavailableError
from cds_service.ledger.verify import verify
from tests.visits import SITE, ask, chart_of, record, stored, visit

pytestmark = pytest.mark.anyio

WRITE_UNTIL_KILLED = """
import asyncio, itertools, sys
from cds_service.ledger import Ledger
from tests.visits import chart_of, visit

async def call(ledger, patient):
    for size in itertools.cycle((9, 12, 15)):
        print(await visit(ledger, chart_of(patient, size)), flush=True)

async def main(ledger):
    await asyncio.gather(*(call(ledger, f"p{number}") for number in range(4)))

asyncio.run(main(Ledger.open(sys.argv[1])))
"""


def test_what_was_answered_survives_sigkill(database_url):
    answered = set()
    for calls in (7, 30):
        command = [sys.executable, "-c", WRITE_UNTIL_KILLED, database_url]
        options = {"stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[3]}
        with (
            subprocess.Popen(command, **options) as one,
            subprocess.Popen(command, **options) as two,
        ):
            for process in (one, two):
                lines = [process.stdout.readline() for _ in range(calls)]
                process.kill()
                assert all(lines)
                answered |= {it.strip() for it in (*lines, *process.stdout) if it.endswith("\n")}

    with closing(Ledger.open(database_url)) as ledger, ledger.database.snapshot() as connection:
        assert answered <= {it.summary.id for it in stored(ledger, "assessment")}
        assert list(verify(connection)) == []


async def test_a_locked_database_fails_the_call_and_then_recovers(ledger):
    await visit(ledger, chart_of())
    with ledger.database.transaction() as connection:
        connection.execute(text("UPDATE chains SET length = length"))
        with pytest.raises(LedgerUnavailableError, match="did not answer in time") as failure:
            await visit(ledger, chart_of(size_mm=20), timeout=0.05)
    assert failure.value.status == 503

    await visit(ledger, chart_of())
    assert len(stored(ledger, "assessment")) == 1


async def test_a_job_that_outlasts_its_caller_stores_nothing(ledger):
    may_finish = threading.Event()

    def slow(book):
        record(book, chart_of())
        may_finish.wait(10)

    with pytest.raises(LedgerUnavailableError):
        await ledger.for_patient(SITE, "p1", slow, timeout=0.05)
    await asyncio.sleep(0.01)
    may_finish.set()
    assert await ask(ledger, lambda book: book.last_complete()) is None


async def test_a_full_disk_fails_calls_and_readiness_until_there_is_room(tmp_path):
    pages = 40
    with closing(Ledger.open(f"sqlite:///{tmp_path}/ledger.db")) as ledger:

        @event.listens_for(ledger.database.engine, "checkout")
        def limit(connection, *_):
            connection.execute(f"PRAGMA max_page_count = {pages}")

        answered = []
        with pytest.raises(LedgerUnavailableError, match="the disk is full") as failure:
            for number in range(100):
                answered.append(await visit(ledger, chart_of(f"secret{number}")))
        assert "secret0" not in "".join(traceback.format_exception(failure.value))
        assert not await ledger.ready(timeout=10)

        pages = 10_000
        assert await ledger.ready(timeout=10)
        answered.append(await visit(ledger, chart_of()))
        assert [it.summary.id for it in stored(ledger, "assessment")] == answered


async def test_the_ledger_outlives_a_crash_of_postgres(postgres):
    with closing(Ledger.open(postgres.new_database())) as ledger:
        before = await asyncio.gather(*(visit(ledger, chart_of(f"p{n}")) for n in range(8)))
        postgres.stop()
        try:
            with pytest.raises(LedgerUnavailableError, match="cannot be reached"):
                await visit(ledger, chart_of())
            assert not await ledger.ready()
        finally:
            postgres.start()
        assert await ledger.ready(timeout=10)
        assert await asyncio.gather(*(visit(ledger, chart_of(f"p{n}")) for n in range(8))) == before
        assert len(stored(ledger, "assessment")) == 8


async def test_the_files_are_their_owners_alone_and_commits_are_synced(tmp_path):
    with closing(Ledger.open(f"sqlite:///{tmp_path}/ledger.db")) as ledger:
        await visit(ledger, chart_of())
        assert [stat.S_IMODE(it.stat().st_mode) for it in tmp_path.iterdir()] == [0o600] * 3
        assert await ledger.read(lambda it: it.scalar(text("PRAGMA synchronous"))) == 2


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("ledger.db", "its URL must be"),
        ("sqlite://", "its URL must be"),
        ("mysql://me:hunter2@example.invalid/db", "its URL must be"),
        ("sqlite:///{folder}/missing/ledger.db", "cannot be created"),
        ("sqlite:///{folder}/notes.txt", "is not a database"),
        ("postgresql://me:hunter2@/db?host={folder}", "cannot be reached|needs nodule-cds"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(tmp_path, url, message):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    with pytest.raises(LedgerUnavailableError, match=message) as failure:
        Ledger.open(url.format(folder=tmp_path))
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


async def test_a_closed_ledger_says_so(ledger):
    ledger.close()
    with pytest.raises(LedgerUnavailableError, match="closed"):
        await visit(ledger, chart_of())
