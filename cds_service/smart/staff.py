"""Staff who sign in with their site's identity provider, in one role at a time.

A page for staff lies under `/staff/{site}/`, on a `PageRoute`, and begins with `staff_of`.
"""

import datetime as dt
from contextlib import suppress
from typing import get_args

from cryptography.fernet import InvalidToken
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from msgspec import Struct, field

from cds_service.audit.auditor import Auditor
from cds_service.auth.claims import Claims, Role, has_role, is_staff, role_name, scopes_of, user_of
from cds_service.auth.tokens import read_bearer
from cds_service.config import Site
from cds_service.config.smart import SignIn
from cds_service.errors import RefusalError
from cds_service.monitoring.logs import name_site
from cds_service.pages.form import posted
from cds_service.pages.render import page
from cds_service.runtime import Runtime, runtime_of
from cds_service.smart import flow
from cds_service.smart.cookies import set_cookie
from cds_service.smart.failures import TELL_IT, PageError, PageRoute
from cds_service.smart.oauth import Grant
from cds_service.smart.registration import STAFF_CALLBACK_PATH, scope_of, sign_in_of
from cds_service.smart.sessions import Opened, check_csrf, open_session
from cds_service.smart.vault import Locker, cipher, new_secret
from mappings.fhir.resources import is_fetchable

_AGAIN = "Open the page again from your bookmark or link."
_DEV_SECRET = new_secret()

router = APIRouter(route_class=PageRoute)


class SignedIn(Struct, frozen=True):
    """A sign-in as it is stored. It keeps none of the provider's tokens."""

    user: str
    until: dt.datetime
    csrf: str = field(default_factory=new_secret)


class Staff(Struct, frozen=True):
    """Put `csrf` in each form, for `staff_form`. `secret` is known to this browser alone."""

    site: Site
    role: Role
    user: str
    csrf: str
    until: dt.datetime
    secret: str

    def seal(self, purpose: str, text: str) -> str:
        """For an address, which proxies and histories keep. Only this sign-in can read it."""
        return cipher(self.secret, f"{self.site.id} {purpose}").encrypt(text.encode()).decode()

    def unseal(self, purpose: str, sealed: str) -> str | None:
        try:
            return cipher(self.secret, f"{self.site.id} {purpose}").decrypt(sealed).decode()
        except (InvalidToken, ValueError):
            return None

    def __repr__(self) -> str:
        return "Staff()"


class _DetourError(PageError):
    """Not signed in yet: the answer is the way to the identity provider."""

    def __init__(self, redirect: Response) -> None:
        super().__init__(403, "Sign in", "You are not signed in.", _AGAIN)
        self._redirect = redirect

    def response(self, request: Request) -> Response:
        return self._redirect


async def staff_of(request: Request, role: Role) -> Staff:
    """Whoever is signed in with this role. Anyone else is sent to sign in, and then back here."""
    runtime, site = runtime_of(request), _site_of(request)
    if runtime.settings.dev:
        until = runtime.clock() + dt.timedelta(hours=1)
        return Staff(site, role, "dev", "dev", until, _DEV_SECRET)
    locker = _locker(runtime, site, role, request.cookies.get(role, ""))
    sign_in = _sign_in(site)
    if signed := await locker.get():
        return Staff(site, role, signed.user, signed.csrf, signed.until, locker.secret)
    if request.method != "GET":  # The pages' policy lets no form lead to another host.
        raise PageError(403, "This session has ended", "Nothing was changed.", _AGAIN)
    back = f"{request.url.path}?{request.url.query}".removesuffix("?")
    pending = flow.Pending(site=site.id, role=role, back=back[:2000])
    scope = f"openid {scope_of(sign_in, role)}"
    raise _DetourError(await flow.begin(runtime, site, pending, {"scope": scope}))


async def staff_form(request: Request, role: Role) -> tuple[Staff, dict[str, str]]:
    """Whoever posted it from one of their own pages, and its fields."""
    staff, form = await staff_of(request, role), await posted(request)
    check_csrf(staff, request, form.get("csrf", ""))
    return staff, form


def choose_site(request: Request, rest: str) -> Response:
    """For a short address: leads to `/staff/{site}/{rest}`, asking which site if there are more."""
    settings = runtime_of(request).settings
    sites = [it.id for it in settings.sites if settings.dev or sign_in_of(it)]
    links = [(f"/staff/{it}/{rest}", it) for it in sites]
    if not links:
        raise _not_set_up()
    if len(links) == 1:
        return RedirectResponse(links[0][0], 302)
    text = "You will sign in with its identity provider."
    return page("choose.html", title="Choose your organisation", text=text, links=links)


