"""The way to each site's servers. Sites share no connection, so a slow one delays no other."""

from collections.abc import Iterable

import httpx

from cds_service.config import Site
from cds_service.ehr.client import Ehr, TokenProvider
from cds_service.ehr.pool import Pool
from cds_service.errors import RefusalError


class Pools:
    """A site's pool is made on first use, or at once for `sites`: loading TLS takes 20 ms."""

    def __init__(
        self, sites: Iterable[Site] = (), *, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self._transport = transport
        self._pools: dict[str, Pool] = {}
        for site in sites:
            self.of(site)

    def of(self, site: Site) -> Pool:
        if site.id not in self._pools:
            self._pools[site.id] = Pool(site.server, self._transport, site.id)
        return self._pools[site.id]

    def ehr(self, site: Site, fhir_server: str, token: str | TokenProvider | None) -> Ehr:
        """Raises a 403 unless `fhir_server` is one of the site's."""
        base = site.base_of(fhir_server)
        if base is None:
            allowed = "on loopback" if site.any_loopback_server else "one of this site's servers"
            raise RefusalError(403, f"fhirServer is not {allowed}")
        return Ehr(self.of(site), base, token, site.link_rewrites)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
