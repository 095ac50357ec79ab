"""Sends calls at random times, whether or not earlier ones are answered, as a hospital does."""

import asyncio
import json
import random
import re
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from cds_service.serving.server import LOOPBACK
from tests.rigs.deployment import hook_header
from tests.rigs.service import PATIENT_VIEW, patient_view

NO_CONNECTION = 0


class Answer(NamedTuple):
    """`ms` runs from when the call was due, so a late sender hides nothing."""

    status: int
    ms: float
    patient: str = ""
    card: str | None = None


class Client:
    """httpx would spend more of the machine than the service does."""

    def __init__(self, port: int, fhir_server: str) -> None:
        self._port, self._fhir_server = port, fhir_server
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def hook(self, site: str, due: float) -> Answer:
        """For a new patient, without prefetch."""
        patient = str(uuid.uuid4())
        request = patient_view(patient, self._fhir_server)
        status, body = await self._post(PATIENT_VIEW, request, hook_header(site))
        cards = json.loads(body)["cards"] if status == 200 else []
        return Answer(status, _ms_since(due), patient, cards[0]["uuid"] if cards else None)

    async def score(self, due: float) -> Answer:
        status, _ = await self._post("/api/score", {"age": 60, "long_axis_mm": 12}, {})
        return Answer(status, _ms_since(due))

    async def _post(self, path: str, content: object, headers: dict[str, str]) -> tuple[int, bytes]:
        body = json.dumps(content).encode()
        fields = headers | {"Host": LOOPBACK, "Content-Length": str(len(body))}
        lines = [f"POST {path} HTTP/1.1", *map(": ".join, fields.items()), "", ""]
        self._idle = [it for it in self._idle if not it[0].at_eof()]
        try:
            reader, writer = (
                self._idle.pop()
                if self._idle
                else await asyncio.open_connection(LOOPBACK, self._port)
            )
            writer.write("\r\n".join(lines).encode() + body)
            head = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        except (OSError, asyncio.IncompleteReadError):
            return NO_CONNECTION, b""
        self._idle.append((reader, writer))
        return int(head[9:12]), reply


async def offer(
    call: Callable[[float], Awaitable[Answer]], rate: float, seconds: float
) -> list[Answer]:
    dice, due, tasks = random.Random(rate), time.monotonic(), []
    end = due + seconds
    while (due := due + dice.expovariate(rate)) < end:
        await asyncio.sleep(max(0, due - time.monotonic()))
        tasks.append(asyncio.ensure_future(call(due)))
    return await asyncio.gather(*tasks)


def _ms_since(then: float) -> float:
    return (time.monotonic() - then) * 1000