async def open_patient(
    request: Request, staff: Staff, patient: str, nodule: str | None = None
) -> Response:
    """Leads a navigator to a patient's page, which reads with the site's backend credentials.

    Those can read any patient: call it after `staff_form`, for one on the worklist.
    The page's session ends with the navigator's.
    """
    runtime, site = runtime_of(request), staff.site
    if staff.role != "navigator":
        raise _lacks(site, "navigator")
    if not (site.backend and site.fhir_servers):
        problem = "This site has no [sites.backend], with which to read the chart."
        raise PageError(409, "The chart cannot be opened here", problem, "Open it in the EHR.")
    if not is_fetchable(f"Patient/{patient}"):
        raise PageError(400, "There is no such patient", "That is not a FHIR id.", _AGAIN)
    opened = Opened(
        site=site.id,
        fhir_server=site.fhir_servers[0].rstrip("/"),
        patient=patient,
        user=staff.user,
        access=None,
        nodule=nodule,
    )
    parent = _locker(runtime, site, staff.role, staff.secret).digest
    return await open_session(runtime, opened, staff.until, framed=False, parent=parent)


@router.get(STAFF_CALLBACK_PATH)
async def callback(request: Request) -> Response:
    runtime = runtime_of(request)
    site, pending, grant, claims, _ = await flow.finish(request, _AGAIN)
    sign_in, role = _sign_in(site), next(it for it in get_args(Role) if it == pending.role)
    user, is_allowed = user_of(claims), _may_be(site, role, grant, claims)
    await Auditor(runtime.ledger, site.id, user, runtime.clock).record(
        "sign-in", f"Sign-in as {role}", outcome="ok" if is_allowed else "refused"
    )
    if not is_allowed:
        raise _lacks(site, role)
    locker = _locker(runtime, site, role, new_secret())
    until = runtime.clock() + dt.timedelta(minutes=sign_in.session_minutes)
    await locker.put(SignedIn(user, until), until)
    response = RedirectResponse(pending.back, 303, {"cache-control": "no-store"})
    url = runtime.settings.public_url
    set_cookie(response, role, locker.secret, f"/staff/{site.id}", None, url, framed=False)
    flow.forget_state(request, response)
    return response


@router.post("/staff/{site}/sign-out")
async def sign_out(request: Request) -> Response:
    """Of every role, and of the patients' pages that were opened in them."""
    runtime, site, form = runtime_of(request), _site_of(request), await posted(request)
    lockers = {it: _locker(runtime, site, it, request.cookies.get(it, "")) for it in get_args(Role)}
    if (asking := lockers.get(form.get("role"))) and (signed := await asking.get()):
        check_csrf(signed, request, form.get("csrf", ""))
        for locker in lockers.values():
            await locker.empty()
    elif any([await it.get() for it in lockers.values()]):
        raise PageError(403, "You are still signed in", "That page had timed out.", _AGAIN)
    response = page(
        "message.html",
        title="You are signed out",
        problem="You may still be signed in with your organisation.",
        remedy="On a shared computer, close the browser too.",
    )
    # A browser may keep a page for its Back button until one of its cookies changes.
    for role in lockers.keys() & request.cookies.keys():
        url = runtime.settings.public_url
        set_cookie(response, role, "", f"/staff/{site.id}", 0, url, framed=False)
    return response


def _may_be(site: Site, role: Role, grant: Grant, claims: Claims) -> bool:
    """A scope is what a client may ask, and many providers grant it to anyone: it is not enough.

    OAuth lets a reply leave out the scope that was asked for, but silence grants nothing.
    """
    granted = (grant.scope or "").split()
    if grant.scope is None:
        with suppress(RefusalError):  # It came straight from the provider, and may be opaque.
            granted = scopes_of(read_bearer(f"Bearer {grant.access_token}").claims)
    is_granted = scope_of(_sign_in(site), role) in granted
    return is_granted and has_role(site, role, claims) and is_staff(claims)


def _locker(runtime: Runtime, site: Site, role: Role, secret: str) -> Locker[SignedIn]:
    return Locker(runtime, SignedIn, f"{site.id} {role}", secret)


def _site_of(request: Request) -> Site:
    for site in runtime_of(request).settings.sites:
        if site.id == request.path_params["site"]:
            name_site(site.id)
            return site
    raise PageError(404, "There is no such site", "The address is wrong.", _AGAIN)


def _sign_in(site: Site) -> SignIn:
    if sign_in := sign_in_of(site):
        return sign_in
    raise _not_set_up()


def _not_set_up() -> PageError:
    problem = "The configuration has no [sites.identity.sign_in]."
    return PageError(403, "Sign-in is not set up", problem, TELL_IT)


def _lacks(site: Site, role: Role) -> PageError:
    problem = f"Your organisation has not given you the role of {role} in Nodule CDS."
    remedy = f"Ask your IT service desk for the role {role_name(site, role)}."
    return PageError(403, "You do not have access", problem, remedy)
