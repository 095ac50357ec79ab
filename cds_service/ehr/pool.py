"""One site's connections. Every request that the service makes passes through here.

It uses httpx's transports and not its client, so there are no cookies, no redirects, no proxy
taken from the environment and no log line with a URL. Each transport holds one connection, since
a shared pool spends more time on its queue than on its requests.
"""

import asyncio
import logging
import ssl
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import httpx

from cds_service.config import Server
from cds_service.ehr.errors import EhrError, FatalError, OutOfBoundsError, TemporaryError, error_for
from cds_service.monitoring import metrics

MAX_REPLY_BYTES = 10_000_000
TIMEOUT_SECONDS = 15.0
_OUTCOMES: dict[int | None, str] = {401: "denied", 403: "denied", 404: "absent", 410: "absent"}

# At DEBUG, httpcore logs each reply's headers, which can hold cookies and resource ids.
logging.getLogger("httpcore").setLevel(logging.INFO)


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


class Pool:
    """At most `server.connections` requests at once. A test can give its own `transport`."""

    def __init__(
        self, server: Server, transport: httpx.AsyncBaseTransport | None = None, site_id: str = ""
    ) -> None:
        self.site_id = site_id
        self._open_requests = 0
        self._closing: set[asyncio.Task[None]] = set()
        self._usual_seconds = 0.05  # a moving mean of how long a request holds its connection
        self._given, self._ca_file = transport, server.ca_file
        self._transports = [self._connect() for _ in range(server.connections)]
        # Last in, first out: the connection that was just used is still open.
        self._idle = asyncio.LifoQueue[httpx.AsyncBaseTransport]()
        for each in self._transports:
            self._idle.put_nowait(each)

    @property
    def wait_seconds(self) -> float:
        """About how long a new request would wait for a connection."""
        size = len(self._transports)
        return max(0, self._open_requests - size) / size * self._usual_seconds

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        """A 2xx reply, or else an EhrError. The caller has checked that `url` is the site's."""
        outcome = "late"  # if the caller stops waiting
        self._open_requests += 1
        try:
            reply = await self._send(method, url, headers, body, max_bytes)
            outcome = "ok"
            return reply
        except EhrError as error:
            outcome = _OUTCOMES.get(error.status, "failed")
            raise
        finally:
            self._open_requests -= 1
            metrics.of(metrics.ehr_requests, self.site_id, outcome).inc()

    async def _send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, max_bytes: int
    ) -> Reply:
        try:
            request = httpx.Request(method, url, headers=headers, content=body)
        except (httpx.InvalidURL, UnicodeError):
            raise FatalError("the URL or the token is malformed") from None
        request.headers.update({"User-Agent": "nodule-cds", "Accept-Encoding": "gzip"})
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                transport = await self._idle.get()
                began = time.monotonic()
                try:
                    return await _exchange(transport, request, max_bytes)
                except asyncio.CancelledError:
                    transport = self._replace(transport)
                    raise
                finally:
                    self._idle.put_nowait(transport)
                    self._usual_seconds += (time.monotonic() - began - self._usual_seconds) / 16
        except TimeoutError:
            raise TemporaryError("the server did not answer in time") from None
        except httpx.LocalProtocolError:
            raise FatalError("the URL or the token is malformed") from None
        except (httpx.RequestError, OSError) as error:
            cause = "TLS certificate" if "CERTIFICATE" in str(error) else type(error).__name__
            raise TemporaryError(f"the connection failed ({cause})") from None

    def _connect(self) -> httpx.AsyncBaseTransport:
        return self._given or _one_connection(self._ca_file)

    def _replace(self, old: httpx.AsyncBaseTransport) -> httpx.AsyncBaseTransport:
        """Cancelled at the wrong moment, httpcore takes its connection to be in use for ever."""
        new = self._transports[self._transports.index(old)] = self._connect()
        if new is not old:
            self._closing.add(task := asyncio.create_task(old.aclose()))
            task.add_done_callback(self._closing.discard)
        return new

    async def aclose(self) -> None:
        await asyncio.gather(*self._closing)
        for transport in self._transports:
            await transport.aclose()


async def _exchange(
    transport: httpx.AsyncBaseTransport, request: httpx.Request, max_bytes: int
) -> Reply:
    response = await transport.handle_async_request(request)
    try:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > max_bytes:
                raise OutOfBoundsError(f"the reply is larger than {max_bytes:,} bytes")
    finally:
        await response.aclose()
    if not response.is_success:
        raise error_for(response.status_code, response.headers.get("Retry-After"))
    return Reply(response.status_code, response.headers, bytes(body))


def _one_connection(ca_file: Path | None) -> httpx.AsyncBaseTransport:
    # Many servers close an idle connection after 5 s; a request sent just then would be lost.
    limits = httpx.Limits(max_connections=1, keepalive_expiry=4)
    return httpx.AsyncHTTPTransport(verify=_trust(ca_file), limits=limits)


@cache
def _trust(ca_file: Path | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context
