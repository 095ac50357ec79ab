import asyncio
import datetime as dt
import json
import time

import httpx
import jwt
import pytest

from cds_service.auth.client_jwt import ClientVerifier
from cds_service.auth.keys import Keys, KeysError, load_keys
from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.config import Client, Server, dev_settings, settings_from
from cds_service.ehr.pool import Pool
from cds_service.ehr.pools import Pools
from cds_service.errors import RefusalError

pytestmark = pytest.mark.anyio

ISSUER = "https://ehr.example.invalid"
ENDPOINT = "https://cds.example.invalid/cds-services/nodule-risk-patient-view"
RSA, EC = SigningKey.generate("RS384", "rsa"), SigningKey.generate("ES384", "ec")
STRANGER = SigningKey.generate("ES384", "ec")


def verifier_for(*clients, claimed=None):
    claimed = {} if claimed is None else claimed

    async def claim_jti(site_id, jti, expires_at):
        is_new = (site_id, jti) not in claimed
        claimed[site_id, jti] = expires_at
        return is_new

    usual = {"issuer": ISSUER, "jwks": jwk_set(RSA, EC)}
    sites = [
        {"id": f"site{number}", "fhir_servers": [ISSUER], "client": usual | client}
        for number, client in enumerate(clients or [{}])
    ]
    pools = Pools(transport=httpx.MockTransport(lambda _: pytest.fail("a request was made")))
    return ClientVerifier(settings_from({"sites": sites}), pools, claim_jti)


def bearer(key=EC, **claims):
    return f"Bearer {client_jwt(key, ISSUER, ENDPOINT, **claims)}"


def usual_claims():
    return jwt.decode(client_jwt(EC, ISSUER, ENDPOINT), options={"verify_signature": False})


def in_seconds(seconds):
    return int(time.time()) + seconds


@pytest.mark.parametrize(
    "header",
    [
        lambda: bearer(RSA),
        lambda: bearer(EC),
        lambda: bearer(aud=["other", ENDPOINT]),
        lambda: bearer(aud="typed-in"),
        lambda: bearer(iat=in_seconds(30), tenant="any"),
        lambda: bearer(RSA, nbf=in_seconds(-300), exp=in_seconds(900), sub="epic-client"),
    ],
)
async def test_a_good_jwt_names_its_site(header):
    verifier = verifier_for({"audiences": ["typed-in"]})
    assert (await verifier.site_for(header(), ENDPOINT)).id == "site0"


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (lambda: None, "Send a JWT"),
        (lambda: "Basic abc", "Send a JWT"),
        (lambda: "Bearer é.b.c", "not a JWT"),
        (lambda: "Bearer " + "a" * 16_001, "longer than"),
        (lambda: bearer(STRANGER), "signature"),
        (lambda: bearer(SigningKey.generate("ES384", "new")), "kid is not among"),
        (lambda: bearer(SigningKey.generate("ES384", "rsa")), "alg"),
        (lambda: bearer(iss="https://other.example.invalid"), "iss and tenant"),
        (lambda: bearer(aud=f"{ENDPOINT}/feedback"), "aud must be"),
        (lambda: bearer(aud=None), "aud must be"),
        (lambda: bearer(aud={"a": 1}), "aud must be"),
        (lambda: bearer(exp=in_seconds(-120)), "expired"),
        (lambda: bearer(exp=in_seconds(7200)), "within the next hour"),
        (lambda: bearer(exp=[1]), "malformed"),
        (lambda: bearer(iat=in_seconds(600)), "not valid yet"),
        (lambda: bearer(nbf=in_seconds(600)), "not valid yet"),
        (lambda: bearer(exp=None), "no exp"),
        (lambda: bearer(iat=None), "no iat"),
        (lambda: bearer(jti=None), "no jti"),
        (lambda: bearer(jti=7), "malformed"),
        (lambda: bearer(jti="a" * 256), "jti must have"),
        (lambda: "Bearer " + EC.sign(usual_claims(), {"typ": "at+jwt"}), "typ"),
        (lambda: "Bearer " + jwt.encode(usual_claims(), None, "none", {"kid": "ec"}), "alg"),
        (lambda: "Bearer " + jwt.encode(usual_claims(), "k" * 64, "HS384", {"kid": "rsa"}), "alg"),
        (lambda: "Bearer " + jwt.encode(usual_claims(), EC.pem(), "ES384"), "no kid"),
    ],
)
async def test_a_bad_jwt_is_refused_and_uses_up_no_jti(header, cause):
    claimed = {}
    with pytest.raises(RefusalError, match=cause) as refusal:
        await verifier_for(claimed=claimed).site_for(header(), ENDPOINT)
    assert (refusal.value.status, claimed) == (401, {})


