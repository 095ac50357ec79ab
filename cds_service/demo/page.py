"""The demo's page. It needs no script: each button is a form, and the EHR makes the calls."""

import json
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from markdown_it import MarkdownIt

from cds_service.demo.chart_view import chart_sections
from cds_service.demo.clinic import MENU, REASONS, Clinic, Visit
from cds_service.demo.patients import STORIES
from cds_service.demo.sign_in import SignIn
from cds_service.demo.sweep import sweep
from cds_service.errors import RefusalError
from cds_service.pages.form import posted
from cds_service.pages.render import page
from cds_service.runtime import runtime_of

_MARKDOWN = MarkdownIt("js-default")  # tables on, HTML off


def page_router(clinic: Clinic, sign_in: SignIn) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def visit_of(story: str) -> Visit:
        if story not in clinic.visits:
            raise RefusalError(404, "The demo has no such patient")
        return clinic.visits[story]

    @router.get("/")
    async def show(request: Request, patient: str = next(iter(STORIES))) -> Response:
        visit = visit_of(patient)
        if visit.exchange is None:
            await clinic.ask_again(visit)
        await runtime_of(request).write_back.drain()
        return page(
            "demo.html",
            stories=STORIES.values(),
            story=STORIES[patient],
            visit=visit,
            sections=chart_sections(clinic.store, visit.patient),
            drafts=clinic.drafts(visit),
            written=clinic.store.find("RiskAssessment", patient=visit.patient),
            url=runtime_of(request).settings.public_url,
            menu=MENU,
            reasons=REASONS,
            markdown=_MARKDOWN.render,
            as_json=partial(json.dumps, indent=2, ensure_ascii=False),
        )

    @router.post("/demo/patients/{story}")
    async def act(request: Request, story: str) -> Response:
        await _press(clinic, story, visit_of(story), await posted(request))
        return RedirectResponse(f"/?patient={story}", 303)

    @router.get("/demo/patients/{story}/app")
    async def launch(request: Request, story: str) -> Response:
        """The app may change the card, so the hook is called again on the way back."""
        visit = visit_of(story)
        card = visit.exchange and visit.exchange.card
        link = card["links"][0] if card and "card" in request.query_params else None
        visit.exchange = None
        return RedirectResponse(sign_in.launch(visit.patient, link), 302)

    @router.get("/demo/worklist")
    async def worklist(request: Request) -> Response:
        """The worklist may change any card, so the hook is called again on the way back."""
        runtime = runtime_of(request)
        await sweep(clinic, runtime)
        for visit in clinic.visits.values():
            visit.exchange = None
        return RedirectResponse(f"{runtime.settings.public_url}/worklist", 302)

    return router


async def _press(clinic: Clinic, story: str, visit: Visit, form: dict[str, str]) -> None:
    match form:
        case {"accept": suggestion}:
            await clinic.accept(visit, suggestion)
        case {"do": "override", "why": code}:
            await clinic.override(visit, code)
        case {"do": "select", "item": item, "reason": why} if item in MENU and why in REASONS:
            await clinic.select(visit, item, why)
        case {"do": "sign"}:
            await clinic.sign(visit)
        case {"do": "discard"}:
            await clinic.discard(visit)
        case {"do": "open"}:
            await clinic.open(visit, "The chart was opened again.")
        case {"do": "start-again"}:
            await clinic.start_again(story)
        case _:
            raise RefusalError(400, "The form names nothing that the demo can do")
