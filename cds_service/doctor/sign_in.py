"""Checks of the app's launch and of the staff's sign-in, as far as they go without a user."""

from collections.abc import AsyncIterator

from cds_service.config import ConfigError, Site
from cds_service.config.smart import Registration
from cds_service.doctor.check import Check
from cds_service.ehr.errors import EhrError
from cds_service.ehr.pool import Pool
from cds_service.smart.oauth import Client, key_of, secret_of
from cds_service.smart.provider import Endpoints, Provider
from cds_service.smart.registration import sign_in_of


async def check_sign_ins(site: Site, pool: Pool) -> AsyncIterator[Check]:
    if site.smart:
        for base in site.fhir_servers:
            provider = Provider(Client(site, site.smart, pool), base.rstrip("/"), is_ehr=True)
            yield await _check("app launch", "[sites.smart]", provider)
    if site.identity and (sign_in := sign_in_of(site)):
        provider = Provider(Client(site, sign_in, pool), site.identity.issuer, is_ehr=False)
        yield await _check("staff sign-in", "[sites.identity.sign_in]", provider)


async def _check(name: str, table: str, provider: Provider) -> Check:
    site, registration, _ = provider.client
    try:
        secret_of(registration)
        key_of(site, registration)
        found = await provider.endpoints()
        if found.issuer:
            await provider.key_ids(await provider.keys_of(found.issuer))
    except ConfigError as error:
        return Check("fail", name, str(error), f"correct the file that {table} names")
    except EhrError as error:
        fix = f"check the server's discovery document, and `endpoint_origins` in {table}"
        return Check("fail", name, str(error), fix)
    if lacking := _lacking(site, registration, found, provider.is_ehr):
        fix = f"have it enabled, or change {table} or `server.scope_version` to fit"
        return Check("warn", name, f"the server does not list {', '.join(lacking)}", fix)
    keys = "keys read" if found.issuer else "SMART 1: keys are found at the first launch"
    return Check("ok", name, f"{found.authorization_endpoint}; {keys}")


def _lacking(site: Site, client: Registration, found: Endpoints, is_ehr: bool) -> list[str]:
    """A server that has no such list, or names neither dialect, is given the benefit."""
    lacking = [] if "S256" in (found.code_challenge_methods_supported or ["S256"]) else ["S256"]
    if not (is_ehr and found.capabilities):
        return lacking
    kind = "client-confidential-symmetric" if client.client_secret_file else "client-public"
    kind = "client-confidential-asymmetric" if client.private_key_file else kind
    needed = ["launch-ehr", "sso-openid-connect", kind]
    if {"permission-v1", "permission-v2"} & {*found.capabilities}:
        needed.append(f"permission-v{site.server.scope_version}")
    return lacking + [it for it in needed if it not in found.capabilities]
