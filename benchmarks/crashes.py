"""Kills the service under load, while the EHR mishandles three writes in ten, and counts the loss.

Usage: python -m benchmarks.crashes [--postgres] [--calls 10000] [--kills 25] [--seed 1]
"""

import argparse
import asyncio
import os
import random
import signal
import sys
import tempfile
from collections import Counter, defaultdict, deque
from contextlib import AsyncExitStack, ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl

import httpx

from cds_service.ledger import Ledger, outbox
from cds_service.ledger.search import Scope, find_records
from cds_service.ledger.verify import verify
from mappings.fhir.risk_assessment import identifier
from tests.rigs.deployment import Deployment, hook_header
from tests.rigs.mock_ehr import MockEhr
from tests.rigs.postgres import run_postgres
from tests.rigs.servers import Server, run_server, wait_for
from tests.rigs.service import PATIENT_VIEW, SITE

CALLERS = 6
CALLS_PER_PATIENT = 10
# The real command, with write-back's waits cut from minutes to seconds.
HASTY = """
from functools import partial
from cds_service import runtime
from cds_service.cli import main
from cds_service.writeback import Timing, WriteBack

timing = Timing(
    step={step}, turn={step}, settle=2 * {step}, ledger={step},
    first_wait=0.05, longest_wait=0.5, poll=0.2,
)
runtime.WriteBack = partial(WriteBack, timing=timing)
main()
"""


class FlakyEhr(MockEhr):
    """It has no conditional create. A stalled write lands after `late` seconds, unanswered."""

    def __init__(self, seed: int, late: float) -> None:
        super().__init__()
        self.writes: Counter[str] = Counter()
        self._dice, self._late = random.Random(seed), late
        self._index: dict[str, list[str]] = defaultdict(list)

    def add(self, *resources) -> None:
        super().add(*resources)
        for it in resources:
            names = [name["value"] for name in it.get("identifier", ())]
            names += [to["reference"].partition("/_history")[0] for to in it.get("target", ())]
            for name in names:
                self._index[name].append(f"{it['resourceType']}/{it['id']}")

    def copies(self, name: str) -> list[dict]:
        """The RiskAssessments with this identifier, or the Provenances with this target."""
        return [self.resources[it] for it in self._index[name]]

    def _matches(self, kind: str, query: str) -> list[dict]:
        given = dict(parse_qsl(query))
        return self.copies(given.get("target") or given["identifier"].rpartition("|")[2])

    async def __call__(self, scope, receive, send) -> None:
        if scope["method"] == "GET" or scope["path"].endswith("/token"):
            return await super().__call__(scope, receive, send)
        message = await receive()
        while message.get("more_body"):
            more = await receive()
            message = more | {"body": message["body"] + more.get("body", b"")}
        if message["type"] == "http.disconnect":
            return None

        async def again():
            return message

        async def unheard(_):
            pass

        [fate] = self._dice.choices(("taken", "failed", "stalled", "dropped"), (7, 1, 1, 1))
        self.writes[fate] += 1
        if fate == "taken":
            return await super().__call__(scope, again, send)
        if fate == "failed":
            await send({"type": "http.response.start", "status": 500})
            return await send({"type": "http.response.body"})
        await asyncio.sleep(self._late if fate == "stalled" else 0)
        await super().__call__(scope, again, unheard)
        if fate == "dropped":
            send.__self__.transport.abort()  # ASGI has no word for cutting a connection.
        await receive()  # until the sender has gone
        return None


@dataclass
class Result:
    counts: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)


def plan(calls: int, dice: random.Random) -> deque[tuple[str, int]]:
    """Each patient's nodule is remeasured once, between two of their calls."""
    patients = [f"p{number // CALLS_PER_PATIENT}" for number in range(calls)]
    until_change = {it: dice.randrange(1, CALLS_PER_PATIENT) for it in dict.fromkeys(patients)}
    planned = deque()
    for patient in dice.sample(patients, calls):
        planned.append((patient, 12 if until_change[patient] > 0 else 20))
        until_change[patient] -= 1
    return planned


