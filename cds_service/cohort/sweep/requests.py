"""The requests of an export. Unlike the hook's, they follow redirects and stream their replies."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import httpx

from cds_service.cohort.sweep.server import Connection
from cds_service.ehr.errors import FatalError, OutOfBoundsError, TemporaryError
from cds_service.urls import place_of

MAX_REDIRECTS = 5
TIMEOUT = httpx.Timeout(300, connect=30, pool=None)


class UnsentError(TemporaryError):
    """The request never reached the server."""


class Requests:
    """Only the server's own host and `bulk.origins` are contacted."""

    def __init__(self, connection: Connection) -> None:
        site = connection.site
        trust = httpx.create_ssl_context()
        if site.server.ca_file:
            trust.load_verify_locations(site.server.ca_file)
        # A transport keeps no cookies, takes no proxy from the environment and logs no URL.
        self._transport = httpx.AsyncHTTPTransport(verify=trust)
        self._tokens = connection.tokens
        self._origins = set(map(_origin, (connection.base, *site.bulk.origins)))

    async def aclose(self) -> None:
        await self._transport.aclose()

    @asynccontextmanager
    async def open(
        self, method: str, url: str, headers: dict[str, str], *, with_token: bool = True
    ) -> AsyncIterator[httpx.Response]:
        """The reply, of any status, with its body unread. Raises EhrError."""
        try:
            response = await self._follow(method, url, headers, with_token)
            try:
                yield response
            finally:
                await response.aclose()
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            cause = "TLS certificate" if "CERTIFICATE" in str(error) else type(error).__name__
            raise UnsentError(f"the connection failed ({cause})") from None
        except httpx.RequestError as error:
            raise TemporaryError(f"the connection failed ({type(error).__name__})") from None
        except (httpx.InvalidURL, UnicodeError):
            raise FatalError("a URL or the token is malformed") from None

    async def _follow(
        self, method: str, url: str, headers: dict[str, str], with_token: bool
    ) -> httpx.Response:
        renewed = False
        for _ in range(MAX_REDIRECTS + 2):
            self._check(url)
            token = await self._tokens.token() if with_token else None
            bearer = {"Authorization": f"Bearer {token}"} if token else {}
            sent = {"User-Agent": "nodule-cds"} | headers | bearer
            request = httpx.Request(
                method, url, headers=sent, extensions={"timeout": TIMEOUT.as_dict()}
            )
            response = await self._transport.handle_async_request(request)
            response.request = request
            if response.has_redirect_location:
                target = resolved(url, response.headers["Location"])
                with_token &= _origin(target) == _origin(url)
                url = target
            elif response.status_code == 401 and token and not renewed:
                self._tokens.forget(token)
                renewed = True
            else:
                return response
            await response.aclose()
        raise FatalError("the server redirects in a loop")

    def _check(self, url: str) -> None:
        origin = _origin(url)
        if origin is None:
            raise OutOfBoundsError("the server gave a malformed link")
        if origin not in self._origins:
            raise OutOfBoundsError(
                f"the server points to {origin}; if that host is its own, add it to `bulk.origins`"
            )


def resolved(origin: str, link: str) -> str:
    try:
        return urljoin(origin, link).replace(" ", "%20")
    except ValueError:
        raise OutOfBoundsError("the server gave a malformed link") from None


def _origin(url: str) -> str | None:
    place = place_of(url)
    return f"{place.scheme}://{place.host}:{place.port}" if place else None
