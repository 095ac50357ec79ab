"""How fast the hook fails, with the default deadline, when its database hangs, stops or is full.

Usage: python -m benchmarks.outages [--postgres] FOLDER
FOLDER must be on a file system of its own, of about 200 MB, which this fills.
"""

import argparse
import itertools
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx

from cds_service.ledger import Ledger
from cds_service.ledger.verify import verify
from tests.rigs.deployment import Deployment, hook_header
from tests.rigs.outages import hung, stopped
from tests.rigs.postgres import run_postgres
from tests.rigs.servers import run_server, wait_for
from tests.rigs.service import PATIENT_VIEW
from tests.visits import stored

CALLS = 20
DEADLINE_MS = 450


@contextmanager
def full(folder: Path) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as filler:
        with suppress(OSError):
            while True:
                filler.write(bytes(4096))
        yield


def measure(folder: Path, ledger: Ledger, url: str, outages: dict) -> None:
    deployment, numbers, cards = Deployment(folder, url, None, DEADLINE_MS), itertools.count(), []
    with (
        run_server(deployment.command(), stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):

        def call() -> httpx.Response:
            body = deployment.call(f"p{next(numbers)}")
            response = client.post(PATIENT_VIEW, json=body, headers=hook_header())
            cards.extend(it["uuid"] for it in response.json().get("cards", ()))
            return response

        for name, outage in outages.items():
            wait_for(lambda: call().is_success, "a card")
            with outage:
                wait_for(lambda: call().is_error, "the room in the database's files to run out")
                replies = [call() for _ in range(CALLS)]
                ready = client.get("/readyz").status_code
            ended = time.monotonic()
            wait_for(lambda: client.get("/readyz").is_success and call().is_success, "recovery")
            slowest = max(it.elapsed.total_seconds() for it in replies) * 1000
            print(f"{name}: slowest {slowest:.0f} ms, /readyz {ready}", end=", ")
            print(f"a card {time.monotonic() - ended:.1f} s after it ended")
            for (status, said), count in Counter(map(_said, replies)).items():
                print(f"  {count} × {status} {said}")
    lost = set(cards) - {it.summary.uuid for it in stored(ledger, "card", "reminder")}
    with ledger.database.snapshot() as connection:
        print(f"cards lost: {len(lost)}; faults in chains: {len(list(verify(connection)))}")


def _said(reply: httpx.Response) -> tuple[int, str]:
    return reply.status_code, reply.json()["issue"][0]["diagnostics"] if reply.is_error else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--postgres", action="store_true", help="start a private server")
    options = parser.parse_args()
    if shutil.disk_usage(options.folder).total > 2**30:
        parser.error("FOLDER's file system is over 1 GiB, so others probably need it")
    tempfile.tempdir = str(options.folder.resolve())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(run_postgres()) if options.postgres else None
        url = postgres.new_database() if postgres else f"sqlite:///{folder}/ledger.db"
        ledger = stack.enter_context(closing(Ledger.open(url)))
        outages = {"hung": hung(ledger), "full": full(folder)}
        measure(folder, ledger, url, outages | ({"stopped": stopped(postgres)} if postgres else {}))


if __name__ == "__main__":
    main()
