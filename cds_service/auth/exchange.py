"""Requests to an authorisation server, for the backend's tokens and for users'."""

from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from cds_service.auth.signing import SigningKey, client_jwt
from cds_service.ehr.errors import FatalError
from cds_service.ehr.pool import Pool
from mappings.fhir.resources import DECODING_ERRORS

T = TypeVar("T")

_MAX_BYTES = 200_000
_JSON = {"Accept": "application/json"}
_FORM = _JSON | {"Content-Type": "application/x-www-form-urlencoded"}


async def get(pool: Pool, url: str) -> bytes:
    """Raises EhrError, as `post` and `decode` do."""
    return (await pool.send("GET", url, _JSON, max_bytes=_MAX_BYTES)).body


async def post(
    pool: Pool, url: str, form: Mapping[str, str], headers: dict[str, str] | None = None
) -> bytes:
    body = urlencode(form).encode()
    return (await pool.send("POST", url, _FORM | (headers or {}), body, max_bytes=_MAX_BYTES)).body


def decode(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind, strict=False)
    except DECODING_ERRORS:
        raise FatalError("the reply is not what SMART and OpenID Connect specify") from None


def assertion(key: SigningKey, client_id: str, url: str) -> dict[str, str]:
    """The fields by which a client with a key proves itself (RFC 7523)."""
    return {
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": client_jwt(key, client_id, url, sub=client_id),
    }
