"""The auditors' page. Each look goes through `Auditor`, and so is recorded before it is shown."""

from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import groupby
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from cds_service.audit import charts, cursor, questions
from cds_service.audit.auditor import Auditor
from cds_service.audit.questions import LISTINGS, Typed
from cds_service.audit.rates import Rate, monthly_rates
from cds_service.audit.rows import COLUMNS, row_of
from cds_service.audit.searches import Search, read_search
from cds_service.audit.story import story_of_assessment
from cds_service.errors import RefusalError
from cds_service.pages.render import page
from cds_service.runtime import runtime_of
from cds_service.smart.failures import PageError, PageRoute
from cds_service.smart.staff import Staff, choose_site, staff_form, staff_of
from mappings.tables.results import csv_line
from scoring.models import ALL_MODELS

ROWS = 200
MOST_TYPED = 300
_ABOVE_ANY_MODEL = "z" * 9
_HOME = "/staff/{site}/audit"

router = APIRouter(route_class=PageRoute)


@router.get("/audit")
async def start(request: Request) -> Response:
    return choose_site(request, "audit/assessments")


@router.get(_HOME + "/story/{assessment}")
async def story(request: Request, assessment: str) -> Response:
    staff, auditor = await _auditor(request)
    told = await story_of_assessment(auditor, assessment)
    if told is None:
        link = f"/staff/{staff.site.id}/audit/assessments", "Back to the assessments"
        problem = "This site has none of that id. It may have been erased."
        raise PageError(404, "There is no such assessment", problem, "Search again.", link)
    return _page(
        "audit_story.html", staff, 200, name="assessments", assessment=assessment, story=told
    )


@router.post(_HOME + "/{name}")
async def narrow(request: Request, name: str) -> Response:
    staff, form = await staff_form(request, "auditor")
    typed = {it: form[it][:MOST_TYPED] for it in _listing(name).fields if form.get(it)}
    sealed = staff.seal("search", msgspec.json.encode(typed).decode())
    return RedirectResponse(f"{request.url.path}?q={sealed}", 303)


@router.get(_HOME + "/{name}")
async def listed(request: Request, name: str) -> Response:
    (staff, auditor), listing = await _auditor(request), _listing(name)
    given, typed = request.query_params, dict[str, str]()
    try:
        if sealed := given.get("q"):
            typed = msgspec.json.decode(_unsealed(staff, "search", sealed), type=dict[str, str])
        pairs = questions.pairs_of(listing, typed)
        search = read_search(auditor.site, listing.resource, pairs, auditor.clock())
        if "export" in given:
            return await _export(auditor, name, search)
        if name == "rates":
            rates = await monthly_rates(auditor, search.scope)
            found: dict[str, object] = {
                "monthly": charts.monthly(rates) if rates else [],
                "reasons": charts.reasons(rates),
            }
        else:
            found = await _rows(staff, auditor, search, given.get("after"))
    except RefusalError as refusal:
        if refusal.status != 400:
            raise
        await auditor.record("search", listing.resource, outcome="refused")
        found = {"problem": questions.in_plain_words(refusal)}
    status = 400 if "problem" in found else 200
    return _page("audit_list.html", staff, status, name=name, typed=typed, given=given, **found)


async def _rows(
    staff: Staff, auditor: Auditor, search: Search, after: str | None
) -> dict[str, object]:
    """The cursor is sealed, since a patient's id could be guessed from its hash of the filter."""
    key = cursor.decode(_unsealed(staff, "cursor", after)).key_for(search) if after else None
    found = await auditor.page(search, "search", key, ROWS)
    rows: list[Any] = [
        dict(zip(COLUMNS[search.kind], row_of(it), strict=True)) for it in found.items
    ]
    older = found.next
    if search.kind == "RiskAssessment":  # An assessment's models share a line.
        rows = [list(it)[::-1] for _, it in groupby(rows, lambda row: row["id"].partition("-")[0])]
        if older and rows[1:]:  # The last may lack some, so the next page begins with all of it.
            rows, older = rows[:-1], (*older[:-1], _ABOVE_ANY_MODEL)
    mark = older and cursor.Cursor(cursor.name_of(search), 0, older).encode()
    return {"rows": rows, "older": mark and staff.seal("cursor", mark)}


async def _export(auditor: Auditor, name: str, search: Search) -> Response:
    """The first page is read at once, so that a failure is a page and not a broken file."""
    if name == "rates":
        rates = await monthly_rates(auditor, search.scope)
        lines: Iterable[str] | AsyncIterator[str] = [_lines([Rate._fields, *rates], first=True)]
    else:
        pages = auditor.export(search)
        start = _lines([COLUMNS[search.kind], *map(row_of, await anext(pages))], first=True)

        async def streamed() -> AsyncIterator[str]:
            yield start
            async for matches in pages:
                yield _lines(map(row_of, matches))

        lines = streamed()
    file = f"{auditor.site}-{name}-{auditor.clock():%Y-%m-%d}.csv"
    headers = {
        "content-disposition": f'attachment; filename="{file}"',
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
    }
    return StreamingResponse(lines, headers=headers, media_type="text/csv")


def _lines(rows: Iterable[Sequence[object]], first: bool = False) -> str:
    """Without a byte order mark, Excel would not read it as UTF-8."""
    cells = (["" if it is None else str(it) for it in row] for row in rows)
    return "\ufeff" * first + "".join(f"{csv_line(row)}\r\n" for row in cells)


async def _auditor(request: Request) -> tuple[Staff, Auditor]:
    staff, runtime = await staff_of(request, "auditor"), runtime_of(request)
    return staff, Auditor(runtime.ledger, staff.site.id, staff.user, runtime.clock)


def _listing(name: str) -> questions.Listing:
    if name not in LISTINGS:
        link = "/audit", "Open the audit"
        raise PageError(404, "There is no such page", "The address is wrong.", "Go back.", link)
    return LISTINGS[name]


def _unsealed(staff: Staff, purpose: str, sealed: str) -> str:
    if text := staff.unseal(purpose, sealed):
        return text
    raise RefusalError(400, "That filter was of an earlier sign-in. Enter it again.")


def _page(template: str, staff: Staff, status: int, **context: object) -> Response:
    menus: dict[str, Typed] = {
        "model": {name: it.about.name for name, it in ALL_MODELS.items()},
        "band": {it: it.capitalize() for it in ("low", "moderate", "high")},
        "event": {it: it for it in questions.EVENTS},
        "outcome": {"0": "Succeeded", "4": "Refused or incomplete"},
    }
    home = _HOME.format(site=staff.site.id)
    return page(
        template, status, (), staff=staff, home=home, listings=LISTINGS, menus=menus, **context
    )
