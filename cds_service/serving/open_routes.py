"""The routes that compute for anyone take turns, and leave most of the processor to the hooks."""

import asyncio
import time

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cds_service.runtime import runtime_of
from cds_service.serving.admission import shed

PREFIXES = ("/api/", "/calculator", "/fhir/metadata", "/openapi.json")
MAX_WAITING = 128
MAX_WAIT_SECONDS = 5
SHARE = 0.2  # of the time, while hooks are being called
_HOOKS_RECENT_SECONDS = 2
_BUSY = "Too many requests without a token are waiting"


class OpenRoutes:
    """No turn waits on a client: its body is read before, and its reply is sent after."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._next_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope["type"] == "http" else ""
        if path != "/" and not path.startswith(PREFIXES):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        unread: list[Message] = [{"type": "http.request", "body": await request.body()}]
        reply: list[Message] = []

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        async def keep(message: Message) -> None:
            reply.append(message)

        await self._wait_for_turn()
        try:
            # Even a pause of nothing lets every hook call take its next step first.
            await asyncio.sleep(max(0, self._next_at - time.monotonic()))
            await self._take_turn(request, again, keep)
        finally:
            self._turn.release()
        for message in reply:
            await send(message)
        return None

    async def _wait_for_turn(self) -> None:
        if self._waiting >= MAX_WAITING:
            raise shed("", "open", 429, _BUSY)
        self._waiting += 1
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await self._turn.acquire()
        except TimeoutError:
            raise shed("", "open", 429, _BUSY) from None
        finally:
            self._waiting -= 1

    async def _take_turn(self, request: Request, receive: Receive, send: Send) -> None:
        began = time.process_time()
        try:
            await self._app(request.scope, receive, send)
        finally:
            now = time.monotonic()
            if now - runtime_of(request).admission.last_call_at < _HOOKS_RECENT_SECONDS:
                self._next_at = now + (time.process_time() - began) * (1 / SHARE - 1)
