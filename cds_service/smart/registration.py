"""What the service is registered with at an EHR and at an identity provider."""

from cds_service.auth.claims import Role
from cds_service.auth.scopes import read_scopes, write_scopes
from cds_service.config import Site
from cds_service.config.smart import Registration, SignIn, Smart

LAUNCH_PATH = "/smart/launch"
CALLBACK_PATH = "/smart/callback"
JWKS_PATH = "/smart/jwks.json"
STAFF_CALLBACK_PATH = "/staff/callback"
USER_SCOPES = ("openid", "fhirUser")

_DEV = Smart(client_id="nodule-cds")


def app_of(site: Site) -> Smart | None:
    """Under `serve --dev` the app is a public client of any server on loopback."""
    return site.smart or (_DEV if site.any_loopback_server else None)


def sign_in_of(site: Site) -> SignIn | None:
    return site.identity.sign_in if site.identity else None


def clients_of(site: Site) -> list[Registration]:
    return [it for it in (site.smart, sign_in_of(site)) if it]


def chart_scopes(site: Site, app: Smart) -> list[str]:
    """In the site's dialect. With backend credentials, write-back needs nothing of the user's."""
    writes = [] if site.backend or site.silent else write_scopes(site, "patient")
    return list(app.scopes or dict.fromkeys((*read_scopes(site, "patient"), *writes)))


def scope_of(sign_in: SignIn, role: Role) -> str:
    return {"auditor": sign_in.auditor_scope, "navigator": sign_in.navigator_scope}[role]
