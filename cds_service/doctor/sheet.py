"""What an EHR's analyst enters by hand. Epic never reads the discovery endpoint."""

from collections.abc import Iterable

from cds_service.auth.claims import role_name
from cds_service.auth.scopes import measure_scopes, read_scopes, role_scopes, write_scopes
from cds_service.config import Settings, Site
from cds_service.config.smart import Registration
from cds_service.ehr.searches import site_searches
from cds_service.hooks.discovery import PREFIX
from cds_service.hooks.reasons import REASONS
from cds_service.smart import registration

JWKS_PATH = "/.well-known/jwks.json"


def setup_sheet(settings: Settings, site: Site) -> str:
    start = f"{settings.public_url}/cds-services/{PREFIX}"
    endpoints = [(str(hook), start + hook) for hook in site.hooks]
    sections: dict[str, list[tuple[str, str]]] = {
        "Endpoints: enter each exactly; feedback goes to the same URL with /feedback": endpoints,
        "The JWT that the EHR sends": _jwt(site),
        "FHIR servers": [("base URL", url) for url in site.fhir_servers],
        "Prefetch: the same for every endpoint; keys must match exactly": [
            (key, search.template) for key, search in site_searches(site).items()
        ],
        "Scopes of the hook's token": _scopes(site),
        "Backend client": _backend(settings, site),
        "SMART app": _app(settings, site),
        "Staff sign-in: a client of the identity provider": _staff(settings, site),
        "Order codes: what cards place, and what is recognised in drafts": [
            (step, f"{code.system}|{code.code}  {code.display}")
            for step, code in site.order_codes.items()
        ],
        "Override reasons: map each to one of the EHR's": [
            (code, display + _local_names(site, code)) for code, display in REASONS.items()
        ],
    }
    blocks = [_block(title, rows) for title, rows in sections.items()]
    return "\n\n".join([f"Setup sheet for site {site.id} ({site.profile})", *blocks])


def _jwt(site: Site) -> list[tuple[str, str]]:
    if not site.client:
        return []
    tenant = [("tenant", site.client.tenant)] if site.client.tenant else []
    audiences = " or ".join(["the endpoint's URL", *site.client.audiences])
    return [("iss", site.client.issuer), *tenant, ("aud", audiences)]


def _scopes(site: Site) -> list[tuple[str, str]]:
    rows = [("read", scope) for scope in read_scopes(site, "patient")]
    if not site.backend:
        rows += [("write-back", scope) for scope in write_scopes(site, "patient")]
    if site.roles:
        rows += [("roles", scope) for scope in role_scopes(site)]
    if site.profile == "epic":
        rows.append(("order hooks", "Epic's own scope for draftOrders"))
    return rows


def _backend(settings: Settings, site: Site) -> list[tuple[str, str]]:
    if not site.backend:
        return []
    # A sweep reads with these, and so does a patient's page that a navigator opens.
    reader = "read" if site.bulk.group or registration.sign_in_of(site) else "doctor only"
    writes = site.backend.scope.split() if site.backend.scope else write_scopes(site)
    return [
        ("client id", site.backend.client_id),
        ("JWK Set URL", settings.public_url + JWKS_PATH),
        *(("write-back", scope) for scope in writes),
        *((reader, scope) for scope in read_scopes(site)),
        *(("sweep", scope) for scope in (site.bulk.scope or "").split()),
        *(("measure", scope) for scope in measure_scopes(site) if site.dicomweb),
    ]


def _app(settings: Settings, site: Site) -> list[tuple[str, str]]:
    if not site.smart:
        return []
    scopes = (*registration.USER_SCOPES, *registration.chart_scopes(site, site.smart))
    return [
        *_client(settings, site.smart, registration.CALLBACK_PATH),
        ("launch URL", settings.public_url + registration.LAUNCH_PATH),
        ("EHR launch", "launch"),
        ("standalone", "launch/patient"),
        *(("scope", it) for it in scopes),
        *([] if site.smart.scopes else [("if offered", "online_access")]),
        *(("framed by", it) for it in site.smart.frame_ancestors),
    ]


def _staff(settings: Settings, site: Site) -> list[tuple[str, str]]:
    if not (sign_in := registration.sign_in_of(site)):
        return []
    return [
        *_client(settings, sign_in, registration.STAFF_CALLBACK_PATH),
        ("scope", "openid"),
        ("scope", sign_in.auditor_scope),
        ("scope", sign_in.navigator_scope),
        ("roles in claim", sign_in.roles_claim),
        ("auditors only", role_name(site, "auditor")),
        ("navigators only", role_name(site, "navigator")),
    ]


def _client(settings: Settings, client: Registration, callback: str) -> list[tuple[str, str]]:
    method = "client_secret_basic" if client.client_secret_file else "none (a public client)"
    keys = [("JWK Set URL", settings.public_url + registration.JWKS_PATH)]
    return [
        ("client id", client.client_id),
        ("grant", "authorization_code, with PKCE (S256)"),
        ("authentication", "private_key_jwt" if client.private_key_file else method),
        *(keys if client.private_key_file else []),
        ("redirect URI", settings.public_url + callback),
    ]


def _local_names(site: Site, reason: str) -> str:
    names = [name for name, meant in site.override_codes.items() if meant == reason]
    return f"  (the EHR's {', '.join(names)})" if names else ""


def _block(title: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"  {name:<15} {value}".rstrip() for name, value in rows]
    return "\n".join([title, *(lines or ["  none configured"])])
