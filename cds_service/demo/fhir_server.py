"""The demo EHR's FHIR server: in memory, with just the searches that the service makes."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Request, Response

from cds_service.errors import RefusalError
from cds_service.serving.replies import json_response

Json = dict[str, Any]

PATH = "/demo/fhir"
_FHIR_JSON = "application/fhir+json"
_TOKEN_PARAMETERS = ("category", "code", "identifier", "status", "type")


class Store:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe()
        self._resources: dict[str, Json] = {}

    def put(self, resource: Json) -> Json:
        resource = {"id": secrets.token_hex(8)} | resource
        key = f"{resource['resourceType']}/{resource['id']}"
        version = (
            int(self._resources[key]["meta"]["versionId"]) + 1 if key in self._resources else 1
        )
        resource["meta"] = resource.get("meta", {}) | {"versionId": str(version)}
        self._resources[key] = resource
        return resource

    def get(self, reference: str) -> Json:
        if reference not in self._resources:
            raise RefusalError(404, "The demo EHR has no such resource")
        return self._resources[reference]

    def delete(self, reference: str) -> None:
        self._resources.pop(reference, None)

    def find(self, kind: str, **parameters: str) -> list[Json]:
        return [
            resource
            for resource in self._resources.values()
            if resource["resourceType"] == kind and _matches(resource, parameters)
        ]

    def query(self, url: str) -> Json:
        """The answer to a read or a search, given relative to the base."""
        path, _, query = url.partition("?")
        if "/" in path:
            return self.get(path)
        return bundle("searchset", self.find(path, **dict(parse_qsl(query))))


def bundle(kind: str, resources: Iterable[Json]) -> Json:
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": kind} | ({"entry": entries} if entries else {})


def _matches(resource: Json, parameters: Mapping[str, str]) -> bool:
    patient = parameters.get("patient", "").removeprefix("Patient/")
    if patient and resource.get("subject", {}).get("reference") != f"Patient/{patient}":
        return False
    return all(
        {token.rpartition("|")[2] for token in parameters[name].split(",")}
        & set(_tokens(resource.get(name)))
        for name in _TOKEN_PARAMETERS
        if name in parameters
    )


def _tokens(element: object) -> Iterator[str]:
    """The codes or values of a code, CodeableConcept or Identifier, or of a list of them."""
    if isinstance(element, str):
        yield element
    elif isinstance(element, list):
        for item in element:
            yield from _tokens(item)
    elif isinstance(element, dict):
        yield from _tokens([element.get(name) for name in ("coding", "code", "value")])


def fhir_router(store: Store) -> APIRouter:
    router = APIRouter(prefix=PATH, include_in_schema=False)

    @router.api_route("/{path:path}", methods=["GET", "POST", "PUT"])
    async def interact(request: Request, path: str) -> Response:
        if request.headers.get("authorization") != f"Bearer {store.token}":
            raise RefusalError(401, "The demo EHR needs the token that it gives in a hook call")
        if request.method == "GET":
            return json_response(store.query(f"{path}?{request.url.query}"), 200, _FHIR_JSON)
        condition = dict(parse_qsl(request.headers.get("if-none-exist", "")))
        existing = store.find(path, **condition) if condition else []
        resource = existing[0] if existing else store.put(msgspec.json.decode(await request.body()))
        created = request.method == "POST" and not existing
        response = json_response(resource, 201 if created else 200, _FHIR_JSON)
        version = resource["meta"]["versionId"]
        response.headers["location"] = (
            f"{resource['resourceType']}/{resource['id']}/_history/{version}"
        )
        return response

    return router
