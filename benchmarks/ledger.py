"""What the ledger costs a call, and how searches and exports grow with it. Linux only.

Usage: python -m benchmarks.ledger [--postgres] [--quick] [--small 10000] [--large 1000000]
"""

import argparse
import asyncio
import datetime as dt
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import httpx

from cds_service.audit.cursor import Cursor, name_of
from cds_service.audit.searches import read_search
from cds_service.ledger import Ledger
from cds_service.ledger.schema import to_micros
from scoring.assess import assess
from scoring.care import Shown
from scoring.policy import Policy
from tests.rigs.deployment import Deployment, auditor_header
from tests.rigs.postgres import run_postgres
from tests.rigs.servers import NODULE_CDS, run_server
from tests.visits import NOW, SITE, TODAY, USER, chart_of, visit

CALLS = 1500
PER_PATIENT = 10
ROUNDS = 60
SECOND = dt.timedelta(seconds=1)
START = NOW + dt.timedelta(days=1)
# Copies of one real assessment, a second apart. A patient's ten are spread over the whole time
# and share one evaluation. No hash is valid, which no search notices.
FILL = """
CREATE TEMPORARY TABLE copies AS
    WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n < {size} - 1)
    SELECT n, n - n / {patients} * {patients} + 10 AS chain, n / {patients} + 2 AS seq,
        {start} + CAST(n AS BIGINT) * 1000000 AS at, 'aaaaaa' || (100000000000000000 + n) AS name
    FROM counted;
CREATE TEMPORARY TABLE original AS SELECT * FROM records;
CREATE TEMPORARY TABLE scores AS SELECT * FROM risks;
INSERT INTO chains SELECT chain, '{site}', 'q' || n, {length}, '' FROM copies WHERE seq = 2;
INSERT INTO records
    SELECT c.chain, kind, 1, site, c.at, NULL, NULL, summary, hash,
        replace(body, '"p1"', '"q' || n || '"')
    FROM copies c CROSS JOIN original WHERE c.seq = 2 AND kind = 'evaluation';
INSERT INTO records
    SELECT c.chain, kind, c.seq, site, c.at, name, NULL, replace(summary, key, name), hash, NULL
    FROM copies c CROSS JOIN original WHERE kind = 'assessment';
INSERT INTO risks
    SELECT site, c.at, c.chain, c.seq, model, low, high, band FROM copies c CROSS JOIN scores
"""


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


def fill(url: str, size: int) -> None:
    patients, start = size // PER_PATIENT, to_micros(START)
    script = FILL.format(
        size=size, patients=patients, start=start, site=SITE, length=PER_PATIENT + 1
    )
    with closing(Ledger.open(url)) as ledger:
        asyncio.run(visit(ledger, chart_of(), write_back="off"))
        is_sqlite = ledger.database.is_sqlite
        with ledger.database.transaction() as connection:
            if is_sqlite:
                connection.exec_driver_sql("PRAGMA cache_size = -2000000")
            for statement in script.split(";"):
                connection.exec_driver_sql(statement)
        if not is_sqlite:  # Else autovacuum would do it while the searches are timed.
            with ledger.database.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")


