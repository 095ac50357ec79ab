"""What a person cannot be given is told on a page, with what to do."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from cds_service.errors import RefusalError
from cds_service.ledger.errors import LedgerUnavailableError
from cds_service.pages.render import page
from cds_service.runtime import runtime_of

OPEN_AGAIN = "Close this page, and open Nodule CDS again from the patient's chart."
TRY_LATER = "Try again in a moment. If it goes on, tell your IT service desk."
TELL_IT = "If it happens again, give this message to your IT service desk."

log = logging.getLogger(__name__)


class PageError(RefusalError):
    """Its words are logged, so they quote nothing. `link` is an address and its text."""

    def __init__(
        self,
        status: int,
        title: str,
        problem: str,
        remedy: str,
        link: tuple[str, str] | None = None,
    ) -> None:
        super().__init__(status, problem)
        self.title, self.remedy, self.link = title, remedy, link

    def response(self, request: Request) -> Response:
        log.warning("%s. %s", self.title, self)
        words = {"title": self.title, "problem": str(self), "remedy": self.remedy}
        return page("message.html", self.status, any_ancestors(request), link=self.link, **words)


class PageRoute(APIRoute):
    """The `route_class` of a router whose pages need a session."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def explained(request: Request) -> Response:
            try:
                return await handler(request)
            except PageError as error:
                return error.response(request)
            except LedgerUnavailableError as error:
                failure = PageError(503, "The service is not ready", str(error), TRY_LATER)
                return failure.response(request)
            except RefusalError as error:  # such as a chart that is past a limit
                remedy = TRY_LATER if error.status in (429, 503) else TELL_IT
                failure = PageError(error.status, "This cannot be shown", str(error), remedy)
                return failure.response(request)

        return explained


def any_ancestors(request: Request) -> list[str]:
    """Those of every site: without a session, nothing says whose page this is."""
    sites = runtime_of(request).settings.sites
    return sorted({it for site in sites if site.smart for it in site.smart.frame_ancestors})
