"""The service under load, with its default settings, no prefetch and an EHR that takes 50 ms.

Run from the repository's root: python -m benchmarks.load. Linux only.
Every call is for a new patient with a nodule, so each gives a card and is written back.
"""

import asyncio
import json
import re
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import quantiles

import click
import uvloop
from sqlalchemy import select

from benchmarks.load_client import NO_CONNECTION, Answer, Client, offer
from benchmarks.load_ehr import SlowEhr, run_slow_ehr
from benchmarks.measure import cpu_ms
from benchmarks.report import print_machine
from cds_service.auth.signing import jwk_set
from cds_service.ledger import Ledger, outbox
from cds_service.ledger.records import decode_summary
from cds_service.ledger.schema import chains, records
from tests.rigs.deployment import OTHER_SITE, PUBLIC_URL, key_of
from tests.rigs.servers import NODULE_CDS, free_port, run_server, wait_for
from tests.rigs.service import SITE

RATE, DEADLINE_MS, EHR_SECONDS = 20, 450, 0.05
_SITE = """
[[sites]]
id = "{site}"
fhir_servers = ["{url}"]
client = {{ issuer = "https://ehr.{site}.invalid", jwks_file = "{site}.json" }}
backend = {{ client_id = "{site}", private_key_file = "{site}.pem", token_url = "{url}/token" }}
"""


class Service:
    """One process with two sites, which can be stopped and started again on its port."""

    def __init__(self, folder: Path, ehr: SlowEhr) -> None:
        self.ehr, self.database, self._folder = ehr, f"sqlite:///{folder}/ledger.db", folder
        self._port, self._running = free_port(), ExitStack()
        self.client, self.pid = Client(self._port, ehr.url), 0
        text = f'public_url = "{PUBLIC_URL}"\ndatabase = "{self.database}"\n'
        for site in (SITE, OTHER_SITE):
            (folder / f"{site}.json").write_text(json.dumps(jwk_set(key_of(site))))
            (folder / f"{site}.pem").write_text(key_of(site).pem())
            text += _SITE.format(site=site, url=ehr.url)
        (folder / "sites.toml").write_text(text)

    def start(self) -> None:
        command = [NODULE_CDS, "serve", "--config", self._folder / "sites.toml"]
        log = self._running.enter_context((self._folder / "log").open("ab"))
        server = run_server(command, port=self._port, stderr=log)
        self.pid = self._running.enter_context(server).pid

    def stop(self) -> None:
        self._running.close()

    async def calls(self, rate: float, seconds: float, site: str = SITE) -> list[Answer]:
        return await offer(partial(self.client.hook, site), rate, seconds)

    def complaints(self) -> Counter[str]:
        lines = map(json.loads, (self._folder / "log").read_bytes().splitlines())
        texts = (it.get("reason") or it.get("message") for it in lines if it["level"] != "info")
        return Counter(re.sub(r"\d+ requests", "N requests", it) for it in texts if it)

    def resident_mib(self) -> float:
        return (
            int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])
            / 1024
        )


def tell(title: str, answers: list[Answer]) -> None:
    times = [it.ms for it in answers if it.status != NO_CONNECTION]
    cuts = quantiles(times, n=100, method="inclusive")
    statuses = Counter(str(it.status or "no connection") for it in answers)
    print(
        f"{title}: median {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms, longest {max(times):.0f} ms, "
        f"{sum(it > DEADLINE_MS for it in times)} past {DEADLINE_MS} ms; {dict(statuses)}",
        flush=True,
    )


async def steady(service: Service, seconds: float) -> None:
    before = cpu_ms(service.pid)
    tell(f"{RATE} calls/s", answers := await service.calls(RATE, seconds))
    print(f"  CPU: {(cpu_ms(service.pid) - before) / len(answers):.1f} ms a call, with write-back")


