"""SMART Backend Services: access tokens of our own, for work that outlasts a hook's token."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from cds_service.auth.exchange import assertion, decode, get, post
from cds_service.auth.scopes import write_scopes
from cds_service.auth.signing import SigningKey, jwk_set
from cds_service.config import Backend, ConfigError, Settings, Site
from cds_service.ehr.errors import FatalError, TemporaryError
from cds_service.ehr.pool import Pool
from cds_service.monitoring import metrics
from cds_service.urls import place_of

RENEW_AFTER = 0.8  # of a token's life

log = logging.getLogger(__name__)


class _Discovery(Struct):
    token_endpoint: str


class _Grant(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[ -~]+\Z")]  # RFC 6749, A.12
    expires_in: float = 300
    scope: str | None = None


class BackendTokens:
    """The token provider for one of a site's servers. Keep it: it caches the token.

    Without `scope`, it asks for the site's `backend.scope`, or else for what write-back needs.
    `granted` holds the scopes of the last token.
    """

    def __init__(
        self,
        site: Site,
        base: str,
        pool: Pool,
        *,
        scope: str | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if site.backend is None:
            raise ConfigError(f"site {site.id}: add [sites.backend], with our client id and key")
        self.granted: list[str] = []
        self._site_id = site.id
        self._backend = site.backend
        self._base = base.rstrip("/")
        self._pool = pool
        self._scope = scope or site.backend.scope or " ".join(write_scopes(site))
        self._clock = clock
        self._token_url = site.backend.token_url
        self._token: str | None = None
        self._renew_at = 0.0
        self._lock = asyncio.Lock()

    async def token(self) -> str:
        """Raises EhrError. Its `status` is None, so that it cannot pass for a resource's."""
        async with self._lock:
            if self._token is None or self._clock() >= self._renew_at:
                asked_at = self._clock()
                grant = await self._request()
                self._token = grant.access_token
                self._renew_at = asked_at + RENEW_AFTER * grant.expires_in
                # OAuth lets a server leave out a scope that is the one asked for.
                self.granted = (self._scope if grant.scope is None else grant.scope).split()
            return self._token

    def forget(self, token: str) -> None:
        if token == self._token:
            self._token = None

    async def _request(self) -> _Grant:
        try:
            url = self._token_url = self._token_url or await self._discover()
            try:
                return await self._post(url)
            except FatalError as error:
                if error.status != 400:
                    raise
            return await self._post(url)  # Epic's token endpoint gives stray 400s
        except TemporaryError as error:
            raise TemporaryError(f"no access token: {error}", None, error.retry_after) from None
        except (FatalError, ConfigError) as error:
            raise FatalError(f"no access token: {error}") from None

    async def _discover(self) -> str:
        url = f"{self._base}/.well-known/smart-configuration"
        try:
            endpoint = decode(await get(self._pool, url), _Discovery).token_endpoint
        except FatalError as error:
            raise FatalError(f"SMART discovery failed ({error}); set `backend.token_url`") from None
        ours, theirs = place_of(self._base), place_of(endpoint)
        # We contact no host that the configuration does not name.
        if not (ours and theirs and ours[:3] == theirs[:3]):
            raise FatalError("the token endpoint is on another host; set `backend.token_url` to it")
        return endpoint

    async def _post(self, url: str) -> _Grant:
        key = signing_key(self._site_id, self._backend)
        form = {"grant_type": "client_credentials", "scope": self._scope}
        form |= assertion(key, self._backend.client_id, url)
        return decode(await post(self._pool, url, form), _Grant)


def signing_key(site_id: str, backend: Backend) -> SigningKey:
    """A file is read each time, so that a new key needs no restart. Raises ConfigError."""
    source = backend.private_key_file or backend.private_key or ""
    return load_key(site_id, source, backend.key_id)


def public_jwks(settings: Settings) -> dict[str, Any]:
    """The JWK Set that we publish. Raises ConfigError for a key that cannot be used."""
    keys: dict[str, SigningKey] = {}
    for site in settings.sites:
        if backend := site.backend:
            others = [load_key(site.id, file, None) for file in backend.published_key_files]
            for key in (signing_key(site.id, backend), *others):
                if keys.setdefault(key.key_id, key).public_jwk != key.public_jwk:
                    raise ConfigError(f"site {site.id}: `backend.key_id` names another key too")
    return jwk_set(*keys.values())


class PublishedKeys:
    """Our JWK Set as the key files now stand, or as they last stood whole."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last = public_jwks(settings)

    def current(self) -> dict[str, Any]:
        try:
            self._last = public_jwks(self._settings)
        except ConfigError as error:
            log.warning("The published keys are not renewed: %s", error)
            metrics.key_failures.labels("").inc()
        return self._last


def load_key(site_id: str, source: Path | str, key_id: str | None) -> SigningKey:
    """From a file or from PEM. Raises ConfigError."""
    try:
        pem = source.read_text("ascii", "replace") if isinstance(source, Path) else source
        return _parse(pem, key_id)
    except (OSError, ValueError) as error:
        name = source if isinstance(source, Path) else "`backend.private_key`"
        raise ConfigError(f"site {site_id}: {name}: {error}") from None


@lru_cache(maxsize=256)
def _parse(pem: str, key_id: str | None) -> SigningKey:
    """Checking an RSA key takes tens of milliseconds."""
    return SigningKey.from_pem(pem, key_id)
