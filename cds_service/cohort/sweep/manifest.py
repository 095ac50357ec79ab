"""Waits for a bulk export to end, and reads its list of files."""

from functools import partial

import httpx
import msgspec
from msgspec import Struct
from tqdm import tqdm

from cds_service.cohort.sweep.outcome import issues_in
from cds_service.cohort.sweep.requests import Requests, resolved
from cds_service.cohort.sweep.server import pause, retried
from cds_service.cohort.sweep.work import SweepError
from cds_service.ehr.errors import FatalError, TemporaryError, error_for
from mappings.fhir.resources import DECODING_ERRORS

MAX_POLL_SECONDS = 300
MAX_MANIFEST_PAGES = 10_000
# FHIR's issue type "transient", and those under it.
TRANSIENT = {"transient", "lock-error", "no-store", "exception", "timeout", "incomplete",
             "throttled"}  # fmt: skip


class GoneError(SweepError):
    """The server no longer has the export."""


class File(Struct):
    url: str
    type: str = "OperationOutcome"


class _Link(Struct):
    relation: str
    url: str


class Manifest(Struct, rename="camel"):
    requires_access_token: bool = False
    transaction_time: str = ""
    output: list[File] = []
    error: list[File] = []
    outcome: list[File] = []  # version 4's name for `error`
    link: list[_Link] = []

    def __post_init__(self) -> None:
        if not self.transaction_time:
            raise ValueError("it has no transactionTime")


async def manifest_at(requests: Requests, url: str) -> list[Manifest]:
    """Its pages, once the server is done. Raises EhrError and GoneError."""
    pages: list[Manifest] = []
    seconds = 1.0
    with tqdm(desc="Exporting", bar_format="{desc} {elapsed}", disable=None, leave=False) as bar:
        while len(pages) < MAX_MANIFEST_PAGES:
            reply = await retried(partial(_poll, requests, url))
            if reply.status_code != 200:
                progress = filter(str.isprintable, reply.headers.get("X-Progress", "")[:100])
                bar.set_description_str(f"Exporting {''.join(progress)}")
                await pause(asked_wait(reply), seconds)
                seconds = min(2 * seconds, MAX_POLL_SECONDS)
                continue
            try:
                pages.append(msgspec.json.decode(reply.content, type=Manifest))
            except DECODING_ERRORS as error:
                raise FatalError(f"the manifest cannot be read: {error}") from None
            following = [it.url for it in pages[-1].link if it.relation == "next"]
            if not following:
                return pages
            url = resolved(url, following[0])
    raise FatalError("the manifest's pages run in a loop")


async def _poll(requests: Requests, url: str) -> httpx.Response:
    async with requests.open("GET", url, {"Accept": "application/json"}) as reply:
        await reply.aread()
    status = reply.status_code
    if status in (200, 202, 429):
        return reply
    error = error_for(status, reply.headers.get("Retry-After"))
    codes = {it.code for it in issues_in(reply.content) if it.code}
    # A gateway's page, or a token that was refused, says nothing of the export.
    if status in (404, 410) or (codes and codes.isdisjoint(TRANSIENT) and status > 403):
        raise GoneError(f"the export failed or has expired ({error}); the next run asks anew")
    raise TemporaryError(str(error), status) if codes & TRANSIENT and status < 500 else error


def asked_wait(reply: httpx.Response) -> float | None:
    """Retry-After means the same on a 202 as on a 429."""
    error = error_for(429, reply.headers.get("Retry-After"))
    return error.retry_after if isinstance(error, TemporaryError) else None