async def test_a_jku_is_not_followed():
    token = STRANGER.sign(usual_claims(), {"kid": "x", "jku": "https://keys.example.invalid"})
    with pytest.raises(RefusalError, match="kid is not among"):
        await verifier_for().site_for(f"Bearer {token}", ENDPOINT)


async def test_a_jwt_works_once_and_is_remembered_while_it_is_accepted():
    claimed, expiry = {}, in_seconds(100)
    verifier, header = verifier_for(claimed=claimed), bearer(exp=expiry)
    await verifier.site_for(header, ENDPOINT)
    with pytest.raises(RefusalError, match="used before"):
        await verifier.site_for(header, ENDPOINT)
    assert [*claimed.values()] == [dt.datetime.fromtimestamp(expiry + 60, dt.UTC)]


async def test_the_tenant_chooses_among_the_sites_of_one_issuer():
    verifier = verifier_for({"tenant": "a"}, {"tenant": "b"})
    assert (await verifier.site_for(bearer(tenant="b"), ENDPOINT)).id == "site1"
    for tenant in ("c", None):
        with pytest.raises(RefusalError, match="iss and tenant"):
            await verifier.site_for(bearer(tenant=tenant), ENDPOINT)


async def test_the_dev_site_needs_no_jwt():
    verifier = ClientVerifier(dev_settings(), Pools(), None)
    assert (await verifier.site_for(None, ENDPOINT)).id == "dev"


class KeyServer:
    def __init__(self):
        self.now, self.requests, self.published = 0, 0, jwk_set(RSA)
        pool = Pool(Server(), httpx.MockTransport(self.answer))
        self.keys = Keys(Client(issuer=ISSUER, jwks_url=f"{ISSUER}/jwks"), pool, lambda: self.now)

    def answer(self, _):
        self.requests += 1
        return httpx.Response(200 if self.published else 503, json=self.published)

    async def status_of(self, key_id):
        try:
            await self.keys.find(key_id)
        except RefusalError as refusal:
            return refusal.status
        return 200


async def test_an_unknown_kid_refetches_the_keys_at_most_every_ten_seconds():
    server = KeyServer()
    assert [await server.status_of(it) for it in ("rsa", "rsa", "ec")] == [200, 200, 401]
    server.published, server.now = jwk_set(RSA, EC), 9
    assert (await server.status_of("ec"), server.requests) == (401, 1)
    server.now = 10
    assert (await server.status_of("ec"), server.requests) == (200, 2)


async def test_a_withdrawn_key_stops_working():
    server = KeyServer()
    await server.status_of("rsa")
    server.published, server.now = jwk_set(EC), 301
    assert [await server.status_of(it) for it in ("ec", "rsa")] == [200, 401]


async def test_keys_outlast_an_outage_by_a_day():
    server = KeyServer()
    await server.status_of("rsa")
    server.published, server.now = None, 86_000
    assert [await server.status_of(it) for it in ("ec", "rsa")] == [401, 200]
    server.now = 86_400
    assert await server.status_of("rsa") == 503


@pytest.mark.parametrize(
    "jwk",
    [
        {"kty": "oct", "kid": "a", "k": "c2VjcmV0"},
        EC.public_jwk | {"use": "enc"},
        EC.public_jwk | {"alg": "HS384"},
        EC.public_jwk | {"x": "AAAA"},
        RSA.public_jwk | {"n": RSA.public_jwk["n"][:172]},
    ],
)
async def test_an_unfit_key_is_not_trusted(jwk, tmp_path):
    (tmp_path / "keys").write_text(json.dumps({"keys": [jwk]}))
    with pytest.raises(KeysError, match="no signing key"):
        await load_keys(Client(issuer=ISSUER, jwks_file=tmp_path / "keys"), None)


async def test_a_hook_call_does_not_wait_out_a_slow_issuer_and_feedback_does():
    released = asyncio.Event()

    async def answer(_):
        await released.wait()
        return httpx.Response(200, json=jwk_set(EC))

    async def claim_jti(*_):
        return True

    client = {"issuer": ISSUER, "jwks_url": f"{ISSUER}/jwks"}
    site = {"id": "a", "fhir_servers": [ISSUER], "client": client, "deadline_ms": 150}
    pools = Pools(transport=httpx.MockTransport(answer))
    verifier = ClientVerifier(settings_from({"sites": [site]}), pools, claim_jti)
    url = f"{ENDPOINT}/feedback"
    feedback = asyncio.create_task(verifier.site_for(bearer(aud=url), url))
    with pytest.raises(RefusalError, match="still being fetched") as refusal:
        await verifier.site_for(bearer(), ENDPOINT)
    assert (refusal.value.status, feedback.done()) == (503, False)
    released.set()
    assert (await feedback).id == (await verifier.site_for(bearer(), ENDPOINT)).id == "a"
