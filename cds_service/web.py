"""What every route shares: JSON replies, a limit on bodies, and failures that leak nothing."""

import logging
import traceback

import msgspec
from fastapi import Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cds_service.errors import RefusalError

MAX_BODY_BYTES = 32 * 1024 * 1024
# What anyone may send without a token.
MAX_OPEN_BODY_BYTES = 64 * 1024
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}

log = logging.getLogger(__name__)


def json_response(
    content: object, status: int = 200, media_type: str = "application/json"
) -> Response:
    return Response(msgspec.json.encode(content), status, _HEADERS, media_type)


def refusal_response(refusal: RefusalError) -> Response:
    response = json_response(refusal.outcome(), refusal.status, "application/fhir+json")
    if refusal.status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


class Guard:
    """Refuses a body past the limit, and answers a fault of ours with a 500 and no empty cards."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = MAX_BODY_BYTES if "/cds-services/" in scope["path"] else MAX_OPEN_BODY_BYTES
        too_large = f"The body is larger than {limit:,} bytes"
        received, started = 0, False

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise RefusalError(413, too_large)
            return message

        async def watched(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            if any(
                name == b"content-length" and int(value) > limit for name, value in scope["headers"]
            ):
                raise RefusalError(413, too_large)
            return await self._app(scope, limited, watched)
        except ClientDisconnect:
            return None
        except RefusalError as error:
            refusal = error
        except Exception as error:
            # An exception's message can quote a chart or a token, so only its place is logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s at\n%s", type(error).__name__, frames)
            refusal = RefusalError(500, "The service failed. Its log says where.")
        return None if started else await refusal_response(refusal)(scope, receive, send)
