"""What anyone may ask of the service itself."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from cds_service.errors import RefusalError
from cds_service.runtime import runtime_of
from cds_service.serving.replies import json_response

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")

router = APIRouter(tags=["Service"])


@router.get("/healthz", summary="The process is up")
async def healthz() -> Response:
    return json_response({"status": "ok"})


@router.get(
    "/readyz", summary="The ledger can be written", responses={503: {"description": "It cannot"}}
)
async def readyz(request: Request) -> Response:
    if not await runtime_of(request).health.ready():
        raise RefusalError(503, "The ledger cannot be written")
    return json_response({"status": "ok"})


@router.get("/.well-known/jwks.json", summary="The public keys of our backend credentials")
async def jwks(request: Request) -> Response:
    return json_response(runtime_of(request).public_keys.current())


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
async def prometheus(request: Request) -> Response:
    port = request.app.state.metrics_port
    if port is None:  # What comes through a proxy is taken to come from outside.
        is_inside = not any(it in request.headers for it in _PROXY_HEADERS)
    else:
        is_inside = request.scope["server"][1] == port
    if not is_inside:
        raise RefusalError(404, "Not Found")
    return Response(await runtime_of(request).health.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
