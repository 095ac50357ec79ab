"""The navigators' pages. Each look is recorded, in each patient's chain, before it is shown.

Proxies and histories keep addresses, so a patient's id and a filter are encrypted in them.
"""

import datetime as dt
from functools import partial
from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from cds_service.hooks.reasons import REASONS
from cds_service.ledger import NO_PATIENT, Book
from cds_service.pages.acts import MOST_COMMENT, CannotSaveError
from cds_service.pages.render import page
from cds_service.runtime import runtime_of
from cds_service.smart.failures import PageError, PageRoute
from cds_service.smart.staff import Staff, choose_site, open_patient, staff_form, staff_of
from cds_service.worklist import acts, listing, words
from cds_service.worklist.entry import Entry, entry_of
from cds_service.worklist.index import catch_up, for_each, refresh
from cds_service.worklist.listing import OWNERS, STEPS, TABS, Filter
from scoring import wording
from scoring.models import about
from scoring.vocabulary import CLOSURES

ACTION = "worklist"
CATCH_UP_SECONDS = 3
MOST_TYPED = 100
_HOME = "/staff/{site}/worklist"

router = APIRouter(route_class=PageRoute)


@router.get("/worklist")
async def start(request: Request) -> Response:
    return choose_site(request, "worklist")


@router.get(_HOME)
async def listed(request: Request) -> Response:
    staff, runtime = await staff_of(request, "navigator"), runtime_of(request)
    site, ledger, now, given = staff.site, runtime.ledger, runtime.clock(), request.query_params
    tab = given["tab"] if given.get("tab") in TABS else "open"
    number = given.get("page", "")[:9]
    typed = staff.unseal("filter", given.get("q", ""))
    only = msgspec.json.decode(typed or "{}", type=Filter)

    is_current = await catch_up(ledger, site, now, CATCH_UP_SECONDS)
    found = await ledger.read(
        lambda it: listing.find(
            it, site.id, staff.user, tab, only, int(number) if number.isdecimal() else 1
        )
    )
    look = partial(_look, staff=staff, now=now, detail=f"The worklist was read: {tab}")
    entries = await for_each(ledger, site, [NO_PATIENT, *found.patients], look)
    return _page(
        request,
        staff,
        "worklist.html",
        tab=tab,
        only=only,
        found=found,
        entries=list(filter(None, entries)),
        is_current=is_current,
        filter_lost=bool(given.get("q")) and not typed,
    )


@router.post(_HOME)
async def narrow(request: Request) -> Response:
    staff, form = await staff_form(request, "navigator")
    owner, step = form.get("owner", ""), form.get("step", "")
    only = Filter(
        form.get("text", "")[:MOST_TYPED], owner * (owner in OWNERS), step * (step in STEPS)
    )
    sealed = staff.seal("filter", msgspec.json.encode(only).decode())
    return RedirectResponse(_address(request, staff, q=sealed, page=None), 303)


@router.get(_HOME + "/{name}")
async def shown(request: Request, name: str) -> Response:
    staff = await staff_of(request, "navigator")
    entry = await _entry(request, staff, name)
    return _entry_page(request, staff, entry, saved="saved" in request.query_params)


@router.post(_HOME + "/{name}")
async def act(request: Request, name: str) -> Response:
    (staff, form), runtime = await staff_form(request, "navigator"), runtime_of(request)
    site, now, patient = staff.site, runtime.clock(), _patient(request, staff, name)
    if form.get("act") == "open":
        entry = await _entry(request, staff, name)
        nodule = entry.lines[0].row.nodule if entry.lines else None
        return await open_patient(request, staff, entry.patient, nodule)

    def job(book: Book) -> bool:
        entry = entry_of(book, site, now)
        if entry is None:
            raise _gone(request, staff)
        acts.perform(book, site, entry, staff.user, form)
        return book.writes_pending

    try:
        [pending] = await for_each(runtime.ledger, site, [patient], job)
    except CannotSaveError as error:
        status = 409 if isinstance(error, acts.ConflictError) else 422
        entry = await _entry(request, staff, name)
        return _entry_page(request, staff, entry, status, problem=str(error), refused=form)
    if pending:
        runtime.write_back.after_reply(site, patient, None)
    return RedirectResponse(_address(request, staff, patient, saved="1"), 303)


def _look(book: Book, staff: Staff, now: dt.datetime, detail: str) -> Entry | None:
    refresh(book, staff.site, now)
    entry = entry_of(book, staff.site, now)
    if entry or book.chain.patient == NO_PATIENT:
        book.record_access(staff.user, ACTION, "ok", now, detail=detail)
    return entry


async def _entry(request: Request, staff: Staff, name: str) -> Entry:
    runtime, detail = runtime_of(request), "The patient's entry on the worklist was read"
    look = partial(_look, staff=staff, now=runtime.clock(), detail=detail)
    [entry] = await for_each(runtime.ledger, staff.site, [_patient(request, staff, name)], look)
    if entry is None:
        raise _gone(request, staff)
    return entry


def _patient(request: Request, staff: Staff, name: str) -> str:
    if patient := staff.unseal("patient", name):
        return patient
    raise _gone(request, staff)


def _gone(request: Request, staff: Staff) -> PageError:
    problem = "The address is of an earlier sign-in, or the patient's records have been erased."
    link = _address(request, staff), "Back to the worklist"
    return PageError(404, "This entry cannot be opened", problem, "Find it in the list.", link)


def _address(request: Request, staff: Staff, patient: str | None = None, **changes: object) -> str:
    """Of the list or of an entry. It keeps the place in the list, for the way back."""
    place = {it: request.query_params.get(it) for it in ("tab", "q", "page")} | changes
    path = _HOME.format(site=staff.site.id)
    path += f"/{staff.seal('patient', patient)}" if patient else ""
    return f"{path}?{urlencode({name: it for name, it in place.items() if it})}".removesuffix("?")


def _entry_page(
    request: Request, staff: Staff, entry: Entry, status: int = 200, **context: object
) -> Response:
    today = entry.now.date()
    usual = {
        "entry": entry,
        "refused": {},
        "closures": CLOSURES,
        "most_comment": MOST_COMMENT,
        "snooze_days": (today + dt.timedelta(days=1), today + acts.MOST_SNOOZE),
    }
    return _page(request, staff, "worklist_entry.html", status, **usual | context)


def _page(
    request: Request, staff: Staff, template: str, status: int = 200, **context: object
) -> Response:
    address = partial(_address, request, staff)
    helpers = {"listing": listing, "words": words, "say": wording, "reasons": REASONS}
    return page(
        template, status, (), staff=staff, address=address, about=about, **helpers, **context
    )
