"""What the probes and Prometheus ask of the ledger. Anyone may ask, so answers are shared."""

import asyncio
import datetime as dt
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from prometheus_client import generate_latest

from cds_service.config import Site
from cds_service.ledger import Ledger, LedgerUnavailableError, outbox
from cds_service.monitoring import metrics

SPACING_SECONDS = 0.1
_READ_SECONDS = 1

T = TypeVar("T")


class _Shared(Generic[T]):
    """Callers join the run that is under way or next due, and runs are spaced out."""

    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._work = work
        self._task: asyncio.Task[T] | None = None
        self._ended_at = -math.inf

    async def __call__(self) -> T:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())
        return await asyncio.shield(self._task)

    async def _run(self) -> T:
        await asyncio.sleep(max(0, self._ended_at + SPACING_SECONDS - time.monotonic()))
        result = await self._work()
        self._ended_at = time.monotonic()
        return result

    async def finish(self) -> None:
        if self._task:
            await asyncio.wait([self._task])


class Health:
    def __init__(self, ledger: Ledger, sites: Sequence[Site]) -> None:
        self._ledger, self._sites = ledger, sites
        self.ready = _Shared(ledger.ready)
        self.metrics = _Shared(self._metrics)

    async def aclose(self) -> None:
        await self.metrics.finish()
        await self.ready.finish()

    async def _metrics(self) -> bytes:
        """While the ledger is down, the outbox's figures stay as they were."""
        try:
            backlog = await asyncio.wait_for(self._ledger.read(outbox.backlog), _READ_SECONDS)
        except (LedgerUnavailableError, TimeoutError):
            metrics.ledger_up.set(0)
            return generate_latest()
        now = dt.datetime.now(dt.UTC)
        for site in self._sites:
            waiting, since = backlog.get((site.id, False), (0, now))
            dead, _ = backlog.get((site.id, True), (0, now))
            metrics.outbox_patients.labels(site.id, "waiting").set(waiting)
            metrics.outbox_patients.labels(site.id, "dead").set(dead)
            # Without credentials, a write waits for the patient's next call, which may be years.
            if site.backend and site.write_back != "off":
                metrics.outbox_age.labels(site.id).set((now - since).total_seconds())
        metrics.ledger_up.set(await self.ready())
        return generate_latest()
