"""The read-only FHIR API."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Request, Response

from cds_service.audit import cursor
from cds_service.audit.auditor import PAGE_SIZE, Auditor
from cds_service.audit.capabilities import (
    FHIR_JSON,
    capability_statement,
    read_operation,
    search_operation,
)
from cds_service.audit.parameters import PARAMETERS
from cds_service.audit.searches import Pairs, read_search
from cds_service.errors import RefusalError
from cds_service.ledger.schema import from_micros, to_micros
from cds_service.runtime import runtime_of
from cds_service.serving.replies import json_response

DEFAULT_COUNT = 50
_OUTCOMES = {400: "refused", 403: "forbidden", 406: "refused", 415: "refused"}
_FORM = "application/x-www-form-urlencoded"
_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_PAGING = ("_count", "_cursor")
_FORMATS = ("json", "application/json", FHIR_JSON, FHIR_JSON.replace("+", " "))

router = APIRouter(prefix="/fhir", tags=["Audit"], default_response_class=Response)


@router.get("/metadata", summary="What this FHIR API can do")
async def metadata(request: Request) -> Response:
    statement = capability_statement(_base(request), runtime_of(request).clock().date())
    return json_response(statement, media_type=FHIR_JSON)


def _add_routes(kind: str) -> None:
    @router.post(f"/{kind}/_search", include_in_schema=False)
    @router.get(f"/{kind}", operation_id=f"search-{kind}", openapi_extra=search_operation(kind))
    async def search(request: Request) -> Response:
        async with _audited(request, kind, "search") as auditor:
            return json_response(await _bundle(request, auditor, kind), media_type=FHIR_JSON)

    @router.get(f"/{kind}/{{id}}", operation_id=f"read-{kind}", openapi_extra=read_operation(kind))
    async def read(request: Request) -> Response:
        async with _audited(request, kind, "read") as auditor:
            if await _parameters(request):
                raise RefusalError(400, "A read takes no parameter but _format and _pretty")
            name = request.path_params["id"]
            # As a search's value, a comma would ask for either of two ids.
            pairs = [("_id", name if _ID.fullmatch(name) else "(not an id)")]
            page = await auditor.page(
                read_search(auditor.site, kind, pairs, auditor.clock()), "read"
            )
        if not page.items:
            raise RefusalError(404, f"This site has no {kind} of that id")
        return json_response(page.items[0].resource, media_type=FHIR_JSON)


for _kind in PARAMETERS:
    _add_routes(_kind)


@asynccontextmanager
async def _audited(request: Request, kind: str, action: str) -> AsyncIterator[Auditor]:
    """The caller, if they have the SMART permission of the action's first letter."""
    runtime = runtime_of(request)
    caller = partial(runtime.auditors.caller, request.headers.get("authorization"), kind)

    async def auditor(letters: str) -> Auditor:
        site, user = await caller(letters)
        return Auditor(runtime.ledger, site.id, user, runtime.clock)

    try:
        yield await auditor(action[0])
    except RefusalError as refusal:
        if outcome := _OUTCOMES.get(refusal.status):  # The token is good, so its user is known.
            await (await auditor("")).record(action, kind, outcome=outcome)
        raise


async def _bundle(request: Request, auditor: Auditor, kind: str) -> dict[str, object]:
    given, url = await _parameters(request), f"{_base(request)}/{kind}"
    pairs = [it for it in given if it[0] not in _PAGING]
    count, mark = _count(given), _single(given, "_cursor")
    place = None if mark is None else cursor.decode(mark)
    began = from_micros(place.began) if place else auditor.clock()
    search = read_search(auditor.site, kind, pairs, began)
    page = await auditor.page(search, "search", place.key_for(search) if place else None, count)

    def link(relation: str, at: cursor.Cursor | None) -> dict[str, str]:
        query = [*pairs, ("_count", str(count)), *([("_cursor", at.encode())] if at else [])]
        return {"relation": relation, "url": f"{url}?{urlencode(query)}"}

    links = [link("self", place)]
    if page.next:
        following = cursor.Cursor(cursor.name_of(search), to_micros(began), page.next)
        links.append(link("next", following))
    entries = [
        {"fullUrl": f"{url}/{it['id']}", "resource": it, "search": {"mode": "match"}}
        for _, it in page.items
    ]
    bundle: dict[str, object] = {"resourceType": "Bundle", "type": "searchset", "link": links}
    if not place and not page.next:  # Counting more than a page would cost as much as reading it.
        bundle["total"] = len(entries)
    return bundle | ({"entry": entries} if entries else {})


async def _parameters(request: Request) -> Pairs:
    """Those of the URL and of a POST's form, without the two that only shape the reply."""
    given = request.query_params.multi_items()
    if request.method == "POST" and (form := await request.body()):
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _FORM:
            raise RefusalError(415, f"The body must be {_FORM}")
        given += parse_qsl(form.decode(errors="replace"), keep_blank_values=True)
    if _single(given, "_format") not in (None, *_FORMATS):
        raise RefusalError(406, "_format: only JSON is served")
    return [it for it in given if it[0] not in ("_format", "_pretty")]


def _count(given: Pairs) -> int:
    """FHIR lets a server give fewer than were asked for."""
    count = _single(given, "_count")
    if count is not None and not re.fullmatch(r"[1-9][0-9]{0,8}", count):
        raise RefusalError(400, "_count: must be a whole number above zero")
    return min(int(count or DEFAULT_COUNT), PAGE_SIZE)


def _single(given: Pairs, name: str) -> str | None:
    values = [value for key, value in given if key == name]
    if len(values) > 1:
        raise RefusalError(400, f"{name}: can be given only once")
    return values[0] if values else None


def _base(request: Request) -> str:
    return f"{runtime_of(request).settings.public_url}/fhir"
