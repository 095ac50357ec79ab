"""Our client assertion, judged by a token endpoint that we did not write."""

import pytest

from cds_service.auth.backend import BackendTokens
from cds_service.auth.signing import SigningKey, jwk_set
from cds_service.config import site_from
from cds_service.ehr.errors import FatalError
from cds_service.ehr.pool import Pool
from tests.rigs.node import run_node

pytestmark = pytest.mark.anyio
SCOPES = ["system/RiskAssessment.crus", "system/Provenance.crs"]


async def granted(url, key):
    backend = {"client_id": "us", "private_key": key.pem(), "token_url": f"{url}/token"}
    site = site_from({"id": "a", "fhir_servers": [url], "backend": backend})
    pool = Pool(site.server)
    tokens = BackendTokens(site, url, pool)
    try:
        await tokens.token()
    finally:
        await pool.aclose()
    return tokens.granted


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
async def test_oidc_provider_grants_our_key_a_token_and_another_key_none(algorithm):
    key = SigningKey.generate(algorithm)
    client = {
        "client_id": "us",
        "grant_types": ["client_credentials"],
        "token_endpoint_auth_method": "private_key_jwt",
        "jwks": jwk_set(key),
        "scope": " ".join(SCOPES),
    }
    with run_node("token_server.mjs") as server:
        url = server.ask(client)["url"]
        assert await granted(url, key) == await granted(url, key) == SCOPES
        with pytest.raises(FatalError, match="401"):
            await granted(url, SigningKey.generate(algorithm))