async def call_until(
    left: int, planned: deque, deployment: Deployment, server: Server, cards: list, result: Result
) -> None:
    """Kills the server, with calls in flight, once only `left` calls wait. Those are made again."""
    killed = False

    async def caller(client: httpx.AsyncClient) -> None:
        nonlocal killed
        while planned and not killed:
            call = planned.popleft()
            try:
                body = deployment.call(*call)
                response = await client.post(PATIENT_VIEW, json=body, headers=hook_header())
            except httpx.TransportError:
                response = None
            if response is None or response.status_code == 503:
                result.counts["calls cut off" if response is None else "calls told 503"] += 1
                planned.appendleft(call)
                continue
            cards.extend(response.raise_for_status().json()["cards"])
            result.counts["calls answered"] += 1
            if left and len(planned) <= left and not killed:
                killed = True
                os.kill(server.pid, signal.SIGKILL)
                result.counts["kills"] += 1

    options = {"base_url": server.url, "timeout": 60, "trust_env": False, "verify": False}
    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(httpx.AsyncClient(**options)) for _ in range(CALLERS)
        ]
        await asyncio.gather(*map(caller, clients))


def compare(ledger: Ledger, ehr: FlakyEhr, cards: list[dict], result: Result) -> None:
    counts, faults = result.counts, result.faults
    with ledger.database.snapshot() as connection:
        kinds = ("card", "reminder", "queued", "retirement", "assessment")
        history = find_records(connection, Scope(site=SITE), kinds, count=10**7).items
        faults["chains that do not verify"] = len(list(verify(connection)))
        faults["dead letters"] = len(outbox.waiting(connection, SITE))
    of = {kind: [it for it in history if it.kind == kind] for kind in kinds}
    kept = {it.summary.uuid: it.body.card for it in of["card"] + of["reminder"]}
    counts["cards received"], counts["assessments"] = len(cards), len(of["assessment"])
    faults["cards not in the ledger"] = sum(kept.get(it["uuid"]) != it for it in cards)
    faults["assessments never queued"] = len(of["assessment"]) - len(of["queued"])

    retired, expected = {it.summary.assessment for it in of["retirement"]}, 0
    for queued in (it.summary for it in of["queued"]):
        stale = queued.assessment in retired
        for model in queued.models:
            copies = ehr.copies(identifier(queued.assessment, model)["value"])
            expected += len(copies)
            faults["copies doubled"] += len(copies) > 1
            faults["copies missing"] += not copies and not stale
            counts["copies superseded before they were sent"] += not copies and stale
            for copy in copies:
                faults["copies with the wrong status"] += (copy["status"] == "final") == stale
                provenances = ehr.copies(f"RiskAssessment/{copy['id']}")
                faults["Provenances doubled"] += len(provenances) > 1
                faults["Provenances missing"] += not provenances and not stale
    counts["copies in the EHR"] = len(ehr.all("RiskAssessment"))
    faults["copies that the ledger does not know"] = counts["copies in the EHR"] - expected
    counts.update({f"writes {fate}": count for fate, count in ehr.writes.items()})


def run(
    folder: Path, database: str, *, calls: int, kills: int, seed: int, step: float, late: float
) -> Result:
    """`step` is how long the service waits for a write, in seconds."""
    dice, result, cards = random.Random(seed), Result(), []
    planned, stretch = plan(calls, dice), calls // (kills + 1)
    stops = [number * stretch - dice.randrange(stretch // 2) for number in range(kills, 0, -1)]
    with (
        FlakyEhr(seed, late).serve() as ehr,
        closing(Ledger.open(database)) as ledger,
        (folder / "service.log").open("w") as log,
    ):

        def all_sent() -> bool:
            with ledger.database.snapshot() as connection:
                return not any(it.due_at for it in outbox.waiting(connection, SITE))

        deployment = Deployment(folder, database, ehr)
        for left in (*stops, 0):
            with run_server(deployment.command(HASTY.format(step=step)), stderr=log) as server:
                asyncio.run(call_until(left, planned, deployment, server, cards, result))
                print(f"{len(planned)} calls to go", file=sys.stderr)
                if not left:
                    wait_for(all_sent, "the outbox to empty", 120 + calls / 10)
        compare(ledger, ehr, cards, result)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="start a private server")
    for name, default in (("calls", 10_000), ("kills", 25), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = vars(parser.parse_args())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = f"sqlite:///{folder}/ledger.db"
        if options.pop("postgres"):
            database = stack.enter_context(run_postgres()).new_database()
        result = run(folder, database, step=2, late=3, **options)
    for name, count in (*sorted(result.counts.items()), *result.faults.items()):
        print(f"{count:>8,}  {name}")
    sys.exit(any(result.faults.values()))


if __name__ == "__main__":
    main()
