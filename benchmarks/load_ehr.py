"""A FHIR server with a set latency, which has a chart with a nodule for any patient's id."""

import asyncio
import json
import re
import uuid
import zlib
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import unquote

import uvicorn
from starlette.requests import Request
from starlette.responses import Response

from benchmarks.workload import new_patient
from cds_service.serving.server import LOOPBACK, listen
from mappings.fhir.searches import SEARCHES

RESOURCES = 200  # in a chart
_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_NOTHING = b'{"resourceType":"Bundle","type":"searchset"}'


class SlowEhr:
    """It has no conditional create and finds no copy, so `copies` counts every repeated write."""

    def __init__(self, latency: float) -> None:
        self.url, self._latency = "", latency
        self._patients = [new_patient(RESOURCES, it) for it in ("coded", "text") * 10]
        self._keys = {unquote(f"/{it.query('ID')}"): key for key, it in SEARCHES.items()}
        self.copies: Counter[str] = Counter()
        self.subjects: set[str] = set()

    async def __call__(self, scope, receive, send) -> None:
        body = await Request(scope, receive).body()
        await asyncio.sleep(self._latency)
        target = unquote(f"{scope['path']}?{scope['query_string'].decode()}").rstrip("?")
        await (self._post(target, body) if body else self._get(target))(scope, receive, send)

    def _get(self, target: str) -> Response:
        name, key = _ID.search(target), self._keys.get(_ID.sub("ID", target))
        if not (name and key):
            return Response(_NOTHING)
        patient = self._patients[zlib.crc32(name[0].encode()) % len(self._patients)]
        return Response(patient.results[key].replace(patient.id.encode(), name[0].encode()))

    def _post(self, target: str, body: bytes) -> Response:
        if target == "/token":
            return Response(b'{"access_token":"made-up"}')
        if target == "/RiskAssessment":
            resource = json.loads(body)
            self.copies[resource["identifier"][0]["value"]] += 1
            self.subjects.add(resource["subject"]["reference"].removeprefix("Patient/"))
        return Response(b"", 201, {"Location": f"{self.url}{target}/{uuid.uuid4()}/_history/1"})


@asynccontextmanager
async def run_slow_ehr(latency: float) -> AsyncIterator[SlowEhr]:
    ehr = SlowEhr(latency)
    server = uvicorn.Server(uvicorn.Config(ehr, lifespan="off", log_level="critical", ws="none"))
    with listen(LOOPBACK, 0) as listener:
        ehr.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield ehr
        finally:
            server.should_exit = True
            await serving
