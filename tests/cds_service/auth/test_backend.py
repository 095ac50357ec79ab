import asyncio

import pytest

from cds_service.auth.backend import BackendTokens, public_jwks
from cds_service.auth.signing import SigningKey, jwk_set
from cds_service.config import ConfigError, Settings, site_from
from cds_service.ehr.errors import FatalError, TemporaryError
from cds_service.ehr.pools import Pools
from tests import charts
from tests.rigs.mock_ehr import BASE, MockEhr

pytestmark = pytest.mark.anyio

KEY, NEXT_KEY = SigningKey.generate("ES384"), SigningKey.generate("RS384")


def site_with(backend, **more):
    table = {"id": "a", "fhir_servers": [BASE], "backend": {"client_id": "us"} | backend}
    return site_from(table | more)


class Rig:
    def __init__(self, backend=None, **more):
        self.now = 0
        self.mock = MockEhr([charts.patient("p")])
        self.mock.register("us", jwk_set(KEY))
        site = site_with(backend or {"private_key": KEY.pem()}, **more)
        pools = Pools(transport=self.mock.transport())
        self.tokens = BackendTokens(site, BASE, pools.of(site), clock=lambda: self.now)
        self.ehr = pools.ehr(site, BASE, self.tokens)


async def test_many_requests_share_one_token_that_may_only_write_back():
    rig = Rig()
    await asyncio.gather(*(rig.ehr.read("Patient/p") for _ in range(5)))
    assert (rig.mock.count("smart-configuration"), rig.mock.count("POST token")) == (1, 1)
    assert rig.tokens.granted == ["system/RiskAssessment.crus", "system/Provenance.crs"]


async def test_scopes_are_spelt_in_the_sites_version():
    rig = Rig(write_back="note", server={"scope_version": 1})
    await rig.tokens.token()
    assert rig.tokens.granted == ["system/DocumentReference.read", "system/DocumentReference.write"]


async def test_a_token_is_renewed_before_it_expires():
    rig = Rig()
    first = await rig.tokens.token()
    rig.now = 200
    assert await rig.tokens.token() == first
    rig.now = 280
    assert await rig.tokens.token() != first


async def test_a_refused_token_is_renewed_once():
    rig = Rig()
    await rig.ehr.read("Patient/p")
    rig.mock.tokens.clear()
    await rig.ehr.read("Patient/p")
    rig.mock.fail("Patient", 401)
    with pytest.raises(FatalError, match="401"):
        await rig.ehr.read("Patient/p")
    assert rig.mock.count("POST token") == 3


async def test_one_stray_400_is_tried_again_and_a_second_is_fatal():
    rig = Rig()
    rig.mock.fail("token", 400, times=3)
    with pytest.raises(FatalError, match="no access token"):
        await rig.tokens.token()
    assert await rig.tokens.token() in rig.mock.tokens


async def test_an_outage_is_temporary():
    rig = Rig()
    rig.mock.fail("token", 429, headers={"Retry-After": "7"})
    with pytest.raises(TemporaryError) as error:
        await rig.tokens.token()
    assert error.value.retry_after == 7


async def test_a_token_endpoint_on_another_host_must_be_configured():
    found, configured = (
        Rig(),
        Rig({"private_key": KEY.pem(), "token_url": "https://b.invalid/token"}),
    )
    found.mock.base = configured.mock.base = "https://b.invalid"
    with pytest.raises(FatalError, match=r"backend\.token_url"):
        await found.tokens.token()
    assert found.mock.count("POST") == 0
    assert await configured.tokens.token() in configured.mock.tokens


async def test_a_key_rotates_without_a_restart(tmp_path):
    current, coming = tmp_path / "current.pem", tmp_path / "next.pem"
    current.write_text(KEY.pem())
    coming.write_text(NEXT_KEY.pem())
    backend = {"private_key_file": str(current), "published_key_files": [str(coming)]}
    published = public_jwks(Settings(sites=(site_with(backend),)))
    assert [it["kid"] for it in published["keys"]] == [KEY.key_id, NEXT_KEY.key_id]
    assert not any({"d", "p", "q"} & {*it} for it in published["keys"])
    rig = Rig(backend)
    await rig.tokens.token()
    current.write_text(NEXT_KEY.pem())
    rig.mock.register("us", jwk_set(NEXT_KEY))
    rig.now = 300
    assert await rig.tokens.token() in rig.mock.tokens


def test_an_unusable_key_is_named_and_not_quoted():
    with pytest.raises(ConfigError, match=r"backend\.private_key.*PEM") as error:
        public_jwks(Settings(sites=(site_with({"private_key": "SECRET"}),)))
    assert "SECRET" not in str(error.value)
