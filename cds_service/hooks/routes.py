"""The CDS Hooks endpoints. Bodies are decoded by msgspec, which skips what we never read."""

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.background import BackgroundTask
from starlette.types import Receive, Scope, Send

from cds_service.config import Site
from cds_service.errors import RefusalError
from cds_service.hooks.call import answer
from cds_service.hooks.discovery import DESCRIPTIONS, PREFIX, discovery
from cds_service.hooks.feedback import record_feedback
from cds_service.hooks.messages import FeedbackRequest, HookResponse, decode, decode_call
from cds_service.hooks.schemas import DISCOVERY, FEEDBACK, call_schema
from cds_service.runtime import Runtime, runtime_of
from cds_service.serving.admission import Ticket
from cds_service.serving.replies import json_response

router = APIRouter(tags=["CDS Hooks"])


async def _caller(runtime: Runtime, request: Request, ticket: Ticket) -> Site:
    endpoint = runtime.settings.public_url + request.scope["path"]
    return await runtime.clients.site_for(
        request.headers.get("authorization"), endpoint, ticket.admit
    )


@router.get("/cds-services", summary="Discovery", openapi_extra=DISCOVERY)
async def services(request: Request) -> Response:
    runtime = runtime_of(request)
    with Ticket(runtime.admission, can_wait=True) as ticket:
        return json_response(discovery(await _caller(runtime, request, ticket)))


async def call_hook(request: Request) -> Response:
    runtime = runtime_of(request)
    with Ticket(runtime.admission) as ticket:
        site = await _caller(runtime, request, ticket)
        call = decode_call(await ticket.body(request.receive))
        hook = request.scope["path"].rpartition(PREFIX)[2]
        if call.hook != hook:
            raise RefusalError(400, f"hook: this service answers {hook}")
        result = await answer(runtime, site, call, ticket.started + site.deadline_ms / 1000)
    response = json_response(HookResponse(cards=result.cards))
    if result.writes_pending:

        async def write_back() -> None:
            runtime.write_back.after_reply(site, call.context.patient_id, result.ehr)

        response.background = BackgroundTask(write_back)
    return response


async def take_feedback(request: Request) -> Response:
    runtime = runtime_of(request)
    with Ticket(runtime.admission, can_wait=True) as ticket:
        site = await _caller(runtime, request, ticket)
        feedback = decode(await ticket.body(request.receive), FeedbackRequest)
        await record_feedback(runtime, site, feedback)
    return json_response({})


for _hook, _description in DESCRIPTIONS.items():
    _path = f"/cds-services/{PREFIX}{_hook}"
    router.post(_path, summary=_description, operation_id=_hook, openapi_extra=call_schema(_hook))(
        call_hook
    )
    router.post(
        f"{_path}/feedback",
        summary="What users did with this service's cards",
        operation_id=f"{_hook}-feedback",
        openapi_extra=FEEDBACK,
    )(take_feedback)


CALLS = {
    it.path: it for it in router.routes if isinstance(it, APIRoute) and it.endpoint is call_hook
}


async def serve_call(scope: Scope, receive: Receive, send: Send) -> None:
    """The ASGI app for a POST to one of `CALLS`."""
    scope["route"] = CALLS[scope["path"]]  # for the log and the metrics
    response = await call_hook(Request(scope, receive))
    await response(scope, receive, send)
