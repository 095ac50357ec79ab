"""`POST /api/score`."""

import json

import httpx
import jsonschema
import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from cds_service.api.score import EXAMPLE, router
from cds_service.errors import RefusalError
from tests.cds_service.cli.running import json_lines, run

pytestmark = pytest.mark.anyio

app = FastAPI()
app.include_router(router)
app.add_exception_handler(RefusalError, lambda _, it: JSONResponse(it.outcome(), it.status))


async def post(body, query=""):
    content = body if isinstance(body, bytes) else json.dumps(body)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        return await client.post(f"http://service.invalid/api/score?{query}", content=content)


async def test_the_lions_prey_papers_example():
    (nodule,) = (await post(EXAMPLE)).json()["nodules"]
    assert round(nodule["scores"]["lions-prey"]["probability"], 3) == 0.816


async def test_the_answer_is_that_of_the_command(tmp_path):
    facts = EXAMPLE | {"long_axis_mm": "4.5 cm"}
    (path := tmp_path / "row.jsonl").write_text(json.dumps(facts))

    reply = await post(facts, "model=mayo&guideline=bts-2015&as_of=2027-01-02")

    result = run("score", path, "--model", "mayo", "--guideline", "bts-2015", "--format", "json")
    assert [reply.json()] == json_lines(result)


@pytest.mark.parametrize(
    ("body", "query", "start"),
    [
        ({"age": 987}, "", "age: must be a number"),
        ({"sex": "987"}, "", "sex: must be one of"),
        ({"spiculated": {"a": 987}}, "", "spiculated: must be yes or no"),
        ({"long_axis_mm": 5, "short_axis_mm": 9.987}, "", "short_axis_mm: is more than"),
        ({"age": 50, "scan_date": "987"}, "", "scan_date: "),
        ({"age": 50, "name": "987"}, "", "'name': is not a fact"),
        ({"spiculatd": 987}, "", "'spiculatd': is not a fact; did you mean spiculated?"),
        (b'{"age": 50, "age": 987}', "", "age: is given twice"),
        (b'{"age": 987', "", "must be one well-formed JSON object"),
        (b'{"id": "\xff987"}', "", "must be one well-formed JSON object"),
        (b'{"age": 50, "id": "\\ud800"}', "", "must be one well-formed JSON object"),
        ([987], "", "must be one well-formed JSON object"),
        ({}, "", "no fact is given"),
        (EXAMPLE, "model=987", "model: must be one of"),
        (EXAMPLE, "guideline=987", "guideline: must be one of"),
        (EXAMPLE, "guidline=987", "'guidline': is not one of"),
        (EXAMPLE, "as_of=987", "as_of: "),
    ],
)
async def test_a_refusal_names_the_field_and_not_its_value(body, query, start):
    reply = await post(body, query)

    assert reply.status_code == 422
    assert reply.json()["issue"][0]["diagnostics"].startswith(start)
    assert "987" not in reply.text


@pytest.mark.parametrize("facts", [EXAMPLE, {"age": None, "long_axis_mm": "<6"}, {"sex": "male"}])
async def test_requests_and_replies_fit_the_published_schemas(facts):
    operation = app.openapi()["paths"]["/api/score"]["post"]
    request, response = (
        it["content"]["application/json"]["schema"]
        for it in (operation["requestBody"], operation["responses"]["200"])
    )
    reply = (await post(facts)).json()

    jsonschema.validate(facts, request)
    jsonschema.validate(reply, response)
    assert set(reply) == set(response["properties"])
    assert set(reply["nodules"][0]) == set(response["properties"]["nodules"]["items"]["properties"])
