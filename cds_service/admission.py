"""Which hook calls are taken on. One that could not be answered in time is refused at once."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from typing import Self

from cds_service import metrics
from cds_service.config import Settings, Site
from cds_service.errors import RefusalError

BURST_SECONDS = 5  # a site may save up this much of its rate
BODIES_HELD = 4  # of the largest size, for one site at once
ALWAYS_ADMITTED = 4  # calls of one site at once, however busy the processor
# Of the shortest deadline. A call takes some thirty rounds of the event loop.
_LATE_SHARE, _SLOW_ROUND_SHARE = 1 / 3, 1 / 100


def shed(site_id: str, limit: str, status: int, message: str) -> RefusalError:
    """Counts a refusal at a limit."""
    metrics.of(metrics.shed, site_id, limit).inc()
    return RefusalError(status, message)


class _Share:
    """What one site is using. `calls` is in order of arrival."""

    def __init__(self, site: Site) -> None:
        self.site_id, self.limits = site.id, site.limits
        self.calls: dict[Ticket, None] = {}
        self.bytes_held = 0
        self._paid_until = -math.inf
        metrics.in_flight.labels(site.id).set_function(lambda: len(self.calls))

    def pay(self, now: float) -> None:
        rate = self.limits.calls_per_second
        paid_until = max(self._paid_until, now - BURST_SECONDS) + 1 / rate
        if paid_until > now + 1e-6:  # the sum's rounding must not cost the last call of a burst
            why = f"More than {rate:,} calls a second (`limits.calls_per_second`)"
            raise shed(self.site_id, "rate", 429, why)
        self._paid_until = paid_until


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._shares = {site.id: _Share(site) for site in settings.sites}
        self._deadline = min((site.deadline_ms for site in settings.sites), default=0) / 1000
        self._has_rate = not settings.dev
        self.last_call_at = -math.inf

    async def enter(self, site: Site, ticket: "Ticket") -> _Share:
        share = self._shares[site.id]
        now = self.last_call_at = time.monotonic()
        if self._has_rate:
            share.pay(now)
        if ticket.can_wait:
            return share
        if self._is_falling_behind(share, now) and await self._is_saturated():
            raise shed(site.id, "cpu", 503, "The service is too busy to answer in time")
        if len(share.calls) >= (most := share.limits.concurrent_calls):
            why = f"More than {most:,} calls at once (`limits.concurrent_calls`)"
            raise shed(site.id, "concurrency", 503, why)
        share.calls[ticket] = None
        return share

    def _is_falling_behind(self, share: _Share, now: float) -> bool:
        """A site with fewer calls under way than the average is not the cause, and is spared."""
        if len(share.calls) < ALWAYS_ADMITTED:
            return False
        if now - next(iter(share.calls)).started < self._deadline * _LATE_SHARE:
            return False
        busy = [len(it.calls) for it in self._shares.values() if it.calls]
        return len(share.calls) * len(busy) >= sum(busy)

    async def _is_saturated(self) -> bool:
        """Calls are also late when their EHR is slow, which refusing others would not cure."""
        began = time.monotonic()
        await asyncio.sleep(0)
        return time.monotonic() - began > self._deadline * _SLOW_ROUND_SHARE


class Ticket:
    """One request's use of its site's share.

    One that `can_wait` has no deadline. Feedback is such, and an EHR may not send it again.
    """

    def __init__(self, admission: Admission, *, can_wait: bool = False) -> None:
        self.started, self.can_wait = time.monotonic(), can_wait
        self._admission = admission
        self._share: _Share | None = None
        self._bytes = 0

    async def admit(self, site: Site) -> None:
        """Raises a 429 or a 503."""
        self._share = await self._admission.enter(site, self)

    async def body(self, stream: AsyncIterator[bytes]) -> bytes:
        """Raises a 413 past the site's limit, and a 503 while its calls hold too much memory."""
        if not (share := self._share):
            raise RuntimeError("A body is read only once its call is admitted")
        chunks, most = [], share.limits.body_bytes
        async for chunk in stream:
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
            self._share.calls.pop(self, None)
            self._share.bytes_held -= self._bytes
