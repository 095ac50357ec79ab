"""Our requests to a token endpoint, as a public or a confidential client."""

import base64
import datetime as dt
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

from msgspec import Meta, Struct, field

from cds_service.auth.backend import load_key
from cds_service.auth.exchange import assertion, decode, post
from cds_service.auth.signing import SigningKey
from cds_service.config import ConfigError, Site
from cds_service.config.smart import Registration
from cds_service.ehr.errors import FatalError
from cds_service.ehr.pool import Pool

_USUAL_SECONDS = 3600
# A token is given up this long before its end, so that it lasts through the reading of a chart.
_MARGIN_SECONDS = 30


class Access(Struct, frozen=True):
    token: str
    good_until: dt.datetime
    refresh_token: str | None
    token_endpoint: str

    def is_spent(self, now: dt.datetime) -> bool:
        return now >= self.good_until

    def __repr__(self) -> str:
        return "Access()"


class Grant(Struct, frozen=True):
    """A token endpoint's reply, with SMART's launch context."""

    access_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
    expires_in: Annotated[float, Meta(ge=1, le=10**10)] | None = None
    scope: str | None = None
    id_token: str | None = None
    refresh_token: str | None = None
    patient: str | int | None = None
    need_patient_banner: bool | None = None
    app_context: Any = field(default=None, name="appContext")

    def access(self, now: dt.datetime, token_endpoint: str, refresh: str | None = None) -> Access:
        life = self.expires_in or _USUAL_SECONDS
        until = now + dt.timedelta(seconds=max(life - _MARGIN_SECONDS, life / 2))
        return Access(self.access_token, until, self.refresh_token or refresh, token_endpoint)

    def __repr__(self) -> str:
        return "Grant()"


class Client(NamedTuple):
    """Its requests raise EhrError."""

    site: Site
    registration: Registration
    pool: Pool

    async def redeem(self, url: str, code: str, verifier: str, redirect_uri: str) -> Grant:
        form = {"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
        return await self._post(url, {"grant_type": "authorization_code"} | form)

    async def renew(self, access: Access, clock: Callable[[], dt.datetime]) -> Access:
        if not access.refresh_token:
            raise FatalError("there is no refresh token")
        form = {"grant_type": "refresh_token", "refresh_token": access.refresh_token}
        grant = await self._post(access.token_endpoint, form)
        return grant.access(clock(), access.token_endpoint, access.refresh_token)

    async def _post(self, url: str, form: dict[str, str]) -> Grant:
        name, headers = self.registration.client_id, dict[str, str]()
        try:
            secret, key = secret_of(self.registration), key_of(self.site, self.registration)
        except ConfigError:
            raise FatalError("the client's secret or key cannot be read") from None
        if secret:  # RFC 6749, 2.3.1: each half is encoded first.
            pair = f"{quote(name, safe='')}:{quote(secret, safe='')}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        elif key:
            form = form | assertion(key, name, url)
        else:
            form = form | {"client_id": name}
        return decode(await post(self.pool, url, form, headers), Grant)


def secret_of(registration: Registration) -> str | None:
    """Read each time, so that a new one needs no restart. Raises ConfigError."""
    if (file := registration.client_secret_file) is None:
        return None
    try:
        secret = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError):
        secret = ""
    if not secret:
        raise ConfigError(f"{file} must hold the client's secret, in UTF-8")
    return secret


def key_of(site: Site, registration: Registration) -> SigningKey | None:
    """Raises ConfigError."""
    file = registration.private_key_file
    return load_key(site.id, file, registration.key_id) if file else None
