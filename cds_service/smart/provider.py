"""An authorisation server: where its endpoints are, and whom its id_token names."""

import time
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct

from cds_service.auth.exchange import decode, get
from cds_service.auth.keys import FRESH_SECONDS, Keys, KeysError, load_keys
from cds_service.auth.tokens import read_bearer, verify
from cds_service.config import Issuer
from cds_service.ehr.errors import FatalError, OutOfBoundsError, TemporaryError
from cds_service.ehr.pool import Pool
from cds_service.errors import RefusalError
from cds_service.smart.oauth import Client
from cds_service.urls import place_of

_OAUTH_URIS = "http://fhir-registry.smarthealthit.org/StructureDefinition/oauth-uris"
_MOST_KEPT = 100


class Endpoints(Struct, frozen=True):
    """What discovery tells. A SMART 1 server names no issuer."""

    authorization_endpoint: str
    token_endpoint: str
    issuer: str | None = None
    jwks_uri: str | None = None
    capabilities: tuple[str, ...] | None = None
    code_challenge_methods_supported: tuple[str, ...] | None = None


class _Extension(Struct, rename="camel"):
    url: str = ""
    value_uri: str = ""
    extension: tuple["_Extension", ...] = ()


class _Rest(Struct):
    security: _Extension | None = None


class _Statement(Struct):
    rest: tuple[_Rest, ...] = ()


# Anyone can begin a launch, and must not be able to keep the hooks' connections busy with that.
_found: WeakKeyDictionary[Pool, dict[str, tuple[float, Endpoints]]] = WeakKeyDictionary()


class Provider(NamedTuple):
    """`home` is a FHIR base URL of the client's site, or with `is_ehr` false, its issuer.

    Its requests raise EhrError.
    """

    client: Client
    home: str
    is_ehr: bool

    async def endpoints(self) -> Endpoints:
        known = _found.setdefault(self.client.pool, {})
        name = f"{self.is_ehr} {self.home}"
        if name not in known or time.monotonic() - known[name][0] > FRESH_SECONDS:
            found = await (self._of_ehr() if self.is_ehr else self._of_issuer(self.home))
            for url in (found.authorization_endpoint, found.token_endpoint):
                self.trusted(url)
            if len(known) >= _MOST_KEPT:
                known.clear()
            known[name] = time.monotonic(), found
        return known[name][1]

    async def identity(self, id_token: str, nonce: str) -> dict[str, Any]:
        """The claims of a token that came from the token endpoint. Raises a 401 for a bad one."""
        token, found = read_bearer(f"Bearer {id_token}"), await self.endpoints()
        issuer, name = str(token.claims.get("iss")), self.client.registration.client_id
        if found.issuer not in (None, issuer):
            raise RefusalError(401, "The JWT's iss is not the issuer that discovery names")
        source = await self.keys_of(issuer)
        if "kid" not in token.header:  # OpenID Connect asks for one only among several keys.
            token.header["kid"] = (await self.key_ids(source))[0]
        claims = await verify(token, Keys(source, self.client.pool), (name,), ("sub",))
        # OpenID Connect Core, 3.1.3.7: among several audiences, it must name us as its holder.
        if claims.get("azp", None if token.audiences[1:] else name) != name:
            raise RefusalError(401, "The JWT was issued to another client")
        # SMART has no nonce, so an EHR need not give it back.
        if claims.get("nonce", nonce if self.is_ehr else None) != nonce:
            raise RefusalError(401, "The JWT's nonce is not this sign-in's")
        return claims

    async def keys_of(self, issuer: str) -> Issuer:
        """An identity provider's are those that the configuration names."""
        if not self.is_ehr and self.client.site.identity:
            return self.client.site.identity
        url = (await self.endpoints()).jwks_uri or (await self._of_issuer(issuer)).jwks_uri
        return Issuer(issuer=issuer, jwks_url=self.trusted(url or ""))

    async def key_ids(self, source: Issuer) -> list[str]:
        try:
            return list(await load_keys(source, self.client.pool))
        except KeysError as error:
            raise TemporaryError(str(error)) from None

    def trusted(self, url: str) -> str:
        """No code, secret or browser is sent to a host that the configuration does not name."""
        place = place_of(url)
        if place is None or "#" in url:
            raise OutOfBoundsError("discovery names an endpoint that is not a plain URL")
        named = map(place_of, (self.home, *self.client.registration.endpoint_origins))
        is_dev = self.client.site.any_loopback_server and place.is_loopback
        if not (is_dev or any(it and it[:3] == place[:3] for it in named)):
            origin = "/".join(url.split("/")[:3])
            raise OutOfBoundsError(f"{origin:.100} is not among `endpoint_origins`")
        return url

    async def _of_ehr(self) -> Endpoints:
        try:
            url = f"{self.home}/.well-known/smart-configuration"
            return decode(await get(self.client.pool, url), Endpoints)
        except FatalError:  # SMART 1 has them in the CapabilityStatement.
            accept = {"Accept": "application/fhir+json"}
            reply = await self.client.pool.send("GET", f"{self.home}/metadata", accept)
        uris = {
            uri.url: uri.value_uri
            for rest in decode(reply.body, _Statement).rest
            for extension in (rest.security.extension if rest.security else ())
            if extension.url == _OAUTH_URIS
            for uri in extension.extension
        }
        if not {"authorize", "token"} <= uris.keys():
            raise FatalError("the FHIR server names no authorisation server")
        return Endpoints(uris["authorize"], uris["token"])

    async def _of_issuer(self, issuer: str) -> Endpoints:
        url = f"{self.trusted(issuer).rstrip('/')}/.well-known/openid-configuration"
        found = decode(await get(self.client.pool, url), Endpoints)
        if found.issuer != issuer:
            raise FatalError("discovery names another issuer")
        return found
