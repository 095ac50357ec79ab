import pytest

from cds_service.auth.bearer import BearerVerifier
from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.config import settings_from
from cds_service.ehr.pools import Pools
from cds_service.errors import RefusalError
from tests.rigs.mock_ehr import BASE, MockEhr

pytestmark = pytest.mark.anyio

KEY = SigningKey.generate("ES384", "key")


async def caller(key=KEY, **claims):
    """One issuer and key sign for hooks and for people, which is the hardest case."""
    issuer = {"issuer": "idp", "jwks": jwk_set(KEY)}
    sites = [
        {
            "id": name,
            "fhir_servers": [BASE],
            "client": issuer | {"tenant": name},
            "identity": issuer | {"audience": f"audit-{name}"},
        }
        for name in "ab"
    ]
    pools = Pools(transport=MockEhr().transport())
    verifier = BearerVerifier(settings_from({"sites": sites}), pools)
    usual = {"sub": "ada", "scope": "openid user/RiskAssessment.rs"}
    claims = usual | {"roles": ["nodule-cds.b.auditor"]} | claims
    token = client_jwt(key, "idp", "audit-b", **claims)
    return await verifier.caller(f"Bearer {token}", "RiskAssessment", "s")


@pytest.mark.parametrize(
    "claims",
    [
        {},
        {"scope": "system/*.read", "roles": None},
        {"scope": None, "scp": ["user/RiskAssessment.s"]},
    ],
)
async def test_a_token_gives_its_site_and_user(claims):
    site, user = await caller(**claims)
    assert (site.id, user) == ("b", "ada")


@pytest.mark.parametrize("name", ["Practitioner/1", f"{BASE}/Practitioner/1/_history/2"])
async def test_the_fhir_user_is_preferred_and_named_as_hooks_and_sign_in_do(name):
    assert (await caller(fhirUser=name)).user == "Practitioner/1"


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"scope": None}, 403),
        ({"roles": None}, 403),
        ({"roles": "nodule-cds.a.auditor nodule-cds.b.navigator"}, 403),
        ({"fhirUser": "Patient/1"}, 403),
        ({"fhirUser": f"{BASE}/RelatedPerson/1/_history/2"}, 403),
        ({"scope": "user/RiskAssessment.r"}, 403),
        ({"scope": "user/RiskAssessment.write"}, 403),
        ({"scope": "user/AuditEvent.rs"}, 403),
        ({"scope": "patient/RiskAssessment.rs"}, 403),
        ({"scope": "user/RiskAssessment.rs?patient=1"}, 403),
        ({"aud": "https://cds.example.invalid/cds-services/x", "tenant": "b"}, 401),
        ({"aud": ["audit-b", "https://cds.example.invalid/cds-services"]}, 401),
        ({"aud": ["audit-a", "audit-b"]}, 401),
        ({"iss": "other"}, 401),
        ({"sub": None}, 401),
        ({"exp": 1}, 401),
        ({"key": SigningKey.generate("ES384", "key")}, 401),
    ],
)
async def test_a_token_is_refused(claims, status):
    with pytest.raises(RefusalError) as refusal:
        await caller(**claims)
    assert refusal.value.status == status
