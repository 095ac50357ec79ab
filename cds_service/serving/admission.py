"""Which hook calls are taken on. One that could not be answered in time is refused at once."""

import asyncio
import math
import time
from typing import Self

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from cds_service.config import Settings, Site
from cds_service.errors import RefusalError
from cds_service.monitoring import metrics

BURST_SECONDS = 5  # a site may save up this much of its rate
BODIES_HELD = 4  # of the largest size, for one site at once
ALWAYS_ADMITTED = 6  # calls of one site at once, however busy the processor
BURST_WAIT, OVERLOAD_WAIT = 1 / 3, 1 / 20  # of its deadline, for a call to start
_MOMENT_SECONDS = 0.004


def shed(site_id: str, limit: str, status: int, message: str) -> RefusalError:
    """Counts a refusal at a limit."""
    metrics.of(metrics.shed, site_id, limit).inc()
    return RefusalError(status, message)


class _Share:
    """What one site is using."""

    def __init__(self, site: Site) -> None:
        self.site_id, self.limits = site.id, site.limits
        self.calls = self.waiting = self.bytes_held = 0
        self.turn, self.call_ended = asyncio.Lock(), asyncio.Event()
        self.shed_at = self._paid_until = -math.inf
        metrics.in_flight.labels(site.id).set_function(lambda: self.calls)

    def pay(self, now: float) -> None:
        rate = self.limits.calls_per_second
        paid_until = max(self._paid_until, now - BURST_SECONDS) + 1 / rate
        if paid_until > now + 1e-6:  # the sum's rounding must not cost the last call of a burst
            why = f"More than {rate:,} calls a second (`limits.calls_per_second`)"
            raise shed(self.site_id, "rate", 429, why)
        self._paid_until = paid_until


class Admission:
    """Calls under way come first: another starts only when the processor has time to spare.

    Counting calls would not do, since one can cost 1 ms or 20, or only be waiting for its EHR.
    """

    def __init__(self, settings: Settings) -> None:
        self._shares = {site.id: _Share(site) for site in settings.sites}
        self._has_rate = not settings.dev
        self.last_call_at = -math.inf

    async def enter(self, site: Site, *, can_wait: bool) -> _Share:
        share = self._shares[site.id]
        now = self.last_call_at = time.monotonic()
        if self._has_rate:
            share.pay(now)
        if can_wait:
            return share
        if share.calls + share.waiting >= (most := share.limits.concurrent_calls):
            why = f"More than {most:,} calls at once (`limits.concurrent_calls`)"
            raise shed(site.id, "concurrency", 503, why)
        if share.waiting or self._is_crowded(share):
            await self._queue(share, site.deadline_ms / 1000)
        share.calls += 1
        return share

    def _is_crowded(self, share: _Share) -> bool:
        """A site with fewer calls under way than the average is not the cause, and is spared."""
        if share.calls < ALWAYS_ADMITTED:
            return False
        busy = [it.calls for it in self._shares.values() if it.calls]
        return share.calls * len(busy) >= sum(busy)

    async def _queue(self, share: _Share, deadline: float) -> None:
        """A burst is worth waiting out. In a lasting overload, a wait only makes each call late."""
        is_overloaded = time.monotonic() - share.shed_at < deadline
        share.waiting += 1
        try:
            patience = deadline * (OVERLOAD_WAIT if is_overloaded else BURST_WAIT)
            async with asyncio.timeout(patience), share.turn:
                while self._is_crowded(share) and not await _is_idle(share.call_ended):
                    pass
        except TimeoutError:
            share.shed_at = time.monotonic()
            why = "The service is too busy to answer in time"
            raise shed(share.site_id, "cpu", 503, why) from None
        finally:
            share.waiting -= 1


async def _is_idle(interruption: asyncio.Event) -> bool:
    """Whether the process rests for most of a moment, and is woken on time at its end."""
    began, cpu = time.monotonic(), time.process_time()
    interruption.clear()
    try:
        await asyncio.wait_for(interruption.wait(), _MOMENT_SECONDS)
    except TimeoutError:
        is_on_time = time.monotonic() - began < 2 * _MOMENT_SECONDS
        return is_on_time and time.process_time() - cpu < _MOMENT_SECONDS / 2
    return False


class Ticket:
    """One request's use of its site's share.

    One that `can_wait` has no deadline. Feedback is such, and an EHR may not send it again.
    """

    def __init__(self, admission: Admission, *, can_wait: bool = False) -> None:
        self.started, self._can_wait = time.monotonic(), can_wait
        self._admission = admission
        self._share: _Share | None = None
        self._bytes = 0

    async def admit(self, site: Site) -> None:
        """Raises a 429 or a 503."""
        self._share = await self._admission.enter(site, can_wait=self._can_wait)

    async def body(self, receive: Receive) -> bytes:
        """Raises a 413 past the site's limit, and a 503 while its calls hold too much memory."""
        if not (share := self._share):
            raise RuntimeError("A body is read only once its call is admitted")
        chunks, most, has_more = [], share.limits.body_bytes, True
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunk, has_more = message.get("body", b""), message.get("more_body", False)
            chunks.append(chunk)
            self._bytes += len(chunk)
            share.bytes_held += len(chunk)
            if self._bytes > most:
                why = f"The body is larger than {most:,} bytes (`limits.body_bytes`)"
                raise shed(share.site_id, "body", 413, why)
            if share.bytes_held > BODIES_HELD * most:
                why = f"The site's calls under way hold more than {BODIES_HELD * most:,} bytes"
                raise shed(share.site_id, "memory", 503, why)
        return b"".join(filter(None, chunks))  # a lone chunk is not copied

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._share:
            self._share.bytes_held -= self._bytes
            if not self._can_wait:
                self._share.calls -= 1
                self._share.call_ended.set()
