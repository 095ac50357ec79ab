"""What anyone may ask of the service itself."""

from fastapi import APIRouter, Request, Response

from cds_service.errors import RefusalError
from cds_service.runtime import runtime_of
from cds_service.web import json_response

router = APIRouter(tags=["Service"])


@router.get("/healthz", summary="The process is up")
async def healthz() -> Response:
    return json_response({"status": "ok"})


@router.get(
    "/readyz", summary="The ledger can be written", responses={503: {"description": "It cannot"}}
)
async def readyz(request: Request) -> Response:
    if not await runtime_of(request).ledger.ready():
        raise RefusalError(503, "The ledger cannot be written")
    return json_response({"status": "ok"})


@router.get("/.well-known/jwks.json", summary="The public keys of our backend credentials")
async def jwks(request: Request) -> Response:
    return json_response(runtime_of(request).public_keys)
