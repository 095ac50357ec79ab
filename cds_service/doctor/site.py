"""Every check of one site. None of them writes to the EHR or to the ledger."""

import datetime as dt
from collections.abc import AsyncIterator, Iterator

from cds_service.auth.backend import BackendTokens, signing_key
from cds_service.auth.keys import KeysError, load_keys
from cds_service.auth.scopes import WRITTEN_TYPES, allows, read_scopes, write_scopes
from cds_service.config import STEPS, ConfigError, Issuer, Site
from cds_service.doctor.capabilities import check_capabilities
from cds_service.doctor.check import Check
from cds_service.doctor.sample import check_sample
from cds_service.doctor.sign_in import check_sign_ins
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError
from cds_service.ehr.pool import Pool
from cds_service.ehr.pools import Pools

# The last months of the guidelines' common windows.
USUAL_INTERVALS = (3, 6, 12, 24)


async def check_site(
    site: Site, pools: Pools, *, patient_id: str | None, token: str | None, today: dt.date
) -> AsyncIterator[Check]:
    """Searches use `token`, or else the site's backend credentials."""
    pool = pools.of(site)
    for table, issuer in (("client", site.client), ("identity", site.identity)):
        if issuer:
            yield await _check_keys(table, issuer, pool)
    async for check in check_sign_ins(site, pool):
        yield check
    for check in _check_choices(site):
        yield check
    for base in site.fhir_servers:
        reader = token
        if site.backend:
            yield await _check_backend(site, base, pool)
        if site.backend and patient_id and not token:
            try:
                scope = " ".join(read_scopes(site))
                reader = await BackendTokens(site, base, pool, scope=scope).token()
            except EhrError as error:
                fix = "grant the backend client the read scopes of --sheet, or give --token-file"
                yield Check("warn", "token for searches", str(error), fix)
        async for check in _check_server(site, pools.ehr(site, base, reader), patient_id, today):
            yield check


async def _check_server(
    site: Site, ehr: Ehr, patient_id: str | None, today: dt.date
) -> AsyncIterator[Check]:
    for check in await check_capabilities(site, ehr):
        yield check
    if patient_id:
        async for check in check_sample(site, ehr, patient_id, today):
            yield check
    else:
        fix = "give --patient with the id of a test patient who has a nodule"
        yield Check("skip", "searches", "not tried", fix)


async def _check_keys(table: str, issuer: Issuer, pool: Pool) -> Check:
    name = f"{table} keys"
    try:
        keys = await load_keys(issuer, pool)
    except KeysError as error:
        fix = f"point [sites.{table}] at the JWK Set of {issuer.issuer}"
        return Check("fail", name, str(error), fix)
    return Check("ok", name, ", ".join(keys))


def _check_choices(site: Site) -> Iterator[Check]:
    timed = () if site.standard_order_codes else (f"ct-{it}" for it in USUAL_INTERVALS)
    if missing := [step for step in (*STEPS, *timed) if step not in site.order_codes]:
        fix = "add them to [sites.order_codes], so that cards can offer these orders"
        yield Check("warn", "order codes", f"none for {', '.join(missing)}", fix)
    if site.write_back != "off" and not site.backend:
        found = "it uses each hook's token, so a failed write waits for the patient's next call"
        yield Check("warn", "write-back", found, "add [sites.backend], or accept this")
    if site.silent and site.profile == "epic":
        found = "Epic asks that a service which shows nothing not use hooks"
        yield Check("warn", "silent mode", found, "agree the trial with the site's Epic team")


async def _check_backend(site: Site, base: str, pool: Pool) -> Check:
    """A token's scopes tell whether we may write, without a write."""
    name = "backend credentials"
    try:
        if site.backend:
            signing_key(site.id, site.backend)
    except ConfigError as error:
        fix = "make one with `openssl ecparam -name secp384r1 -genkey -noout`"
        return Check("fail", name, str(error), fix)
    if site.write_back == "off":
        return Check("ok", name, "the key is usable, and write-back is off")
    tokens = BackendTokens(site, base, pool)
    try:
        await tokens.token()
    except EhrError as error:
        fix = "register `backend.client_id`, our JWK Set and the scopes of --sheet with the EHR"
        return Check("fail", name, str(error), fix)
    kind = WRITTEN_TYPES[site.write_back]
    fix = f"grant {' '.join(write_scopes(site))}"
    if not allows(tokens.granted, ["system"], kind, "cs"):
        return Check("fail", name, f"the token may not both create and search {kind}", fix)
    if not allows(tokens.granted, ["system"], kind, "u"):
        return Check("warn", name, f"the token may not update a stale {kind}", fix)
    return Check("ok", name, f"the token may create, search and update {kind}")
