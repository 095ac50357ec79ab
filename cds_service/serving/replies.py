"""What every route shares: JSON replies, and refusals as OperationOutcomes."""

import msgspec
from fastapi import Response

from cds_service.errors import RefusalError

_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


def json_response(
    content: object, status: int = 200, media_type: str = "application/json"
) -> Response:
    return Response(msgspec.json.encode(content), status, _HEADERS, media_type)


def refusal_response(refusal: RefusalError) -> Response:
    response = json_response(refusal.outcome(), refusal.status, "application/fhir+json")
    if refusal.status == 401:
        response.headers["www-authenticate"] = "Bearer"
    if refusal.status in (429, 503):
        response.headers["retry-after"] = "1"
    return response
