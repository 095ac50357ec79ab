"""SMART App Launch, from an EHR or standalone."""

import datetime as dt
import logging
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from cds_service.auth.claims import reference_in
from cds_service.auth.signing import jwk_set
from cds_service.config import ConfigError, Site
from cds_service.config.smart import Smart
from cds_service.ledger.records import CARD_KINDS
from cds_service.ledger.search import Scope, find_records
from cds_service.monitoring import metrics
from cds_service.pages.render import page
from cds_service.runtime import Runtime, runtime_of
from cds_service.serving.replies import json_response
from cds_service.smart import flow
from cds_service.smart.cookies import set_cookie
from cds_service.smart.failures import OPEN_AGAIN, TELL_IT, PageError, PageRoute, any_ancestors
from cds_service.smart.oauth import key_of
from cds_service.smart.registration import (
    CALLBACK_PATH,
    JWKS_PATH,
    LAUNCH_PATH,
    USER_SCOPES,
    app_of,
    chart_scopes,
    clients_of,
)
from cds_service.smart.sessions import Opened, open_session
from mappings.fhir.resources import is_fetchable

CLINICIANS = ("Practitioner/", "PractitionerRole/")
_PROBE = "probe"

log = logging.getLogger(__name__)
router = APIRouter(route_class=PageRoute)


@router.get(LAUNCH_PATH)
async def launch(request: Request) -> Response:
    """With `launch` it is the EHR's launch. Without, the EHR asks the user for the patient."""
    runtime, given = runtime_of(request), request.query_params
    (site, app, base), *others = found = _servers(request)
    if others:
        links = [(_address(request, site=it.id, iss=url), it.id) for it, _, url in found]
        words = {"title": "Choose your organisation", "text": "You will sign in to its EHR."}
        return page("choose.html", 200, any_ancestors(request), links=links, **words)
    framed = bool(app.frame_ancestors)
    if framed and _PROBE not in request.cookies:
        return _probe(request, app)
    found_at = await flow.endpoints_of(runtime, site, base)
    scopes = ["launch" if given.get("launch") else "launch/patient", *USER_SCOPES]
    scopes += chart_scopes(site, app)
    if not app.scopes and "permission-online" in (found_at.capabilities or ()):
        scopes.append("online_access")
    asked = {"scope": " ".join(dict.fromkeys(scopes)), "aud": given.get("iss") or base}
    if given.get("launch"):
        asked["launch"] = given["launch"]
    pending = flow.Pending(site=site.id, fhir_server=base)
    return await flow.begin(runtime, site, pending, asked, framed)


@router.get(CALLBACK_PATH)
async def callback(request: Request) -> Response:
    runtime = runtime_of(request)
    site, pending, grant, claims, token_endpoint = await flow.finish(request)
    user = reference_in(claims.get("fhirUser") or claims.get("profile"))  # early servers' name
    if user is None:
        problem = "Its id_token has no fhirUser, so nothing could be signed in your name."
        raise PageError(403, "The EHR did not say who you are", problem, TELL_IT)
    if not user.startswith(CLINICIANS):
        problem = "You are not signed in to the EHR as a member of the care team."
        remedy = "To talk about a scan or a lung nodule, please contact the care team."
        raise PageError(403, "This app is for clinicians", problem, remedy)
    patient = str(grant.patient or "").removeprefix("Patient/")
    if not is_fetchable(f"Patient/{patient}"):
        raise PageError(400, "No patient is open", "The EHR named no patient.", OPEN_AGAIN)
    app, now = app_of(site), runtime.clock()
    assert app and pending.fhir_server  # noqa: S101 (`finish` has used both)
    opened = Opened(
        site=site.id,
        fhir_server=pending.fhir_server,
        patient=patient,
        user=user,
        access=grant.access(now, token_endpoint),
        nodule=await _nodule_of(runtime, site, patient, grant.app_context),
        need_patient_banner=grant.need_patient_banner is not False,
    )
    until, framed = now + dt.timedelta(minutes=app.session_minutes), bool(app.frame_ancestors)
    response = await open_session(runtime, opened, until, framed)
    flow.forget_state(request, response, framed)
    return response


@router.get(JWKS_PATH)
async def public_keys(request: Request) -> Response:
    """Of the clients that use private_key_jwt. One's bad file does not take the others' away."""
    keys = {}
    for site in runtime_of(request).settings.sites:
        for client in clients_of(site):
            try:
                if key := key_of(site, client):
                    keys[str(key.public_jwk)] = key
            except ConfigError as error:
                log.warning("A key is not published: %s", error)
                metrics.key_failures.labels("").inc()
    return json_response(jwk_set(*keys.values()))


def _servers(request: Request) -> list[tuple[Site, Smart, str]]:
    """The configured servers that fit `iss` and `site`. Nothing is fetched from any other."""
    given = request.query_params
    if given.get("launch") and not given.get("iss"):
        problem = "The EHR gave `launch` without `iss`."
        raise PageError(400, "The launch is incomplete", problem, f"{OPEN_AGAIN} {TELL_IT}")
    found = [
        (site, app, base)
        for site in runtime_of(request).settings.sites
        if (app := app_of(site)) and given.get("site", site.id) == site.id
        if (base := site.base_of(given.get("iss") or next(iter(site.fhir_servers), "")))
    ]
    if not found:
        problem = "Its address (iss) is not among `fhir_servers` of a site that has [sites.smart]."
        raise PageError(403, "This EHR is not set up for the app", problem, TELL_IT)
    return found


def _probe(request: Request, app: Smart) -> Response:
    """Learns whether this frame may keep a cookie, while the EHR's launch is still unspent."""
    if _PROBE not in request.query_params:
        response = RedirectResponse(
            _address(request, probe="1"), 302, {"cache-control": "no-store"}
        )
        url = runtime_of(request).settings.public_url
        set_cookie(response, _PROBE, "1", LAUNCH_PATH, 60, url, framed=True)
        return response
    return page(
        "choose.html",
        200,
        app.frame_ancestors,
        title="Open the app in its own window",
        text="The browser keeps no cookie for the app here. One is needed to protect the session.",
        links=[(_address(request), "Open Nodule CDS")],
        new_window=True,
    )


def _address(request: Request, **more: str) -> str:
    given = request.query_params
    kept = {name: given[name] for name in ("iss", "launch", "site") if name in given}
    return f"{LAUNCH_PATH}?{urlencode(kept | more)}"


async def _nodule_of(runtime: Runtime, site: Site, patient: str, context: object) -> str | None:
    """A card's appContext is its uuid, which says nothing to anyone without the ledger."""
    if not (isinstance(context, str) and context and context.isprintable()):
        return None
    scope = Scope(site=site.id, key=context)
    cards = await runtime.ledger.read(lambda it: find_records(it, scope, CARD_KINDS).items)
    if cards and cards[0].patient != patient:
        problem = "The card that you followed is not about the patient who is open in the EHR."
        raise PageError(409, "The patient has changed", problem, OPEN_AGAIN)
    return str(cards[0].summary.shown.nodule) if cards else None
