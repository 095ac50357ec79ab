"""One FHIR server, with one token. Every method raises EhrError when it fails."""

import re
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple, Protocol
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Raw

from cds_service.ehr.errors import FatalError, OutOfBoundsError
from cds_service.ehr.pool import MAX_REPLY_BYTES, Pool, Reply
from cds_service.urls import place_of
from mappings.fhir.bundle import Page, read_page
from mappings.fhir.resources import DECODING_ERRORS, is_fetchable

FHIR_JSON = "application/fhir+json"
MAX_PAGES = 30
MAX_SEARCH_BYTES = 20_000_000


class TokenProvider(Protocol):
    async def token(self) -> str:
        """A token that is believed to be valid. Raises EhrError."""

    def forget(self, token: str) -> None:
        """The server refused this token."""


class Written(NamedTuple):
    """`reference` is `Type/id`, if the server told it. `created` is false if it had a match."""

    reference: str | None
    version: str | None
    created: bool


class Ehr:
    """Made by `Pools.ehr`. The token goes to no URL outside `base`."""

    def __init__(
        self,
        pool: Pool,
        base: str,
        token: str | TokenProvider | None,
        rewrites: Mapping[str, str],
    ) -> None:
        self.base = base
        self._pool = pool
        self._token = token
        self._rewrites = rewrites

    @property
    def wait_seconds(self) -> float:
        return self._pool.wait_seconds

    async def read(self, reference: str) -> bytes:
        """The JSON of the resource `Type/id`."""
        reply = await self._send("GET", self._url_of(reference))
        if _json_object(reply.body).get("resourceType") != reference.partition("/")[0]:
            raise FatalError("the server did not answer with the resource")
        return reply.body

    async def capabilities(self) -> dict[str, Any]:
        """The CapabilityStatement; empty if the server answers with anything else."""
        statement = _json_object((await self._send("GET", f"{self.base}/metadata")).body)
        return statement if statement.get("resourceType") == "CapabilityStatement" else {}

    async def search(self, query: str) -> Page:
        """Every page of a search such as `Condition?patient=1`, as one."""
        pages = [page async for page in self.pages(query)]
        heads = [it for page in pages for it in page.heads]
        return Page("read", heads, caveat=any(page.caveat for page in pages))

    async def pages(self, query: str, *, resume: str | None = None) -> AsyncIterator[Page]:
        """Each page as it comes. `resume` is the `next` link of a page that the caller has."""
        url = f"{self.base}/{query}"
        link = resume or url
        seen: set[str] = set()
        room = MAX_SEARCH_BYTES
        while True:
            url = self._follow(link, url)
            if url in seen:
                raise FatalError("the server's pages run in a loop")
            if len(seen) == MAX_PAGES:
                raise OutOfBoundsError(f"the search has more than {MAX_PAGES} pages")
            seen.add(url)
            reply = await self._send("GET", url, max_bytes=min(room, MAX_REPLY_BYTES))
            room -= len(reply.body)
            page = _page_of(reply.body, query)
            yield page
            if page.state == "failed":
                raise FatalError(page.reason or "the search failed")
            if not page.next:
                return
            link = page.next

    async def attachment(self, url: str, content_type: str) -> tuple[bytes, str]:
        """The body and the Content-Type of an attachment: a file, or a Binary resource."""
        wanted = content_type.partition(";")[0].strip()
        accept = f"{FHIR_JSON}, {wanted}" if re.fullmatch(r"[\w./+-]+", wanted) else FHIR_JSON
        reply = await self._send("GET", self._follow(url, f"{self.base}/"), {"Accept": accept})
        return reply.body, reply.headers.get("Content-Type", "")

    async def create(
        self, resource: Mapping[str, Any], *, if_none_exist: str | None = None
    ) -> Written:
        """`if_none_exist` is an encoded query, such as `identifier=system|value`."""
        kind = resource["resourceType"]
        headers = {"If-None-Exist": if_none_exist} if if_none_exist else {}
        return _written(kind, await self._send("POST", f"{self.base}/{kind}", headers, resource))

    async def update(self, resource: Mapping[str, Any], *, if_match: str | None = None) -> Written:
        """With `if_match`, a version id, a resource that has changed since gives a 412."""
        kind = resource["resourceType"]
        reference = f"{kind}/{resource['id']}"
        headers = {"If-Match": f'W/"{if_match}"'} if if_match else {}
        reply = await self._send("PUT", self._url_of(reference), headers, resource)
        return _written(kind, reply)._replace(reference=reference)

    def _url_of(self, reference: str) -> str:
        if not is_fetchable(reference):
            raise OutOfBoundsError("the resource's id is not a FHIR id")
        return f"{self.base}/{reference}"

    def _follow(self, link: str, origin: str) -> str:
        """The URL of a link that was found at `origin`, after the site's rewrites."""
        try:
            url = urljoin(origin, link).replace(" ", "%20")
        except ValueError:
            raise OutOfBoundsError("a link is malformed") from None
        if place := place_of(url):
            for written, meant in self._rewrites.items():
                if (prefix := place_of(written)) and prefix.holds(place):
                    parts = urlsplit(url)
                    rest = parts.path.removeprefix(prefix.path)
                    return meant.rstrip("/") + rest + (f"?{parts.query}" if parts.query else "")
        return url

    async def _send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        resource: Mapping[str, Any] | None = None,
        *,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        base, place = place_of(self.base), place_of(url)
        if not (base and place and base.holds(place)):
            raise OutOfBoundsError("a link leads outside the server's base URL")
        # Without no-cache, HAPI repeats a search's result for a minute.
        sent = {"Accept": FHIR_JSON, "Cache-Control": "no-cache", **(headers or {})}
        body = None
        if resource is not None:
            body, sent["Content-Type"] = msgspec.json.encode(resource), FHIR_JSON

        async def send_with(token: str | None) -> Reply:
            bearer = {"Authorization": f"Bearer {token}"} if token else {}
            return await self._pool.send(method, url, sent | bearer, body, max_bytes=max_bytes)

        if self._token is None or isinstance(self._token, str):
            return await send_with(self._token)
        token = await self._token.token()
        try:
            return await send_with(token)
        except FatalError as error:
            if error.status != 401:
                raise
        self._token.forget(token)
        return await send_with(await self._token.token())


def _page_of(body: bytes, query: str) -> Page:
    """Null and a lone resource are fine in prefetch, but neither is an answer to a search."""
    page = read_page(body)
    if body.strip() == b"null" or [it.whole for it in page.heads[:1]] == [Raw(body)]:
        kind, is_read, _ = query.partition("?")[0].partition("/")
        if not is_read or _json_object(body).get("resourceType") != kind:
            raise FatalError("the server did not answer with what was asked for")
    return page


def _written(kind: str, reply: Reply) -> Written:
    """Servers give the new id in Location, in the body, or in both."""
    body = _json_object(reply.body)
    body = body if body.get("resourceType") == kind else {}
    location = reply.headers.get("Location") or reply.headers.get("Content-Location", "")
    found = re.search(rf"(?:^|/){kind}/([^/?]+)(?:/_history/([^/?]+))?/?$", location)
    name, version = found.groups() if found else (body.get("id"), None)
    meta = body.get("meta")
    version = version or (meta.get("versionId") if isinstance(meta, dict) else None)
    version = version or reply.headers.get("ETag", "").removeprefix("W/").strip('"')
    reference = f"{kind}/{name}" if name and is_fetchable(f"{kind}/{name}") else None
    return Written(reference, str(version) if version else None, reply.status == 201)


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except DECODING_ERRORS:
        return {}
