"""The patient's page, its what-if and its saves, and the pages that open from it."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from cds_service.ehr.errors import EhrError
from cds_service.ehr.reports import MAX_ATTACHMENTS
from cds_service.ledger.errors import LedgerUnavailableError
from cds_service.pages import acts, edits, form, result
from cds_service.pages.render import page
from cds_service.pages.reports import highlighted
from cds_service.pages.view import WAIT_SECONDS, View, earlier, load, recent
from cds_service.runtime import runtime_of
from cds_service.smart.failures import PageRoute
from cds_service.smart.sessions import Session, check_csrf, close_session, session_of
from mappings.fhir.report_text import full_text
from mappings.reports.documents import UnreadableError
from scoring import wording
from scoring.chart import Correction
from scoring.follow_up import Status
from scoring.vocabulary import CLOSURES

# Takes the request, its session, and the slug of the nodule in its address, if there is one.
Handler = Callable[[Request, Session, str], Awaitable[Response]]

router = APIRouter(prefix="/app/{key}", include_in_schema=False, route_class=PageRoute)


def _route(method: str, *paths: str) -> Callable[[Handler], Handler]:
    """No handler runs without a session, and a failure of the ledger is told on a page."""

    def register(handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            session = await session_of(request, request.path_params["key"])
            try:
                return await handler(request, session, request.path_params.get("slug", ""))
            except LedgerUnavailableError as error:
                remedy = "Try again in a moment. If you were saving, check whether it was saved."
                return _message(session, 503, "The service is not ready", str(error), remedy)

        for path in paths:
            router.add_api_route(path, endpoint, methods=[method])
        return handler

    return register


def _page(session: Session, template: str, status_code: int = 200, **context: object) -> Response:
    return page(template, status_code, session.frame_ancestors, session=session, **context)


def _slug(session: Session, name: str) -> str:
    """The id of a nodule or a report names a record, so it stays out of the address."""
    return hashlib.sha256(f"{session.key} {name}".encode()).hexdigest()[:10]


def _address(session: Session, nodule_id: str | None) -> str:
    return f"/app/{session.key}" + (f"/nodules/{_slug(session, nodule_id)}" if nodule_id else "")


def _status_of(session: Session, view: View, slug: str) -> Status | None:
    return next((it for it in view.statuses if _slug(session, it.nodule.id) == slug), None)


@_route("GET", "", "/nodules/{slug}")
async def show(request: Request, session: Session, slug: str) -> Response:
    """The nodule that is named, else the card's, else the most pressing."""
    runtime = runtime_of(request)
    view = await load(runtime, session)
    status = _status_of(session, view, slug or _slug(session, session.nodule or ""))
    status = status or next(iter(view.statuses), None)
    past = await earlier(runtime, session, view, status.nodule.id) if status else []
    return _patient(session, view, status, earlier=past, saved="saved" in request.query_params)


@_route("POST", "", "/nodules/{slug}")
async def change(request: Request, session: Session, slug: str) -> Response:
    """A form with an `act` is saved. Any other is a what-if, which stores nothing."""
    posted = await form.posted(request)
    check_csrf(session, request, posted.get("csrf", ""))
    if "act" in posted:
        return await _save(request, session, slug, posted)
    version = posted.get("version", "")
    view = await recent(runtime_of(request), session, version)
    if status := _status_of(session, view, slug):
        news = _conflict(view, version)
        return await run_in_threadpool(_patient, session, view, status, posted, news=news)
    return _gone(session)


async def _save(request: Request, session: Session, slug: str, posted: form.Typed) -> Response:
    refusals: list[tuple[int, str]] = []
    made: list[Correction] = []

    def correct(view: View) -> list[Correction]:
        status = _status_of(session, view, slug)
        if conflict := _conflict(view, posted.get("version", "")):
            refusals.append((409, f"{conflict} Check the page as it is now, and save again."))
            return []
        try:
            made.extend(
                acts.corrections_of(posted, view, status.nodule if status else None, session.user)
            )
        except acts.CannotSaveError as error:
            refusals.append((422, str(error)))
        return made

    view = await load(runtime_of(request), session, correct)
    status = _status_of(session, view, slug)
    if not refusals:
        linked = (name for it in made if it.act != "unlink" for name in it.links.values())
        nodule_id = next(linked, status.nodule.id if status else None)
        return RedirectResponse(f"{_address(session, nodule_id)}?saved", 303)
    code, problem = refusals[0]
    if status is None:  # what was typed must not be laid over another nodule
        status, posted = next(iter(view.statuses), None), {} if slug else posted
    return _patient(session, view, status, posted, code, problem=problem)


