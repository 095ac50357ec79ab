"""The CPU that limits, metrics and the log add to a hook call: python -m benchmarks.overhead"""

import os
import time
from types import SimpleNamespace

import uvloop
from msgspec.structs import replace

from cds_service.config import Settings, dev_settings
from cds_service.config.limits import Limits
from cds_service.monitoring import logs, metrics
from cds_service.serving.admission import Admission, Ticket
from cds_service.serving.guard import Guard
from tests.rigs.service import PATIENT_VIEW

CALLS, ROUNDS = 2000, 7
SITE = replace(dev_settings().sites[0], limits=Limits(calls_per_second=10**6))
HEADERS = [(b"content-length", b"2"), *((b"header-%d" % it, b"value") for it in range(7))]


async def receive():
    return {"type": "http.request", "body": b"{}"}


async def ignore(_message):
    pass


async def bare(_scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body"})


async def micros(app) -> float:
    route, began = SimpleNamespace(path=PATIENT_VIEW), time.process_time()
    for _ in range(CALLS):
        scope = {"type": "http", "method": "POST", "path": route.path, "headers": HEADERS}
        await app(scope | {"route": route}, receive, ignore)
    return (time.process_time() - began) / CALLS * 1e6


async def main() -> None:
    admission = Admission(Settings(sites=(SITE,)))

    async def hook(scope, receive, send):
        with Ticket(admission) as ticket:
            logs.name_site(SITE.id)
            await ticket.admit(SITE)
            await ticket.body(receive)
            metrics.of(metrics.charts, SITE.id, "complete").inc()
            metrics.of(metrics.cards, SITE.id, "patient-view", "info").inc()
            await bare(scope, receive, send)

    log = logs.JsonLog(os.open(os.devnull, os.O_WRONLY))
    whole = Guard(hook, log.line)
    added = sorted([await micros(whole) - await micros(bare) for _ in range(ROUNDS)])
    print(f"{added[ROUNDS // 2]:.1f} µs a call (rounds from {added[0]:.1f} to {added[-1]:.1f})")


if __name__ == "__main__":
    uvloop.run(main())
