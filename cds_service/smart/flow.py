"""The authorisation code flow with PKCE, as a launch and a staff sign-in both run it."""

import base64
import datetime as dt
import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from msgspec import Struct, field

from cds_service.config import Site
from cds_service.ehr.errors import EhrError, TemporaryError
from cds_service.errors import RefusalError
from cds_service.monitoring.logs import name_site
from cds_service.runtime import Runtime, runtime_of
from cds_service.smart.cookies import set_cookie
from cds_service.smart.failures import OPEN_AGAIN, TELL_IT, TRY_LATER, PageError
from cds_service.smart.oauth import Client, Grant
from cds_service.smart.provider import Endpoints, Provider
from cds_service.smart.registration import CALLBACK_PATH, STAFF_CALLBACK_PATH, app_of, sign_in_of
from cds_service.smart.vault import Locker, new_secret

WAIT = dt.timedelta(minutes=10)
# Anyone can begin one, and must not be able to fill the ledger's disk with them.
MOST_PENDING = 20_000
_OAUTH_ERRORS = (
    "access_denied", "invalid_request", "invalid_client", "unauthorized_client", "invalid_scope",
    "unsupported_response_type", "server_error", "temporarily_unavailable", "login_required",
)  # fmt: skip


class Pending(Struct, frozen=True, kw_only=True):
    """A launch at `fhir_server`, or without one, a sign-in for `role` that goes `back` after it."""

    site: str
    fhir_server: str | None = None
    role: str = ""
    back: str = ""
    verifier: str = field(default_factory=new_secret)
    nonce: str = field(default_factory=new_secret)


class Finished(NamedTuple):
    """`claims` are the id_token's, verified."""

    site: Site
    pending: Pending
    grant: Grant
    claims: dict[str, Any]
    token_endpoint: str


def provider_of(runtime: Runtime, site: Site, fhir_server: str | None) -> Provider:
    name_site(site.id)
    pool, app, sign_in = runtime.pools.of(site), app_of(site), sign_in_of(site)
    if fhir_server and app and site.base_of(fhir_server):
        return Provider(Client(site, app, pool), fhir_server, is_ehr=True)
    if not fhir_server and sign_in and site.identity:
        return Provider(Client(site, sign_in, pool), site.identity.issuer, is_ehr=False)
    raise PageError(403, "Sign-in is not set up", "This site has no client id for it.", TELL_IT)


async def endpoints_of(runtime: Runtime, site: Site, fhir_server: str | None) -> Endpoints:
    provider = provider_of(runtime, site, fhir_server)
    with _explained("The sign-in server could not be found", TELL_IT):
        return await provider.endpoints()


async def begin(
    runtime: Runtime, site: Site, pending: Pending, asked: Mapping[str, str], framed: bool = False
) -> Response:
    """Sends the browser to the authorisation server, with a cookie named for this attempt."""
    provider, state = provider_of(runtime, site, pending.fhir_server), secrets.token_urlsafe(16)
    endpoint = (await endpoints_of(runtime, site, pending.fhir_server)).authorization_endpoint
    locker = Locker(runtime, Pending, state, new_secret())
    if await locker.count_of_its_kind() >= MOST_PENDING:
        raise PageError(503, "The service is busy", "Too many sign-ins are under way.", TRY_LATER)
    await locker.put(pending, runtime.clock() + WAIT)
    url, path = runtime.settings.public_url, _callback_path(pending)
    query = {
        "response_type": "code",
        "client_id": provider.client.registration.client_id,
        "redirect_uri": url + path,
        "state": state,
        "nonce": pending.nonce,
        "code_challenge": challenge_of(pending.verifier),
        "code_challenge_method": "S256",
        **asked,
    }
    address = f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query, quote_via=quote)}"
    response = RedirectResponse(address, 302, {"cache-control": "no-store"})
    set_cookie(response, f"state-{state}", locker.secret, path, WAIT.total_seconds(), url, framed)
    return response


async def finish(request: Request, again: str = OPEN_AGAIN) -> Finished:
    """Works once, and only in the browser that began it. `again` says how to begin anew."""
    runtime, given = runtime_of(request), request.query_params
    state = given.get("state", "")
    locker = Locker(runtime, Pending, state, request.cookies.get(f"state-{state}", ""))
    pending = await locker.take()
    site = next((it for it in runtime.settings.sites if pending and it.id == pending.site), None)
    if not (pending and site and _callback_path(pending) == request.url.path):
        problem = (
            "It was used already, took over ten minutes, or was begun in another browser. "
            "This also happens where cookies are turned off."
        )
        raise PageError(400, "This sign-in has expired", problem, again)
    if "error" in given or not given.get("code"):
        error = given.get("error") if given.get("error") in _OAUTH_ERRORS else "no code"
        remedy = f"{again} If you did not cancel it yourself, tell your IT service desk."
        problem = f"The sign-in server answered: {error}."
        raise PageError(403, "Access was not granted", problem, remedy)

    provider = provider_of(runtime, site, pending.fhir_server)
    with _explained("The sign-in could not be completed", f"{again} {TELL_IT}"):
        found = await provider.endpoints()
        if found.issuer and given.get("iss", found.issuer) != found.issuer:  # RFC 9207
            raise RefusalError(401, "The answer is from another issuer")
        redirect_uri = runtime.settings.public_url + _callback_path(pending)
        grant = await provider.client.redeem(
            found.token_endpoint, given["code"], pending.verifier, redirect_uri
        )
        if not grant.id_token:
            raise RefusalError(401, "There is no id_token: the scope openid must be granted")
        claims = await provider.identity(grant.id_token, pending.nonce)
    return Finished(site, pending, grant, claims, found.token_endpoint)


def forget_state(request: Request, response: Response, framed: bool = False) -> None:
    """After `finish`, so that a busy user's cookies do not pile up."""
    name, url = f"state-{request.query_params['state']}", runtime_of(request).settings.public_url
    set_cookie(response, name, "", request.url.path, 0, url, framed)


def challenge_of(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


def _callback_path(pending: Pending) -> str:
    return CALLBACK_PATH if pending.fhir_server else STAFF_CALLBACK_PATH


@contextmanager
def _explained(title: str, remedy: str) -> Iterator[None]:
    """Neither kind of error quotes a token or a patient."""
    try:
        yield
    except (EhrError, RefusalError) as error:
        is_passing = isinstance(error, TemporaryError) or error.status == 503
        problem = f"Cause: {error}."
        raise PageError(502, title, problem, TRY_LATER if is_passing else remedy) from None
