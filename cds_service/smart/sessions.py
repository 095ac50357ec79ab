"""One patient, open for one user in one browser.

The address names the session and a cookie for that address alone unlocks it, so two patients that
are open at once share nothing.
"""

import asyncio
import datetime as dt
import hmac
import secrets
from typing import Protocol
from weakref import WeakKeyDictionary

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from msgspec import Struct, field
from msgspec.structs import replace

from cds_service.auth.backend import BackendTokens
from cds_service.auth.scopes import read_scopes
from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import FatalError, TemporaryError
from cds_service.ehr.pool import TIMEOUT_SECONDS
from cds_service.monitoring.logs import name_site
from cds_service.pages.render import page
from cds_service.runtime import Runtime, runtime_of
from cds_service.smart import oauth
from cds_service.smart.cookies import set_cookie
from cds_service.smart.failures import OPEN_AGAIN, TRY_LATER, PageError, any_ancestors
from cds_service.smart.registration import app_of
from cds_service.smart.vault import Locker, new_secret

COOKIE = "patient"
_backends: WeakKeyDictionary[Runtime, dict[str, BackendTokens]] = WeakKeyDictionary()


class Session(Struct, frozen=True):
    """`nodule` is the one to show first. `user` signs what is saved."""

    key: str
    site: Site
    patient: str
    user: str
    ehr: Ehr
    nodule: str | None
    csrf: str
    need_patient_banner: bool

    @property
    def frame_ancestors(self) -> tuple[str, ...]:
        return self.site.smart.frame_ancestors if self.site.smart else ()

    def __repr__(self) -> str:
        return "Session()"


class Opened(Struct, frozen=True, kw_only=True):
    """A session as it is stored. Without `access`, it reads with the site's backend credentials."""

    site: str
    fhir_server: str
    patient: str
    user: str
    access: oauth.Access | None
    nodule: str | None = None
    need_patient_banner: bool = True
    csrf: str = field(default_factory=new_secret)


class HasCsrf(Protocol):
    @property
    def csrf(self) -> str: ...


async def open_session(
    runtime: Runtime, opened: Opened, until: dt.datetime, framed: bool, parent: str | None = None
) -> Response:
    """Sends the browser to the patient's page, with a cookie that does not outlive the browser."""
    key = secrets.token_urlsafe(16)
    locker = Locker(runtime, Opened, key, new_secret())
    await locker.put(opened, until, parent)
    path = f"/app/{key}"
    response = RedirectResponse(path, 303, {"cache-control": "no-store"})
    set_cookie(response, COOKIE, locker.secret, path, None, runtime.settings.public_url, framed)
    return response


async def close_session(request: Request, key: str, csrf: str) -> Response:
    """It asks nothing of the EHR, so that it works in an outage too."""
    runtime, ancestors = runtime_of(request), any_ancestors(request)
    locker = Locker(runtime, Opened, key, request.cookies.get(COOKIE, ""))
    response = page(
        "message.html",
        200,
        ancestors,
        title="The patient's page is closed",
        problem="What you saved is kept.",
        remedy="You can open it again from the chart or the worklist.",
    )
    if opened := await locker.get():
        check_csrf(opened, request, csrf)
        await locker.empty()
        # A browser may keep a page for its Back button until one of its cookies changes.
        for framed in {False, bool(ancestors)}:
            set_cookie(response, COOKIE, "", f"/app/{key}", 0, runtime.settings.public_url, framed)
    return response


async def session_of(request: Request, key: str) -> Session:
    """Raises PageError, which a `PageRoute` shows as a page."""
    runtime = runtime_of(request)
    locker = Locker(runtime, Opened, key, request.cookies.get(COOKIE, ""))
    while True:
        opened = await locker.get()
        site = next((it for it in runtime.settings.sites if opened and it.id == opened.site), None)
        if not (opened and site and site.base_of(opened.fhir_server)):
            raise _ended()
        if not (opened.access and opened.access.is_spent(runtime.clock())):
            break
        await _renew(runtime, site, locker)
    name_site(site.id)
    token = opened.access.token if opened.access else _backend(runtime, site, opened.fhir_server)
    return Session(
        key,
        site,
        opened.patient,
        opened.user,
        runtime.pools.ehr(site, opened.fhir_server, token),
        opened.nodule,
        opened.csrf,
        opened.need_patient_banner,
    )


def check_csrf(session: HasCsrf, request: Request, token: str) -> None:
    """Raises a 403 unless the form came from this session's own page."""
    is_ours = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (is_ours and hmac.compare_digest(session.csrf.encode(), token.encode())):
        problem = "The form did not come from this page, so nothing was saved."
        raise PageError(403, "This was refused", problem, "Open the page again, and repeat it.")


async def _renew(runtime: Runtime, site: Site, locker: Locker[Opened]) -> None:
    """One request at a time, since a refresh token that is used twice may be revoked."""
    if not await locker.claim(runtime.clock() + dt.timedelta(seconds=TIMEOUT_SECONDS + 5)):
        await asyncio.sleep(0.1)
        return
    opened, app = await locker.get(), app_of(site)
    if not (opened and opened.access and app):
        raise _ended()
    try:
        if opened.access.is_spent(runtime.clock()):
            client = oauth.Client(site, app, runtime.pools.of(site))
            opened = replace(opened, access=await client.renew(opened.access, runtime.clock))
    except TemporaryError as error:
        problem = f"Its permission to read the chart could not be renewed: {error}."
        raise PageError(503, "The EHR did not answer", problem, TRY_LATER) from None
    except FatalError:
        await locker.empty()
        raise _ended() from None
    finally:
        await locker.release(opened)


def _backend(runtime: Runtime, site: Site, base: str) -> BackendTokens:
    if site.backend is None:
        raise _ended()
    known = _backends.setdefault(runtime, {})
    if site.id not in known:
        scope = " ".join(read_scopes(site))  # Write-back has its own token.
        known[site.id] = BackendTokens(site, base, runtime.pools.of(site), scope=scope)
    return known[site.id]


def _ended() -> PageError:
    problem = "It has timed out, or was opened in another browser. What was saved before is kept."
    return PageError(403, "This session has ended", problem, OPEN_AGAIN)
