"""The form and the result without an EHR. Nothing is stored, and nothing goes in the address."""

import datetime as dt
from typing import Any, cast

from fastapi import APIRouter, Request, Response
from msgspec.structs import replace
from starlette.concurrency import run_in_threadpool

from cds_service.api.score import EXAMPLE
from cds_service.assessing import latest_day
from cds_service.pages import form, result
from cds_service.pages.render import page
from cds_service.pages.reports import highlighted
from cds_service.runtime import runtime_of
from mappings.report_file import read_report_text
from mappings.tables.columns import Column
from mappings.tables.errors import RowError
from mappings.tables.rows import read_row
from scoring.assess import assess
from scoring.assessment import NoduleAssessment
from scoring.care import Care
from scoring.facts import Facts, recorded
from scoring.follow_up import Status, follow_up
from scoring.guidelines import GUIDELINES
from scoring.policy import GuidelineId, Policy
from scoring.vocabulary import INPUTS, NODULE, PATIENT

_EXAMPLE = {name: form.text_of(recorded(cast(Any, it))) for name, it in EXAMPLE.items()}

router = APIRouter(include_in_schema=False)
home = APIRouter(include_in_schema=False)


@home.get("/")
@router.get("/calculator")
async def empty_calculator(request: Request) -> Response:
    return _calculator({}, runtime_of(request).clock())


@router.post("/calculator")
async def calculate(request: Request) -> Response:
    typed, now = await form.posted(request), runtime_of(request).clock()
    if "example" in typed:
        return _calculator(_EXAMPLE, now)
    if "read" in typed:
        return await run_in_threadpool(_from_report, typed, now)
    return _calculator(typed, now)


def _calculator(typed: form.Typed, now: dt.datetime, **context: object) -> Response:
    facts, errors = form.read(typed)
    status = None
    if facts.keys() & NODULE.keys() and not errors:
        try:
            status = _status(typed, now)
        except RowError as error:
            errors = form.error_of(error)
    sheet = result.SHEETS.get(typed.get("print", "")) if status else None
    return page(
        sheet or "calculator.html",
        422 if errors else 200,
        (),
        typed=typed,
        errors=errors,
        current=status,
        groups=form.groups_of(INPUTS, facts),
        guideline=_policy(typed).guideline,
        today=now.date(),
        **context,
    )


def _policy(typed: form.Typed) -> Policy:
    chosen = typed.get("guideline")
    return Policy(cast(GuidelineId, chosen)) if chosen in GUIDELINES else Policy()


def _status(typed: form.Typed, now: dt.datetime) -> Status:
    cells = [(Column(name), text) for name, text in typed.items() if name in INPUTS]
    cells.append((Column("scan_date"), typed.get("scan_date") or now.date().isoformat()))
    policy, as_of = _policy(typed), latest_day(now)
    assessment = assess(read_row(cells, 1, as_of), (), policy, as_of)
    (status,) = follow_up(assessment, Care(), (), now, policy)
    # Dates count from today, but a note or a print must not say that the scan was today.
    undated = replace(status, nodule=replace(status.nodule, scanned=None))
    return status if typed.get("scan_date") else undated


def _from_report(typed: form.Typed, now: dt.datetime) -> Response:
    """Fills the form with one of the report's nodules: the most suspicious, unless one is named."""
    text, as_of = typed.get("report", ""), latest_day(now)
    of_patient = {name: it for name, it in typed.items() if name in PATIENT and it}
    chart = read_report_text(text, form.read(of_patient)[0], as_of=as_of)
    nodules = assess(chart, (), _policy(typed), as_of).nodules
    if not nodules:
        causes = (it.quote for it in chart.unread_reports)
        return _calculator(typed, now, unread=next(causes, "No lung nodule was found in it"))
    nodule = next((it for it in nodules if it.id == typed["read"]), nodules[0])
    kept = {name: it for name, it in typed.items() if name not in INPUTS}
    filled = kept | _as_typed(chart.facts) | of_patient | _as_typed(_stated(nodule))
    filled["scan_date"] = nodule.scanned.isoformat() if nodule.scanned else ""
    marked = highlighted(text, (it.quote or "" for it in result.quotes(nodule)))
    return _calculator(filled, now, read=nodule, found=nodules, marked=marked)


def _stated(nodule: NoduleAssessment) -> Facts:
    """Without the sizes that only follow from others, which would not follow an edit."""
    return {
        name: it
        for name, it in nodule.facts.items()
        if name in INPUTS and not (it.note and name.endswith("_mm"))
    }


def _as_typed(facts: Facts) -> dict[str, str]:
    """What the report leaves in doubt stays unknown. What it implies, such as screening, holds."""
    return {
        name: form.text_of(it if it.value is None else recorded(it.value)) or form.UNKNOWN
        for name, it in facts.items()
        if it.sources or it.state == "recorded"
    }
