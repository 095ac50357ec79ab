"""What a token's claims say of its user. Sign-in and the audit API read them alike."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from cds_service.config import Site

Claims = Mapping[str, Any]
Role = Literal["auditor", "navigator"]

_REFERENCE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+/[\w.-]{1,255})(?:/_history/[\w.-]+)?\Z", re.ASCII)
_NOT_STAFF = re.compile(r"(^|/)(Patient|RelatedPerson)/[^/]+(/_history/[^/]+)?/?$")


def reference_in(claim: object) -> str | None:
    """`Type/id`, as hooks name a user, from a reference or a resource's URL."""
    found = _REFERENCE.search(claim) if isinstance(claim, str) else None
    return found[1] if found else None


def user_of(claims: Claims) -> str:
    """The name under which the ledger records them."""
    return reference_in(claims.get("fhirUser")) or ascii(claims["sub"])[1:-1]


def is_staff(claims: Claims) -> bool:
    return not _NOT_STAFF.search(str(claims.get("fhirUser") or claims["sub"]))


def role_name(site: Site, role: Role) -> str:
    """What the provider assigns to a user. It names the site, since sites may share a provider."""
    return f"nodule-cds.{site.id}.{role}"


def roles_claim(site: Site) -> str:
    return site.identity.sign_in.roles_claim if site.identity and site.identity.sign_in else "roles"


def has_role(site: Site, role: Role, claims: Claims) -> bool:
    return role_name(site, role) in _words(claims.get(roles_claim(site)))


def scopes_of(claims: Claims) -> list[str]:
    return _words(claims.get("scope") or claims.get("scp"))


def _words(claim: object) -> list[str]:
    """RFC 9068 has scopes in one string. Some providers give a list."""
    if isinstance(claim, str):
        return claim.split()
    return [str(it) for it in claim] if isinstance(claim, list) else []
