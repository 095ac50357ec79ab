"""Around every request: an id, a limit on its body, a failure that leaks nothing, and a record."""

import logging
import os
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cds_service.config.limits import MAX_BODY_BYTES
from cds_service.errors import RefusalError
from cds_service.monitoring import logs, metrics
from cds_service.serving.admission import shed
from cds_service.serving.replies import refusal_response

# What anyone may send without a token.
MAX_OPEN_BODY_BYTES = 64 * 1024
HOOKS = "/cds-services/"
CLIENT_LEFT = 499  # as nginx logs it
# A caller's id is kept only if it is a UUID, since other text could name a patient.
_UUID = re.compile(rb"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_POLLED = ("/healthz", "/readyz", "/metrics")
# Outside the hooks, a refusal of these kinds can quote what a user typed.
_QUOTING = (400, 404, 409, 422)

log = logging.getLogger(__name__)


class Guard:
    """A fault of ours is answered with a 500, and never with empty cards."""

    def __init__(self, app: ASGIApp, request_log: logs.RequestLog | None = None) -> None:
        self._app, self._request_log = app, request_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        exchange = _Exchange(scope, receive, send)
        token = logs.trace.set(exchange.trace)
        try:
            if refusal := await self._answer(exchange):
                exchange.refusal = refusal
                if exchange.status == CLIENT_LEFT:  # that is, no reply has begun
                    await refusal_response(refusal)(scope, receive, exchange.send)
        finally:
            self._record(exchange)
            logs.trace.reset(token)

    async def _answer(self, exchange: "_Exchange") -> RefusalError | None:
        try:
            exchange.check_size(exchange.declared)
            await self._app(exchange.scope, exchange.receive, exchange.send)
        except ClientDisconnect:
            pass
        except RefusalError as refusal:
            return refusal.with_traceback(None)  # Its frames hold the request's body.
        except Exception as error:
            log.error("%s", logs.where(error))
            return RefusalError(500, "The service failed. Its log says where.")
        return None

    def _record(self, exchange: "_Exchange") -> None:
        """The route is its template: a path or a query can name a patient."""
        scope, status = exchange.scope, exchange.status
        route = getattr(scope.get("route"), "path", "")
        seconds = time.monotonic() - exchange.started
        counter, histogram = metrics.of_request(exchange.trace.site, route, status)
        counter.inc()
        histogram.observe(seconds)
        if not self._request_log or (status == 200 and route in _POLLED):
            return
        fields = {
            "event": "request",
            "method": scope["method"],
            "route": route,
            "status": status,
            "ms": int(seconds * 10_000) / 10,
        }
        if exchange.refusal and (status not in _QUOTING or route.startswith(HOOKS)):
            fields["reason"] = str(exchange.refusal)
        level = "error" if status >= 500 else "warning" if status >= 400 else "info"
        self._request_log(level, fields)


class _Exchange:
    """One request and its reply."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.started = time.monotonic()
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        self.trace = logs.Trace(
            given.decode() if given and _UUID.fullmatch(given) else os.urandom(16).hex()
        )
        self.declared = int(headers.get(b"content-length", 0))
        self.status = CLIENT_LEFT
        self.refusal: RefusalError | None = None
        self._limit = MAX_BODY_BYTES if scope["path"].startswith(HOOKS) else MAX_OPEN_BODY_BYTES
        self._received = 0

    def check_size(self, size: int) -> None:
        if size > self._limit:
            why = f"The body is larger than {self._limit:,} bytes"
            raise shed(self.trace.site, "body", 413, why)

    async def receive(self) -> Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self.check_size(self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            named = (b"x-request-id", self.trace.request_id.encode())
            message["headers"] = [*message.get("headers", ()), named]
        await self._send(message)
