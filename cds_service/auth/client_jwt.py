"""Which site is calling a hook, by the JWT of CDS Hooks 2.0, "Trusting CDS Clients"."""

import datetime as dt
import time
from collections.abc import Awaitable, Callable
from typing import Any

from cds_service.auth.keys import Keys
from cds_service.auth.tokens import LEEWAY_SECONDS, read_bearer, verify
from cds_service.config import Settings, Site
from cds_service.ehr.pools import Pools
from cds_service.errors import RefusalError
from cds_service.monitoring.logs import name_site

# Epic's last 15 minutes. The limit bounds how long a jti must be remembered.
MAX_LIFETIME_SECONDS = 3600
MAX_JTI_CHARS = 255
KEYS_SHARE = 0.5  # of a hook's deadline, to wait for the issuer's keys
# Discovery and feedback have no deadline, and an EHR may not send feedback again.
_UNHURRIED = ("/cds-services", "/feedback")

# Given a site's id, a jti and when it may be forgotten: true the first time, and false after.
ClaimJti = Callable[[str, str, dt.datetime], Awaitable[bool]]


class ClientVerifier:
    def __init__(self, settings: Settings, pools: Pools, claim_jti: ClaimJti) -> None:
        self._dev_site = settings.sites[0] if settings.dev else None
        self._claim_jti = claim_jti
        self._callers = [
            (site, site.client, Keys(site.client, pools.of(site)))
            for site in settings.sites
            if site.client
        ]

    async def site_for(
        self,
        authorization: str | None,
        endpoint_url: str,
        admit: Callable[[Site], Awaitable[None]] | None = None,
    ) -> Site:
        """Raises a 401, or a 503 while the issuer's keys are out of reach.

        Build `endpoint_url` from the configured public URL, never from the Host header.
        `admit` may refuse the call. It comes after the signature, so that no stranger can use up
        a site's share, and before the jti is stored, so that a refusal costs the ledger nothing.
        """
        site, claims = (
            (self._dev_site, None)
            if self._dev_site
            else await self._verified(authorization, endpoint_url)
        )
        name_site(site.id)
        if admit:
            await admit(site)
        if claims:
            await self._use_once(site, claims["jti"], claims["exp"])
        return site

    async def _verified(
        self, authorization: str | None, endpoint_url: str
    ) -> tuple[Site, dict[str, Any]]:
        token = read_bearer(authorization)
        if str(token.header.get("typ")).upper() != "JWT":
            raise RefusalError(401, "The JWT's typ must be JWT")
        issuer, tenant = token.claims.get("iss"), token.claims.get("tenant")
        for site, client, keys in self._callers:
            if client.issuer == issuer and client.tenant in (None, tenant):
                audiences = (endpoint_url, *client.audiences)
                can_wait = endpoint_url.endswith(_UNHURRIED)
                seconds = None if can_wait else KEYS_SHARE * site.deadline_ms / 1000
                return site, await verify(token, keys, audiences, ("iat", "jti"), seconds)
        raise RefusalError(401, "The JWT's iss and tenant are not those of a configured site")

    async def _use_once(self, site: Site, jti: str, expiry: object) -> None:
        latest = time.time() + MAX_LIFETIME_SECONDS + LEEWAY_SECONDS
        if not isinstance(expiry, int | float) or expiry > latest:
            raise RefusalError(401, "The JWT's exp must be a time within the next hour")
        if not (0 < len(jti) <= MAX_JTI_CHARS and jti.isprintable()):
            raise RefusalError(401, f"The JWT's jti must have 1 to {MAX_JTI_CHARS} characters")
        # It is accepted until the leeway has passed, so it must be remembered as long.
        forget_at = dt.datetime.fromtimestamp(expiry + LEEWAY_SECONDS, dt.UTC)
        if not await self._claim_jti(site.id, jti, forget_at):
            raise RefusalError(401, "The JWT has been used before: send a new jti with each call")
