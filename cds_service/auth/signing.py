"""Key pairs, and the JWTs that they sign."""

import base64
import hashlib
import json
import time
import uuid
from collections.abc import Mapping
from typing import Any, Literal

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

MIN_RSA_BITS = 2048
# SMART Backend Services allows five minutes, on the server's clock.
LIFETIME_SECONDS = 240


class SigningKey:
    """A private key for one of the two algorithms that CDS Hooks and SMART recommend.

    Without `key_id`, its id is its RFC 7638 thumbprint.
    """

    def __init__(self, private: object, key_id: str | None = None) -> None:
        self._private: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
        if isinstance(private, rsa.RSAPrivateKey) and private.key_size >= MIN_RSA_BITS:
            self._private, self.algorithm = private, "RS384"
        elif isinstance(private, ec.EllipticCurvePrivateKey) and private.curve.name == "secp384r1":
            self._private, self.algorithm = private, "ES384"
        else:
            raise ValueError(f"the key must be RSA of at least {MIN_RSA_BITS} bits, or EC on P-384")
        algorithm = jwt.get_algorithm_by_name(self.algorithm)
        jwk = algorithm.to_jwk(self._private.public_key(), as_dict=True)
        members = {name: jwk[name] for name in ("crv", "e", "kty", "n", "x", "y") if name in jwk}
        digest = hashlib.sha256(json.dumps(members, separators=(",", ":")).encode()).digest()
        self.key_id = key_id or base64.urlsafe_b64encode(digest).decode().rstrip("=")
        self.public_jwk = members | {"kid": self.key_id, "alg": self.algorithm, "use": "sig"}

    @classmethod
    def generate(
        cls, algorithm: Literal["RS384", "ES384"] = "RS384", key_id: str | None = None
    ) -> "SigningKey":
        if algorithm == "RS384":
            return cls(rsa.generate_private_key(65537, MIN_RSA_BITS), key_id)
        return cls(ec.generate_private_key(ec.SECP384R1()), key_id)

    @classmethod
    def from_pem(cls, pem: str, key_id: str | None = None) -> "SigningKey":
        """Raises ValueError."""
        try:
            private = serialization.load_pem_private_key(pem.encode(), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise ValueError("the key must be a private key in PEM, without a password") from None
        return cls(private, key_id)

    def pem(self) -> str:
        """The private key."""
        return self._private.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()

    def sign(self, claims: Mapping[str, Any], headers: Mapping[str, Any] | None = None) -> str:
        header = {"kid": self.key_id, "typ": "JWT", **(headers or {})}
        return jwt.encode(dict(claims), self._private, self.algorithm, header)


def jwk_set(*keys: SigningKey) -> dict[str, Any]:
    """The public halves."""
    return {"keys": [key.public_jwk for key in keys]}


def client_jwt(key: SigningKey, issuer: str, audience: str | list[str], **claims: Any) -> str:
    """A JWT for one call. `claims` add to its claims or replace them, and None removes one."""
    now = int(time.time())
    usual = {"iss": issuer, "aud": audience, "iat": now, "exp": now + LIFETIME_SECONDS}
    claims = usual | {"jti": str(uuid.uuid4())} | claims
    return key.sign({name: value for name, value in claims.items() if value is not None})
