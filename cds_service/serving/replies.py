"""What every route shares: JSON replies, and refusals as OperationOutcomes."""

import msgspec
from fastapi import Response

from cds_service.errors import RefusalError

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def json_response(
    content: object, status: int = 200, media_type: str = "application/json"
) -> Response:
    return _Json(msgspec.json.encode(content), status, media_type)


class _Json(Response):
    """Its headers are made directly, since every hook call pays for them."""

    def __init__(self, body: bytes, status: int, media_type: str) -> None:
        self.body, self.status_code, self.background = body, status, None
        own = (b"content-length", b"%d" % len(body)), (b"content-type", media_type.encode())
        self.raw_headers = [*_HEADERS, *own]


def refusal_response(refusal: RefusalError) -> Response:
    response = json_response(refusal.outcome(), refusal.status, "application/fhir+json")
    if refusal.status == 401:
        response.headers["www-authenticate"] = "Bearer"
    if refusal.status in (429, 503):
        response.headers["retry-after"] = "1"
    return response
