"""What the ledger costs a call, and how its searches grow with its size.

Usage: python -m benchmarks.ledger [--postgres] [--sizes 10000 1000000]
"""

import argparse
import asyncio
import datetime as dt
import random
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from functools import partial

from sqlalchemy import select

from cds_service.ledger import Ledger
from cds_service.ledger.chain import Record
from cds_service.ledger.schema import chains, records, risks, to_micros
from cds_service.ledger.search import Scope, find_risks
from cds_service.ledger.statements import Cursor
from scoring.assess import assess
from scoring.care import Shown
from scoring.policy import Policy
from tests.rigs.postgres import run_postgres
from tests.visits import NOW, SITE, TODAY, USER, chart_of, visit

CALLS = 1500
PER_PATIENT = 10
MINUTE = dt.timedelta(minutes=1)


async def calls(ledger: Ledger) -> None:
    """This process's CPU, without `assess` itself."""
    chart = chart_of(rescan_mm=15)
    assessment = assess(chart, (), Policy(), TODAY)
    options = {"terminology_version": "1", "write_back": "risk-assessment"}

    def without_nodule(book):
        book.corrections()
        book.record_access(USER, "patient-view", "ok", dt.datetime.now(dt.UTC))

    def with_nodule(book):
        now = dt.datetime.now(dt.UTC)
        book.shown()
        ids = book.record_assessment(chart, (), Policy(), assessment, now=now, **options)
        [(nodule, name)] = ids.items()
        shown = Shown(nodule, USER, now, "warning", name, "pet-ct", 302)
        card = {"detail": "x" * 2500}
        book.record_card(str(uuid.uuid4()), shown, hook="h", hook_instance="i", card=card)
        without_nodule(book)
        return book.writes_pending

    for at_once in (1, 10):
        for name, job, group in (
            ("first call", with_nodule, "a"),
            ("repeat, with a card", with_nodule, "a"),
            ("no nodule", without_nodule, "b"),
        ):
            began = time.process_time()
            for start in range(0, CALLS, at_once):
                patients = [f"{group}{at_once}-{start + it}" for it in range(at_once)]
                jobs = [ledger.for_patient(SITE, it, job, timeout=60) for it in patients]
                await (jobs[0] if at_once == 1 else asyncio.gather(*jobs))
            cost = (time.process_time() - began) / CALLS * 1000
            print(f"{name}, {at_once} at once: {cost:.2f} ms")


def fill(ledger: Ledger, start: int, size: int) -> None:
    """Copies one real assessment. Each patient's ten share a body, and no hash is valid."""
    dice = random.Random(start)
    with ledger.database.transaction() as connection:
        own = select(records).where(records.c.chain == 1, records.c.seq <= 2)
        evaluation, assessed = map(Record._make, connection.execute(own.order_by(records.c.seq)))
        models = connection.scalars(select(risks.c.model).where(risks.c.chain == 1)).all()
        cursor = Cursor(connection.connection.cursor(), connection.dialect)
        for first in range(start, size, PER_PATIENT):
            chain, rows, scores = first + 2, [], []
            for seq in range(2, PER_PATIENT + 2):
                at = to_micros(NOW + (first + seq) * MINUTE)
                rows.append(assessed._replace(chain=chain, seq=seq, at=at, key=f"{chain}-{seq}"))
                for model in models:
                    percent = dice.uniform(0, 100)
                    scores.append((SITE, at, chain, seq, model, percent, percent, None))
            cursor.insert(chains, [(chain, SITE, f"q{first}", PER_PATIENT + 1, "")])
            cursor.insert(records, [evaluation._replace(chain=chain), *rows])
            cursor.insert(risks, scores)
        connection.exec_driver_sql("ANALYZE" if not ledger.database.is_sqlite else "SELECT 1")


def searches(ledger: Ledger, size: int) -> None:
    """The best of five, by the wall clock, since a server's CPU is not this process's."""
    site, middle = partial(Scope, site=SITE), NOW + size // 2 * MINUTE
    deep = (to_micros(NOW + (size - 100) * MINUTE), 0, 0, "")
    cases = {
        "patient": (site(patient="q5000"), {}),
        "identifier": (site(key="5002-3"), {}),
        "date, first page": (site(since=middle), {}),
        "date, a late page": (site(since=middle), {"after": deep}),
        "date, newest first, a late page": (
            site(until=NOW + size * MINUTE),
            {"descending": True, "after": (to_micros(NOW + 100 * MINUTE), 0, 0, "")},
        ),
        "method": (site(), {"where": [risks.c.model == "mayo"]}),
        "probability above 99%": (site(), {"where": [risks.c.high > 99]}),
        "whole site by probability": (site(), {"by_probability": True, "descending": True}),
    }
    for name, (scope, options) in cases.items():
        times = []
        for _ in range(5):
            began = time.perf_counter()
            with ledger.database.snapshot() as connection:
                assert find_risks(connection, scope, **options).items
            times.append(time.perf_counter() - began)
        print(f"{size:,} assessments, {name}: {min(times) * 1000:.1f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="start a private server")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 1_000_000])
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(run_postgres()) if options.postgres else None

        def empty() -> Ledger:
            url = server.new_database() if server else f"sqlite:///{folder}/{uuid.uuid4()}.db"
            return stack.enter_context(closing(Ledger.open(url)))

        asyncio.run(calls(empty()))
        ledger = empty()
        asyncio.run(visit(ledger, chart_of()))
        for start, size in zip([0, *options.sizes], options.sizes, strict=False):
            fill(ledger, start, size)
            searches(ledger, size)


if __name__ == "__main__":
    main()
