"""The checks that every JWT must pass. A refusal names the check, and never quotes the token."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jwt

from cds_service.auth.keys import Keys
from cds_service.errors import RefusalError

LEEWAY_SECONDS = 60
MAX_TOKEN_CHARS = 16_000

_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The JWT has expired",
    jwt.ImmatureSignatureError: "The JWT is not valid yet: check the clocks",
    jwt.InvalidSignatureError: "The JWT's signature is wrong",
    jwt.InvalidAlgorithmError: "The JWT's alg is not one that its key may be used with",
}


class Unverified(NamedTuple):
    """What a token says of itself, which serves only to choose the keys to check it with."""

    token: str
    header: dict[str, Any]
    claims: dict[str, Any]

    @property
    def audiences(self) -> list[Any]:
        audience = self.claims.get("aud")
        return audience if isinstance(audience, list) else [audience]


def read_bearer(authorization: str | None) -> Unverified:
    scheme, _, token = (authorization or "").partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not token:
        raise RefusalError(401, "Send a JWT in the header `Authorization: Bearer`")
    if len(token) > MAX_TOKEN_CHARS:
        raise RefusalError(401, f"The JWT is longer than {MAX_TOKEN_CHARS:,} characters")
    try:
        parts = jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError, RecursionError):
        raise RefusalError(401, "The bearer token is not a JWT") from None
    return Unverified(token, parts["header"], parts["payload"])


async def verify(
    unverified: Unverified,
    keys: Keys,
    audiences: Sequence[str],
    required: Sequence[str],
    wait_seconds: float | None = None,
) -> dict[str, Any]:
    """The claims, if the token is current, meant for one of `audiences` and signed by `keys`."""
    if not any(it in audiences for it in unverified.audiences):
        raise RefusalError(401, f"The JWT's aud must be {audiences[0]}")
    if not unverified.header.get("kid"):
        raise RefusalError(401, "The JWT's header has no kid")
    key = await keys.find(unverified.header["kid"], wait_seconds)
    try:
        return jwt.decode(
            unverified.token,
            key.key,
            key.algorithms,
            options={"require": ["exp", *required], "verify_aud": False},
            leeway=LEEWAY_SECONDS,
        )
    except jwt.MissingRequiredClaimError as error:
        raise RefusalError(401, f"The JWT has no {error.claim}") from None
    except (jwt.PyJWTError, TypeError, OverflowError) as error:
        raise RefusalError(401, _CAUSES.get(type(error), "The JWT is malformed")) from None
