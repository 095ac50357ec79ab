"""Runs an app under uvicorn."""

import asyncio
import ctypes
import gc
import logging
import platform
import socket
from http import HTTPStatus
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cds_service.errors import RefusalError
from cds_service.monitoring import logs
from cds_service.serving.admission import shed
from cds_service.serving.replies import refusal_response

LOOPBACK = "127.0.0.1"
MAX_HEAD_BYTES = 64 * 1024
ARRIVAL_SECONDS = 10
DRAIN_SECONDS = 10
# Longer than the 60 s of nginx and of most load balancers, so that they are the ones to close.
KEEP_ALIVE_SECONDS = 75
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_KEPT_BYTES = 32 * 1024 * 1024

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """Raises OSError. Port 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=2048)


class _Protocol(HttpToolsProtocol):
    """uvicorn's own limits neither the size of a request's head nor the time that it takes."""

    _timer: asyncio.TimerHandle | None = None
    _in_head, _is_whole, _head_bytes = True, False, 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(ARRIVAL_SECONDS, self._too_slow)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, received: bytes) -> None:
        data = cast(bytes, memoryview(received))  # so that slicing copies nothing
        self._is_whole = False
        if self._in_head:
            room = MAX_HEAD_BYTES - self._head_bytes
            self._head_bytes += len(data)
            super().data_received(data[:room])
            data = data[room:]
            if data and self._in_head and self._head_bytes > MAX_HEAD_BYTES:
                why = f"The URL and headers are larger than {MAX_HEAD_BYTES:,} bytes"
                self._refuse(shed("", "head", 431, why))
        if data and not self.transport.is_closing():
            super().data_received(data)
        if not (self._is_whole or self._timer):
            self._timer = self.loop.call_later(ARRIVAL_SECONDS, self._too_slow)

    def on_message_begin(self) -> None:
        self._stop_timer()  # The time runs from a request's first byte.
        self._is_whole = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_head, self._head_bytes = False, 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._stop_timer()
        # After a reply that did not wait for the body, uvicorn no longer times the connection.
        self._in_head, self._is_whole = True, not self.cycle.response_complete
        super().on_message_complete()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _too_slow(self) -> None:
        is_unanswered = self._head_bytes if self._in_head else not self.cycle.response_started
        if is_unanswered:
            why = f"The request did not arrive within {ARRIVAL_SECONDS} s"
            self._refuse(shed("", "slow", 408, why))
        self.transport.close()

    def _refuse(self, refusal: RefusalError) -> None:
        log.warning("%s", refusal)
        response = refusal_response(refusal)
        status = f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}".encode()
        headers = map(b": ".join, [*response.raw_headers, (b"connection", b"close")])
        self.transport.write(b"\r\n".join([status, *headers, b"", response.body]))
        self.transport.close()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, json_log: logs.JsonLog) -> None:
        super().__init__(config)
        self._json_log = json_log

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn then ends the process by its signal, so nothing would flush the log later."""
        log.info("Stopping: calls under way are finished, and then write-back")
        await super().shutdown(sockets)
        log.info("Stopped")
        self._json_log.close()


def _keep_freed_memory() -> None:
    """glibc hands large buffers back to the kernel, and each call would fault its own in anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES // 4)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def server_for(app: ASGIApp, json_log: logs.JsonLog | None = None) -> uvicorn.Server:
    _keep_freed_memory()
    gc.freeze()  # What is loaded stays, so the collector need not look at it again.
    gc.set_threshold(10_000)  # more than a call makes, nearly all of which it also frees
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        access_log=False,  # a query can name a patient
        log_config=None,
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        lifespan="on",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    return _Server(config, json_log or logs.start())
