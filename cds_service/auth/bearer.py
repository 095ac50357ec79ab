"""Who is querying the ledger, by an access token from a site's identity provider."""

from typing import NamedTuple

from cds_service.auth.claims import (
    Claims,
    has_role,
    is_staff,
    role_name,
    roles_claim,
    scopes_of,
    user_of,
)
from cds_service.auth.keys import Keys
from cds_service.auth.scopes import allows
from cds_service.auth.tokens import read_bearer, verify
from cds_service.config import Settings, Site
from cds_service.ehr.pools import Pools
from cds_service.errors import RefusalError
from cds_service.monitoring.logs import name_site

# A query can span patients, so a `patient/` scope is never enough.
CONTEXTS = ("user", "system")


class Caller(NamedTuple):
    site: Site
    user: str


class BearerVerifier:
    def __init__(self, settings: Settings, pools: Pools) -> None:
        self._dev_site = settings.sites[0] if settings.dev else None
        self._providers = [
            (site, site.identity, Keys(site.identity, pools.of(site)))
            for site in settings.sites
            if site.identity
        ]

    async def caller(self, authorization: str | None, resource_type: str, letters: str) -> Caller:
        """`letters` are the SMART permissions needed, such as "r" to read and "s" to search.

        Raises a 401 for a bad token, a 403 for one without the scope or the role, and a 503 while
        the provider's keys are out of reach. With no `letters` it only says who is calling.
        """
        if self._dev_site:
            return Caller(self._dev_site, "dev")
        token = read_bearer(authorization)
        if any("/cds-services" in str(audience) for audience in token.audiences):
            raise RefusalError(401, "A hook's JWT gives no access to the ledger")
        matches = [
            (site, identity, keys)
            for site, identity, keys in self._providers
            if identity.issuer == token.claims.get("iss") and identity.audience in token.audiences
        ]
        if len(matches) != 1:
            raise RefusalError(401, "The token's iss and aud must be those of one site's provider")
        site, identity, keys = matches[0]
        claims = await verify(token, keys, (identity.audience,), ("sub",))
        name_site(site.id)
        if letters:
            _check_access(site, claims, resource_type, letters)
        return Caller(site, user_of(claims))


def _check_access(site: Site, claims: Claims, kind: str, letters: str) -> None:
    """A `user/` scope gives only what its user may see, so the user must be an auditor."""
    scopes = scopes_of(claims)
    if not allows(scopes, CONTEXTS, kind, letters):
        raise RefusalError(403, f"The token needs the scope user/{kind}.{letters}")
    if not is_staff(claims):
        raise RefusalError(403, "A patient's or a relative's token gives no access to the ledger")
    if not (allows(scopes, ("system",), kind, letters) or has_role(site, "auditor", claims)):
        role, claim = role_name(site, "auditor"), roles_claim(site)
        raise RefusalError(403, f"A user's token needs {role} in its claim `{claim}`")
