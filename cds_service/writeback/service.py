"""When write-back runs, and with whose token."""

import asyncio
import datetime as dt
import logging
import time
from collections.abc import Iterable
from contextlib import suppress

from cds_service.auth.backend import BackendTokens
from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.pools import Pools
from cds_service.ledger import Book, Ledger, LedgerUnavailableError, outbox
from cds_service.writeback.timing import Timing
from cds_service.writeback.turn import Turn

# Of one site's patients. Any more stay in the outbox, and no token is kept for them.
MAX_WAITING = 1000
_POLLED_AT_ONCE = 100

log = logging.getLogger(__name__)


class WriteBack:
    """One for the service. Any number of replicas can share a ledger."""

    def __init__(
        self, ledger: Ledger, sites: Iterable[Site], pools: Pools, timing: Timing | None = None
    ) -> None:
        self._senders = {
            site.id: _Sender(ledger, site, pools, timing or Timing())
            for site in sites
            if site.write_back != "off"
        }
        self._loops: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Begins to work through the outbox of each site that has backend credentials."""
        self._loops = [
            asyncio.create_task(sender.poll())
            for sender in self._senders.values()
            if sender.backend
        ]

    def after_reply(self, site: Site, patient_id: str, ehr: Ehr | None) -> None:
        """Returns at once. `ehr` has the hook's token, for a site with no credentials of ours."""
        sender = self._senders.get(site.id)
        if sender and (way := sender.backend or ehr):
            sender.submit(patient_id, way)

    async def drain(self) -> None:
        """Waits for what is being sent, but not for a retry that is due later."""
        while tasks := self._sending():
            await asyncio.wait(tasks)

    async def aclose(self, grace: float = 10) -> None:
        """What has not been sent within `grace` seconds stays in the outbox."""
        for loop in self._loops:
            loop.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.drain(), grace)
        for task in (left := self._sending()):
            task.cancel()
        await asyncio.gather(*self._loops, *left, return_exceptions=True)

    def _sending(self) -> list[asyncio.Task[None]]:
        tasks = (task for sender in self._senders.values() for task in sender.tasks.values())
        return [task for task in tasks if not task.done()]


class _Sender:
    """One site's write-back: one task for each patient, and few enough to leave the hooks room."""

    def __init__(self, ledger: Ledger, site: Site, pools: Pools, timing: Timing) -> None:
        self._ledger, self._site, self._timing = ledger, site, timing
        self._slots = asyncio.Semaphore(max(1, site.server.connections // 4))
        self._wanted: dict[str, Ehr] = {}
        self._paused_until = 0.0
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self.backend: Ehr | None = None
        if site.backend and site.fhir_servers:
            base = site.fhir_servers[0]
            self.backend = pools.ehr(site, base, BackendTokens(site, base, pools.of(site)))

    def submit(self, patient: str, ehr: Ehr) -> None:
        if patient in self.tasks or len(self.tasks) < MAX_WAITING:
            self._wanted[patient] = ehr
            if patient not in self.tasks:
                self.tasks[patient] = asyncio.create_task(self._serve(patient))

    async def poll(self) -> None:
        while self.backend:
            due: list[str] = []
            with suppress(LedgerUnavailableError):  # Readiness reports it, and the work keeps.
                due = await self._ledger.read(
                    lambda it: outbox.due(it, self._site.id, _now(), _POLLED_AT_ONCE)
                )
            for patient in due:
                self.submit(patient, self.backend)
            if tasks := [self.tasks[it] for it in due if it in self.tasks]:
                await asyncio.wait(tasks)
            if len(due) < _POLLED_AT_ONCE or self._paused:
                await asyncio.sleep(self._timing.poll)

    @property
    def _paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def _pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def _serve(self, patient: str) -> None:
        try:
            async with self._slots:
                while not self._paused and (ehr := self._wanted.pop(patient, None)):
                    if await self._take_turn(patient, ehr):
                        self._wanted.setdefault(patient, ehr)
        except LedgerUnavailableError as error:
            log.warning("Write-back for site %s is put off. %s", self._site.id, error)
            self._pause(self._timing.poll)
        except Exception as error:  # Only its type is logged, since a message can quote a chart.
            log.error("Write-back for site %s broke: %s", self._site.id, type(error).__name__)
            self._pause(self._timing.poll)
        finally:
            self._wanted.pop(patient, None)
            del self.tasks[patient]

    async def _take_turn(self, patient: str, ehr: Ehr) -> bool:
        """Whether there is more to send at once."""
        site, timing = self._site, self._timing

        def claim(book: Book) -> outbox.Lease | None:
            now = _now()
            return outbox.claim(book.chain, now, now + dt.timedelta(seconds=timing.lease))

        lease = await self._ledger.for_patient(site.id, patient, claim, timeout=timing.ledger)
        if lease is None:
            return False
        turn = Turn(ehr, site.server, lease, timing)
        await turn.run()
        self._pause(turn.pause)
        retry = turn.retry(_now(), backoff=ehr is self.backend)
        if retry.error:
            fate = "will be retried" if retry.due_at else "is now a dead letter"
            log.warning("A write to site %s failed, and %s: %s", site.id, fate, retry.error)

        def release(book: Book) -> bool:
            return outbox.release(book.chain, lease, turn.deliveries, retry, _now())

        left = await self._ledger.for_patient(site.id, patient, release, timeout=timing.ledger)
        return left and not turn.failures


def _now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)
