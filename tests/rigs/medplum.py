"""A FHIR R4 server that we did not write, and the few requests that tests make of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from tests.rigs.node import run_node

Resource = dict[str, Any]


class Medplum:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        self.url = str(client.base_url).rstrip("/")

    def store(self, *resources: Resource) -> None:
        """Save each resource under its own id. The server refuses an invalid one."""
        for resource in resources:
            response = self.client.put(
                f"{resource['resourceType']}/{resource['id']}", json=resource
            )
            assert response.is_success, response.text

    def get(self, query: str) -> Resource:
        response = self.client.get(query)
        assert response.is_success, response.text
        return response.json()

    def search(self, query: str) -> list[Resource]:
        """All matches, for a query without `_count`."""
        return [entry["resource"] for entry in self.get(query).get("entry", [])]


@contextmanager
def run_medplum() -> Iterator[Medplum]:
    with (
        run_node("fhir_server.mjs") as server,
        httpx.Client(base_url=server.read_line(), timeout=30, trust_env=False) as client,
    ):
        yield Medplum(client)