def searches(size: int, dice: random.Random) -> dict[str, str]:
    """A new patient and a new place each time, so that no page is served twice."""

    def page(kind: str, sort: str, first: float, last: float) -> str:
        pairs = [("date", "ge2025-01-01"), ("date", "lt2026-01-01"), ("_sort", sort)]
        at = to_micros(START + round(dice.uniform(first, last) * size) * SECOND)
        after = (at, 0, 0, "a") if kind == "RiskAssessment" else (at, 0, 0)
        name = name_of(read_search(SITE, kind, pairs, NOW))
        cursor = Cursor(name, to_micros(dt.datetime.now(dt.UTC)), after)
        return f"{kind}?{httpx.QueryParams([*pairs, ('_cursor', cursor.encode())])}"

    patient = f"q{dice.randrange(size // PER_PATIENT)}"
    since = START + dice.randrange(size // 2) * SECOND
    return {
        "a patient's RiskAssessments": f"RiskAssessment?patient={patient}",
        "a patient's, in a year": f"RiskAssessment?patient={patient}&date=2025&_sort=-date",
        "a patient's Provenances": f"Provenance?patient={patient}",
        "a patient's AuditEvents": f"AuditEvent?patient={patient}",
        "by date, first page": f"RiskAssessment?date=ge{since:%Y-%m-%dT%H:%M:%SZ}",
        "by date, a middle page": page("RiskAssessment", "date", 0.4, 0.6),
        "by date, a late page": page("RiskAssessment", "date", 0.9, 0.99),
        "by date, newest first, a late page": page("RiskAssessment", "-date", 0.01, 0.1),
        "AuditEvents by date, a late page": page("AuditEvent", "date", 0.9, 0.99),
        "by method": "RiskAssessment?method=mayo",
        "the whole site by probability": "RiskAssessment?_sort=-probability",
    }


def time_searches(servers: dict[int, str], rounds: int) -> None:
    """The two ledgers take turns, so that a busy moment favours neither."""
    dice, times = random.Random(0), defaultdict(lambda: defaultdict(list))
    with httpx.Client(timeout=600, trust_env=False) as client:
        for _ in range(rounds):
            paths = {size: searches(size, dice) for size in servers}
            for name in paths[min(servers)]:
                for size in dice.sample(list(servers), len(servers)):
                    url, headers = f"{servers[size]}/fhir/{paths[size][name]}", auditor_header()
                    began = time.perf_counter()
                    response = client.get(url, headers=headers)
                    times[name][size].append((time.perf_counter() - began) * 1000)
                    assert len(response.raise_for_status().json()["entry"]) >= PER_PATIENT
    for name, by_size in times.items():
        small, large = (median(by_size[size]) for size in sorted(servers))
        print(f"{name}: {small:.1f} ms, {large:.1f} ms, ratio {large / small:.2f}", flush=True)


def export(url: str, assessments: int) -> None:
    """Reads the command's peak of resident memory as its output arrives."""
    until = f"date=lt{START + assessments * SECOND:%Y-%m-%dT%H:%M:%SZ}"
    command = [NODULE_CDS, "audit", "search", "RiskAssessment", until, "--format", "ndjson"]
    lines, peak_kb = 0, 0
    with subprocess.Popen([*command, "--database", url], stdout=subprocess.PIPE) as process:
        while chunk := process.stdout.read(2**20):
            lines += chunk.count(b"\n")
            if found := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peak_kb = int(found[1])
    assert process.returncode == 0
    print(f"export of {lines:,} resources: peak {peak_kb / 1024:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="start a private server")
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=1_000_000)
    parser.add_argument(
        "--exports", type=int, nargs="*", default=[1000, 20_000], help="of so many assessments"
    )
    parser.add_argument("--quick", action="store_true", help="small ledgers, and few rounds")
    options = parser.parse_args()
    if options.quick:
        options.small, options.large, options.exports = 1000, 10_000, [100]
    with ExitStack() as stack:
        postgres = stack.enter_context(run_postgres()) if options.postgres else None

        def empty() -> tuple[Path, str]:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            return folder, postgres.new_database() if postgres else f"sqlite:///{folder}/ledger.db"

        with closing(Ledger.open(empty()[1])) as ledger:
            asyncio.run(calls(ledger))
        servers = {}
        for size in (options.small, options.large):
            folder, url = empty()
            fill(url, size)
            print(f"filled a ledger with {size:,} assessments", file=sys.stderr)
            server = run_server(Deployment(folder, url).command(), stderr=subprocess.DEVNULL)
            servers[size] = stack.enter_context(server).url
        time_searches(servers, 3 if options.quick else ROUNDS)
        for assessments in options.exports:
            export(url, assessments)


if __name__ == "__main__":
    main()