def _conflict(view: View, version: str) -> str | None:
    if version == view.version:
        return None
    if view.corrections and not version.startswith(f"{len(view.corrections)}-"):
        last = view.corrections[-1]
        return (
            f"{last.by} saved a correction after you opened this page: {wording.correction(last)}."
        )
    return "The chart has changed since you opened this page."


def _patient(
    session: Session,
    view: View,
    status: Status | None,
    posted: form.Typed | None = None,
    code: int = 200,
    **context: object,
) -> Response:
    posted = posted or {}
    if status:
        nodule = status.nodule
        of_inputs = posted.get("act", "save") == "save" and not view.recorded.stale
        edited = edits.read(posted if of_inputs else {}, view, nodule)
        statuses = view.statuses_of(edited.assessment)
        editable, facts = edits.editable(nodule), nodule.patient_facts | nodule.facts
        context |= {
            "edited": edited,
            "supposed": next(it for it in statuses if it.nodule.id == nodule.id),
            "first": edits.as_recorded(nodule),
            "editable": editable,
            "groups": form.groups_of(
                editable, facts, nodule.question.fact if nodule.question else None
            ),
        }
    return _page(
        session,
        "patient.html",
        code,
        view=view,
        current=status,
        warnings=view.warnings(),
        here=_address(session, status.nodule.id if status else None),
        address=partial(_address, session),
        reports={it: _slug(session, it) for it in (it.source.reference for it in view.documents)},
        refused=posted,
        acts=acts,
        closures=[(code, wording.capital(text)) for code, text in CLOSURES.items()],
        **context,
    )


@router.post("/sign-out")
async def sign_out(request: Request, key: str) -> Response:
    return await close_session(request, key, (await form.posted(request)).get("csrf", ""))


@_route("GET", "/nodules/{slug}/{sheet}")
async def printed(request: Request, session: Session, slug: str) -> Response:
    sheet = request.path_params["sheet"]
    view = await load(runtime_of(request), session)
    status = _status_of(session, view, slug)
    if status is None or sheet not in result.SHEETS:
        return _gone(session)
    return _page(
        session,
        result.SHEETS[sheet],
        current=status,
        others=[it for it in view.statuses if it.nodule.id != status.nodule.id],
        person=view.person,
        warnings=view.warnings(),
        today=view.now.date(),
        back=_address(session, status.nodule.id),
    )


@_route("GET", "/nodules/{slug}/reports/{report}")
async def report(request: Request, session: Session, slug: str) -> Response:
    view = await load(runtime_of(request), session)
    status = _status_of(session, view, slug)
    documents = {_slug(session, it.source.reference): it for it in view.documents}
    document = documents.get(request.path_params["report"])
    if status is None or document is None:
        return _gone(session)
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            linked = [it for it in document.parts if not it.base64][:MAX_ATTACHMENTS]
            fetched = {
                it.url: await session.ehr.attachment(it.url, it.content_type) for it in linked
            }
        text = await run_in_threadpool(full_text, document, fetched)
    except (EhrError, TimeoutError, UnreadableError):
        problem = "The EHR did not give its text in a form that can be shown."
        return _message(
            session, 502, "The report could not be opened", problem, "Read it in the EHR."
        )
    source, cited = document.source, result.quotes(status.nodule)
    return _page(
        session,
        "report.html",
        person=view.person,
        source=source,
        nodule=status.nodule,
        marked=highlighted(
            text, (it.quote or "" for it in cited if it.reference == source.reference)
        ),
        back=_address(session, status.nodule.id),
    )


def _gone(session: Session) -> Response:
    problem = "The chart or a correction has changed since this page was opened."
    return _message(session, 404, "This is no longer on record", problem, "Open the page again.")


def _message(session: Session, code: int, title: str, problem: str, remedy: str) -> Response:
    link = _address(session, None), "Back to the patient"
    return _page(
        session, "message.html", code, title=title, problem=problem, remedy=remedy, link=link
    )
