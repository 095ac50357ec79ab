"""`POST /api/score`: one row of facts in, its assessment out. Nothing is stored."""

import datetime as dt
from collections.abc import Collection
from typing import Annotated, cast

import msgspec
from fastapi import APIRouter, Query, Request, Response

from cds_service.api.schemas import Json, request_schema, response_schema
from cds_service.errors import RefusalError
from cds_service.serving.replies import json_response
from mappings.assessment_json import assessment_json
from mappings.tables.assessment import assess_row
from mappings.tables.cells import read_date
from mappings.tables.errors import RowError, shown
from mappings.tables.rows import read_object
from scoring.guidelines import GUIDELINES
from scoring.models import ALL_MODELS
from scoring.policy import GuidelineId, Policy

# The example of the LIONS PREY paper.
EXAMPLE = {
    "age": 56,
    "smoking": "current",
    "pack_years": 42,
    "long_axis_mm": 21,
    "composition": "part-solid",
    "spiculated": True,
    "prior_long_axis_mm": 17,
    "days_since_prior": 91.3,
}
_EXAMPLE_DAY = dt.date(2027, 1, 2)
_PARAMETERS = ("model", "guideline", "as_of")

router = APIRouter()


def _answer(body: bytes, policy: Policy, as_of: dt.date, model: str | None) -> Json:
    try:
        chart = read_object(body, as_of)
    except RowError as error:
        raise RefusalError(422, error.cause) from None
    return assessment_json(assess_row(chart, policy, as_of, model))


def _content(schema: Json, example: Json, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": schema, "example": example}}}


def _refusal(status: int, meaning: str, example: str) -> Json:
    schema = {"type": "object", "required": ["resourceType", "issue"]}
    content = _content(schema, RefusalError(status, example).outcome(), "application/fhir+json")
    return {"description": f"An OperationOutcome. {meaning}"} | content


@router.post(
    "/api/score",
    operation_id="score",
    summary="Assess one nodule from its facts",
    response_class=Response,
    openapi_extra={"requestBody": {"required": True} | _content(request_schema(), EXAMPLE)},
    responses={
        200: {"description": "The assessment. Probabilities are fractions."}
        | _content(
            response_schema(), _answer(msgspec.json.encode(EXAMPLE), Policy(), _EXAMPLE_DAY, None)
        ),
        413: _refusal(413, "Too large.", "The body is larger than 65,536 bytes"),
        422: _refusal(422, "It names the field.", "sex: must be one of female, male"),
        429: _refusal(429, "Busy.", "Too many requests without a token are waiting"),
    },
)
async def score(
    request: Request,
    # Checked below, not by FastAPI, whose refusals quote the value.
    model: Annotated[
        str,
        Query(
            description="Computed even where it is excluded, and then flagged by its `reason`.",
            json_schema_extra={"enum": ["", *ALL_MODELS]},
        ),
    ] = "",
    guideline: Annotated[
        str,
        Query(
            description="For nodules that screening did not find.",
            json_schema_extra={"enum": [*GUIDELINES]},
        ),
    ] = Policy().guideline,
    as_of: Annotated[str, Query(description="YYYY-MM-DD. By default, today in UTC.")] = "",
) -> Response:
    for name in request.query_params:
        if name not in _PARAMETERS:
            raise RefusalError(422, f"{shown(name)}: is not one of {', '.join(_PARAMETERS)}")
    if model:
        _check_choice("model", model, ALL_MODELS)
    _check_choice("guideline", guideline, GUIDELINES)
    policy = Policy(cast(GuidelineId, guideline))
    answer = _answer(await request.body(), policy, _day(as_of), model or None)
    return json_response(answer)


def _check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise RefusalError(422, f"{name}: must be one of {', '.join(choices)}")


def _day(as_of: str) -> dt.date:
    try:
        return read_date("as_of", as_of) or dt.datetime.now(dt.UTC).date()
    except RowError as error:
        raise RefusalError(422, error.cause) from None