async def overload(service: Service, seconds: float) -> None:
    flood, quiet = await asyncio.gather(
        service.calls(10 * RATE, seconds), service.calls(RATE / 4, seconds, OTHER_SITE)
    )
    tell(f"{10 * RATE} calls/s", flood)
    tell(f"  another site meanwhile, {RATE // 4} calls/s", quiet)


async def open_routes(service: Service, seconds: float) -> None:
    hooks, scores = await asyncio.gather(
        service.calls(RATE, seconds), offer(service.client.score, 1000, seconds)
    )
    tell(f"{RATE} calls/s, beside a flood of /api/score", hooks)
    tell("  /api/score meanwhile, 1,000 a second", scores)


async def soak(service: Service, seconds: float) -> None:
    """Ten times as long as the others."""
    answers, sizes = [], [service.resident_mib()]
    for _ in range(10):
        answers += await service.calls(RATE, seconds)
        sizes.append(service.resident_mib())
    tell(f"Soak of {10 * seconds:.0f} s", answers)
    print("  resident MiB at each tenth:", " ".join(f"{it:.0f}" for it in sizes))


async def restart(service: Service, seconds: float) -> None:
    """By SIGTERM. `benchmarks.crashes` does the same by SIGKILL."""
    load = asyncio.create_task(service.calls(2 * RATE, seconds))
    for _ in range(3):
        await asyncio.sleep(seconds / 5)
        began = time.monotonic()
        await asyncio.to_thread(service.stop)
        print(f"  stopped in {time.monotonic() - began:.1f} s")
        await asyncio.to_thread(service.start)
    tell(f"Three restarts at {2 * RATE} calls/s", answers := await load)
    stored, complete = await asyncio.to_thread(_once_sent, service.database)
    given = [it for it in answers if it.card]
    owed = complete & {it.patient for it in given}  # An incomplete read is never written back.
    print(
        f"  of {len(given)} cards: {sum(it.card not in stored for it in given)} not in the ledger, "
        f"{len(owed - service.ehr.subjects)} of {len(owed)} complete ones not written back; "
        f"{sum(it > 1 for it in service.ehr.copies.values())} RiskAssessments written twice; "
        f"{len(stored - {it.card for it in given})} cards stored and not received"
    )


def _once_sent(url: str) -> tuple[set[str], set[str]]:
    """The ledger's cards, and its patients with a complete assessment."""

    def is_sent() -> bool:
        with ledger.database.snapshot() as connection:
            return not outbox.backlog(connection)

    with closing(Ledger.open(url)) as ledger:
        wait_for(is_sent, "the outbox to empty", 300)
        with ledger.database.snapshot() as connection:
            query = select(records, chains.c.patient).join(chains, chains.c.id == records.c.chain)
            rows = connection.execute(query.where(records.c.kind.in_(("card", "evaluation")))).all()
    evaluations = [it for it in rows if it.kind == "evaluation"]
    return (
        {it.key for it in rows if it.kind == "card"},
        {it.patient for it in evaluations if decode_summary(it.kind, it.summary).complete},
    )


SCENES = {it.__name__: it for it in (steady, overload, open_routes, restart, soak)}


async def play(name: str, seconds: float) -> None:
    async with run_slow_ehr(EHR_SECONDS) as ehr:
        with tempfile.TemporaryDirectory() as folder:
            service = Service(Path(folder), ehr)
            await asyncio.to_thread(service.start)
            try:
                if name != "restart":  # to warm up
                    await asyncio.gather(service.calls(5, 2), service.calls(5, 2, OTHER_SITE))
                await SCENES[name](service, seconds)
            finally:
                await asyncio.to_thread(service.stop)
            for text, count in service.complaints().most_common(8):
                print(f"  log, {count} times: {text}")


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Scenes of 10 s in place of 60 s.")
@click.option(
    "--scene", "names", type=click.Choice(list(SCENES)), multiple=True, help="Only these."
)
def main(quick: bool, names: tuple[str, ...]) -> None:
    print_machine()
    for name in names or SCENES:
        uvloop.run(play(name, 10 if quick else 60))


if __name__ == "__main__":
    main()
