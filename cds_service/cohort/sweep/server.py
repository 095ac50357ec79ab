"""A site's FHIR server as a sweep uses it: with our own token, and in no hurry."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import TypeVar

from cds_service.auth.backend import BackendTokens
from cds_service.auth.scopes import read_scopes
from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import TemporaryError
from cds_service.ehr.pool import MAX_REPLY_BYTES, Pool, Reply

T = TypeVar("T")

RETRY_SECONDS = (1, 4, 15, 60)
MAX_WAIT_SECONDS = 6 * 3600  # Oracle Health has been seen to ask for hours
# Once this many requests in a row have failed for good, the next are tried only once.
MAX_FAILURES = 8


async def retried(attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries again after a temporary failure, and never sooner than the server asks."""
    for seconds in RETRY_SECONDS:
        try:
            return await attempt()
        except TemporaryError as error:
            await pause(error.retry_after, seconds)
    return await attempt()


async def together(jobs: Iterable[Coroutine[object, object, None]]) -> None:
    """The first to fail stops the others, and its error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for job in jobs:
                tasks.create_task(job)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def pause(asked: float | None, otherwise: float) -> None:
    await asyncio.sleep(otherwise if asked is None else min(max(asked, 0.1), MAX_WAIT_SECONDS))


class _RetryingPool(Pool):
    _failures = 0

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        def attempt() -> Awaitable[Reply]:
            return Pool.send(self, method, url, headers, body, max_bytes=max_bytes)

        # A token request cannot be repeated: its assertion is good for one use.
        patient = method == "GET" and self._failures < MAX_FAILURES
        try:
            reply = await (retried(attempt) if patient else attempt())
        except TemporaryError:
            self._failures += 1
            raise
        self._failures = 0
        return reply


class Connection:
    """To the first of the site's `fhir_servers`. Raises ConfigError without credentials."""

    def __init__(self, site: Site) -> None:
        self.site, self.base = site, site.fhir_servers[0].rstrip("/")
        self._pool = _RetryingPool(site.server, site_id=site.id)
        scope = site.bulk.scope or " ".join(read_scopes(site))
        self.tokens = BackendTokens(site, self.base, self._pool, scope=scope)
        self.ehr = Ehr(self._pool, self.base, self.tokens, site.link_rewrites)

    async def aclose(self) -> None:
        await self._pool.aclose()
