"""An issuer's public keys. They come from where the configuration says, never from a token."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jwt
import msgspec

from cds_service.auth.exchange import get
from cds_service.auth.signing import MIN_RSA_BITS
from cds_service.config import Issuer
from cds_service.ehr.errors import EhrError
from cds_service.ehr.pool import Pool
from cds_service.errors import RefusalError
from cds_service.monitoring import metrics

FRESH_SECONDS = 300  # so that a withdrawn key stops working
STALE_SECONDS = 86_400  # how long the keys outlast an outage of their source
RETRY_SECONDS = 10  # so that made-up key ids cannot flood the issuer
FETCH_SECONDS = 3

# By key type or curve. `none` and HMAC are not among them.
ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "P-256": ("ES256",),
    "P-384": ("ES384",),
    "P-521": ("ES512",),
}

log = logging.getLogger(__name__)


class PublicKey(NamedTuple):
    key: Any
    algorithms: tuple[str, ...]


class KeysError(Exception):
    """The JWK Set could not be read, or has no key that we can use."""


class _Jwk(msgspec.Struct, omit_defaults=True):
    """The public members only."""

    kty: str = ""
    kid: str = ""
    use: str = "sig"
    alg: str = ""
    crv: str = ""
    n: str = ""
    e: str = ""
    x: str = ""
    y: str = ""


class _JwkSet(msgspec.Struct):
    keys: list[msgspec.Raw]


async def load_keys(issuer: Issuer, pool: Pool) -> dict[str, PublicKey]:
    """By key id. Raises KeysError."""
    try:
        if issuer.jwks_url:
            async with asyncio.timeout(FETCH_SECONDS):
                text = await get(pool, issuer.jwks_url)
        elif issuer.jwks_file:
            text = issuer.jwks_file.read_bytes()
        else:
            text = msgspec.json.encode(issuer.jwks)
        listed = msgspec.json.decode(text, type=_JwkSet).keys
    except (EhrError, OSError) as error:
        raise KeysError(f"the JWK Set cannot be read: {str(error) or 'no answer'}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise KeysError('it is not a JWK Set, which is JSON of the form {"keys": [...]}') from None
    members = filter(None, map(_member, listed))
    keys = {jwk.kid: key for jwk in members if jwk.kid and (key := _public_key(jwk))}
    if not keys:
        raise KeysError(
            f"the JWK Set has no signing key with a `kid` that is EC, or RSA of {MIN_RSA_BITS} bits"
        )
    return keys


def _member(raw: msgspec.Raw) -> _Jwk | None:
    """RFC 7517, section 5: a key that cannot be understood does not spoil its set."""
    try:
        return msgspec.json.decode(raw, type=_Jwk)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _public_key(jwk: _Jwk) -> PublicKey | None:
    fitting = ALGORITHMS.get(jwk.crv if jwk.kty == "EC" else jwk.kty, ())
    algorithms = tuple(it for it in fitting if jwk.alg in ("", it))
    if not algorithms or jwk.use != "sig":
        return None
    try:
        key = jwt.PyJWK(msgspec.to_builtins(jwk), algorithms[0]).key
    except (jwt.PyJWTError, ValueError):
        return None
    return None if jwk.kty == "RSA" and key.key_size < MIN_RSA_BITS else PublicKey(key, algorithms)


class Keys:
    """A cache that follows a rotation at the URL or in the file, without a restart."""

    def __init__(
        self, issuer: Issuer, pool: Pool, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._issuer = issuer
        self._pool = pool
        self._clock = clock
        self._keys: dict[str, PublicKey] = {}
        self._loaded_at = self._tried_at = -math.inf
        self._loading: asyncio.Task[None] | None = None

    async def find(self, key_id: str, wait_seconds: float | None = None) -> PublicKey:
        """Raises a 401 for an unknown key, and a 503 if we have no keys to look in.

        A fetch that outlasts `wait_seconds` is a 503 too, and goes on for the next call.
        """
        now = self._clock()
        age = now - self._loaded_at
        is_usable = key_id in self._keys and age < STALE_SECONDS
        # A file is at hand, so a key that it has lost is not accepted once more meanwhile.
        must_wait = not is_usable or (self._issuer.jwks_file is not None and age >= RETRY_SECONDS)
        if (age > FRESH_SECONDS or must_wait) and now - self._tried_at >= RETRY_SECONDS:
            self._tried_at = now
            self._loading = asyncio.create_task(self._load())
        # A call whose key we have does not wait for the issuer.
        if must_wait and self._loading:
            timeout = wait_seconds if self._issuer.jwks_url else None
            await asyncio.wait([self._loading], timeout=timeout)
            if not self._loading.done():
                raise RefusalError(503, "The issuer's keys are still being fetched")
            self._loading.result()  # a fault of ours must not pass for the issuer's
        if self._clock() - self._loaded_at >= STALE_SECONDS:
            raise RefusalError(503, "The issuer's keys cannot be read")
        if key_id not in self._keys:
            raise RefusalError(401, "The JWT's kid is not among the issuer's keys")
        return self._keys[key_id]

    async def _load(self) -> None:
        try:
            self._keys = await load_keys(self._issuer, self._pool)
        except KeysError as error:
            log.warning("Keys of %s: %s", self._issuer.issuer, error)
            metrics.key_failures.labels(self._pool.site_id).inc()
        else:
            self._loaded_at = self._clock()
