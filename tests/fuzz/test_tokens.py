"""A JWT or a JWK Set of any shape is accepted or refused, and never fails the service."""

import json

import jwt
import pytest

from cds_service.auth.keys import load_keys
from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.config import Client
from tests.cds_service.hooks.clinic import ISSUER, KEY, URL, open_clinic
from tests.fuzz.damage import damaged, seeded

pytestmark = pytest.mark.anyio


def signed(header, claims):
    """By hand, since PyJWT will not write what is malformed."""
    parts = b".".join(
        jwt.utils.base64url_encode(json.dumps(it).encode()) for it in (header, claims)
    )
    algorithm = jwt.get_algorithm_by_name(KEY.algorithm)
    signature = algorithm.sign(parts, algorithm.prepare_key(KEY.pem()))
    return (parts + b"." + jwt.utils.base64url_encode(signature)).decode()


async def test_damaged_jwts(tmp_path):
    identity = {"issuer": ISSUER, "audience": "audit", "jwks": jwk_set(KEY)}
    more = {"tenant": "north", "sub": "a", "fhirUser": "Practitioner/a", "scope": "user/*.rs"}
    more["roles"] = ["nodule-cds.north.auditor"]
    statuses = set()
    async with open_clinic(tmp_path, identity=identity) as clinic:
        for seed, rng in seeded(200):
            path, audience = rng.choice(
                [("/cds-services", f"{URL}/cds-services"), ("/fhir/Provenance", "audit")]
            )
            good = client_jwt(KEY, ISSUER, [audience], nbf=0, **more)
            parts = jwt.decode_complete(good, options={"verify_signature": False})
            header, claims = parts["header"], parts["payload"]
            pair = (header, damaged(claims, rng)) if seed % 4 else (damaged(header, rng), claims)
            sent = {"authorization": f"Bearer {signed(*pair)}"}
            status = (await clinic.http.get(path, headers=sent)).status_code
            assert status in (200, 401, 403), (seed, pair)
            statuses.add(status)
    assert statuses == {200, 401, 403}


async def test_a_damaged_key_does_not_spoil_its_set(tmp_path):
    path = tmp_path / "keys.json"
    others = [SigningKey.generate(it).public_jwk for it in ("RS384", "ES384")]
    for seed, rng in seeded(100):
        odd = damaged(rng.choice(others), rng)
        path.write_text(json.dumps({"keys": [odd, KEY.public_jwk]}).replace("\\ud800", ""))
        assert KEY.key_id in await load_keys(Client(issuer=ISSUER, jwks_file=path), None), seed
