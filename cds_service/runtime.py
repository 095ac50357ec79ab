"""The parts of a running service, opened and closed together."""

import datetime as dt
from collections.abc import Callable
from typing import Self

import httpx
from starlette.requests import Request

from cds_service.auth.backend import PublishedKeys
from cds_service.auth.bearer import BearerVerifier
from cds_service.auth.client_jwt import ClientVerifier
from cds_service.config import Settings
from cds_service.ehr.gather import Gatherer
from cds_service.ehr.pools import Pools
from cds_service.ledger import Ledger
from cds_service.monitoring import metrics
from cds_service.monitoring.health import Health
from cds_service.serving.admission import Admission
from cds_service.writeback import WriteBack

Clock = Callable[[], dt.datetime]


def utc_now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)


class Runtime:
    def __init__(
        self, settings: Settings, transport: httpx.AsyncBaseTransport | None, clock: Clock
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.public_keys = PublishedKeys(settings)
        self.admission = Admission(settings)
        self.pools = Pools(settings.sites, transport=transport)
        self.gatherer = Gatherer()
        self.ledger = Ledger.open(settings.database)
        self.clients = ClientVerifier(settings, self.pools, self._claim_jti)
        self.auditors = BearerVerifier(settings, self.pools)
        self.write_back = WriteBack(self.ledger, settings.sites, self.pools)
        self.health = Health(self.ledger, settings.sites)
        for site_id in ("", *(site.id for site in settings.sites)):
            metrics.start_at_zero(site_id)

    async def _claim_jti(self, site_id: str, jti: str, expires_at: dt.datetime) -> bool:
        """A call's first use of the ledger. If that hangs, there is still time to say so."""
        [deadline_ms] = (it.deadline_ms for it in self.settings.sites if it.id == site_id)
        timeout = 0.9 * deadline_ms / 1000
        return await self.ledger.claim_jti(site_id, jti, expires_at, timeout=timeout)

    async def __aenter__(self) -> Self:
        self.write_back.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.write_back.aclose()
        await self.health.aclose()
        await self.gatherer.aclose()
        await self.pools.aclose()
        self.ledger.close()


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime
