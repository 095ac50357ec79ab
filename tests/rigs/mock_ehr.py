"""A FHIR server in memory that behaves as a standard one, as Epic's or as Oracle Health's.

The vendors' behaviour follows their documents. It is an ASGI app: give `transport()` to
`Pools`, or run it on loopback with `serve()`.
"""

import asyncio
import base64
import json
import re
import socket
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, parse_qsl, urlencode

import httpx
import jwt
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.rigs.servers import wait_for

Json = dict[str, Any]

BASE = "https://ehr.example.invalid/fhir"
TOKEN = "mock-access-token"
CHART_TYPES = (
    *("Binary", "BodyStructure", "Condition", "DiagnosticReport", "DocumentReference"),
    *("FamilyMemberHistory", "ImagingStudy", "Observation", "Patient", "Procedure"),
    *("Practitioner", "PractitionerRole", "ServiceRequest"),
)
TYPES = {
    "standard": {*CHART_TYPES, "RiskAssessment", "Provenance"},
    "epic": {*CHART_TYPES},
    "oracle": {*CHART_TYPES, "Provenance"} - {"ImagingStudy"},
}
CREATABLE = {
    "standard": TYPES["standard"],
    "epic": {"DocumentReference"},
    "oracle": {"DocumentReference", "Provenance"},
}
ORACLE_PAGES = {"Observation": 200, "DiagnosticReport": 100}
CODED = ("code", "category", "type", "identifier", "status")


@dataclass
class Seen:
    """`target` is relative to the base, such as `Condition?patient=1`."""

    method: str
    target: str
    headers: dict[str, str]


@dataclass
class Fault:
    """Applies to requests in whose `METHOD target` the pattern is found, `times` times."""

    pattern: str
    times: float = float("inf")
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    after_handling: bool = False
    released: threading.Event | None = None

    def release(self) -> None:
        """End the fault, and let the requests that it has stalled go on."""
        self.times = 0
        if self.released:
            self.released.set()


class MockEhr:
    """`token` is the one that it accepts, beside those that it grants; None accepts anything.

    `link_base` is the address that it writes into paging links. With `caveat`, searches say that
    they may be incomplete.
    """

    def __init__(
        self,
        resources: Iterable[Json] = (),
        *,
        profile: str = "standard",
        token: str | None = TOKEN,
        page_size: int = 1000,
        latency: float = 0,
    ) -> None:
        self.profile = profile
        self.base = BASE
        self.link_base: str | None = None
        self.tokens = None if token is None else {token}
        self.page_size = page_size
        self.latency = latency
        self.caveat = False
        self.grant_scope: str | None = None
        self.requests: list[Seen] = []
        self.resources: dict[str, Json] = {}
        self._faults: list[Fault] = []
        self._clients: dict[str, jwt.PyJWKSet] = {}
        self._jtis: set[str] = set()
        self.add(*resources)

    def add(self, *resources: Json) -> None:
        self.resources |= {f"{it['resourceType']}/{it['id']}": it for it in resources}

    def all(self, kind: str) -> list[Json]:
        return [it for it in self.resources.values() if it["resourceType"] == kind]

    def count(self, pattern: str = "") -> int:
        """How many requests had the pattern in their `METHOD target`."""
        return sum(bool(re.search(pattern, f"{it.method} {it.target}")) for it in self.requests)

    def fail(self, pattern: str, status: int = 500, **options: Any) -> Fault:
        """With `after_handling=True`, a write is stored and its reply is still an error."""
        self._faults.append(Fault(pattern, status=status, **options))
        return self._faults[-1]

    def stall(self, pattern: str, **options: Any) -> Fault:
        """Hold these requests until the fault is released."""
        self._faults.append(Fault(pattern, released=threading.Event(), **options))
        return self._faults[-1]

    def register(self, client_id: str, jwks: Json) -> None:
        """Accept a SMART Backend Services client."""
        self._clients[client_id] = jwt.PyJWKSet.from_dict(jwks)

    def prefetch(self, templates: dict[str, str], patient_id: str) -> Json:
        """What this EHR would send with a hook. It does not count as requests."""
        replies = {}
        for key, template in templates.items():
            path, _, query = template.replace("{{context.patientId}}", patient_id).partition("?")
            if path.partition("/")[0] in TYPES[self.profile]:
                reply = self._get(path, query)
                replies[key] = None if reply.status_code == 404 else json.loads(reply.body)
        return replies

    def transport(self) -> httpx.ASGITransport:
        return httpx.ASGITransport(self)

    @contextmanager
    def serve(self) -> Iterator["MockEhr"]:
        """Listen on loopback, in a thread. Meanwhile `base` is that address."""
        server = uvicorn.Server(uvicorn.Config(self, lifespan="off", log_config=None, ws="none"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.base = f"http://127.0.0.1:{listener.getsockname()[1]}/fhir"
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                wait_for(lambda: server.started, "the mock EHR to start")
                yield self
            finally:
                for fault in self._faults:
                    fault.release()
                server.should_exit = True
                thread.join()
                self.base = BASE

    async def __call__(self, scope, receive, send) -> None:
        request = Request(scope, receive)
        body = await request.body()
        path = scope["path"].removeprefix("/fhir").strip("/")
        query = scope["query_string"].decode()
        seen = Seen(request.method, f"{path}?{query}".rstrip("?"), dict(request.headers))
        self.requests.append(seen)
        line = f"{seen.method} {seen.target}"
        fault = next((it for it in self._faults if it.times and re.search(it.pattern, line)), None)
        if fault:
            fault.times -= 1
        await asyncio.sleep(self.latency)
        # An asyncio.Event would not serve a test that runs in another thread.
        while fault and fault.released and not fault.released.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        if not (fault and fault.status) or fault.after_handling:
            reply = self._handle(seen, path, query, body)
        if fault and fault.status:
            reply = _refusal(fault.status, "exception")
            reply.headers.update(fault.headers)
        await reply(scope, receive, send)

    def _handle(self, seen: Seen, path: str, query: str, body: bytes) -> Response:
        if path == "metadata":
            return _fhir(self._capabilities())
        if path == ".well-known/smart-configuration":
            return JSONResponse({"token_endpoint": f"{self.base}/token"})
        if path == "token":
            return self._grant(dict(parse_qsl(body.decode())))
        token = seen.headers.get("authorization", "").removeprefix("Bearer ")
        if self.tokens is not None and token not in self.tokens:
            return _refusal(401, "login")
        kind = path.partition("/")[0]
        if kind not in TYPES[self.profile]:
            return _refusal(404, "not-supported")
        if seen.method == "GET":
            return self._get(path, query, seen.headers.get("accept", ""))
        if kind not in CREATABLE[self.profile]:
            return _refusal(405, "not-supported")
        if seen.method == "PUT":
            return self._update(path, json.loads(body), seen.headers.get("if-match"))
        return self._create(kind, json.loads(body), seen.headers.get("if-none-exist"))

    def _get(self, path: str, query: str, accept: str = "fhir+json") -> Response:
        if "/" not in path:
            return self._search(path, query)
        if not (found := self.resources.get(path)):
            return _refusal(404, "not-found")
        if path.startswith("Binary/") and "fhir+json" not in accept:
            return Response(base64.b64decode(found["data"]), media_type=found["contentType"])
        return _fhir(found)

    def _search(self, kind: str, query: str) -> Response:
        given = dict(parse_qsl(query))
        is_epic = self.profile == "epic"
        if is_epic and kind == "Observation" and not {"code", "category"} & {*given}:
            return _refusal(400, "required")
        size = min(int(given.get("_count", self.page_size)), self.page_size)
        if self.profile == "oracle":
            size = min(size, ORACLE_PAGES.get(kind, size))
        start, matches = int(given.get("_offset", 0)), self._matches(kind, query)
        entries = [{"resource": it, "search": {"mode": "match"}} for it in matches[start:][:size]]
        for code, applies in (("4101", is_epic and not matches), ("4119", self.caveat)):
            if applies:
                warning = _outcome("warning", "processing", details={"coding": [{"code": code}]})
                entries.append({"resource": warning, "search": {"mode": "outcome"}})
        bundle: Json = {"resourceType": "Bundle", "type": "searchset"}
        if start + size < len(matches):
            rest = urlencode(given | {"_offset": start + size})
            url = f"{self.base if self.link_base is None else self.link_base}/{kind}?{rest}"
            bundle["link"] = [{"relation": "next", "url": url}]
        return _fhir(bundle | ({"entry": entries} if entries else {}))

    def _matches(self, kind: str, query: str) -> list[Json]:
        """As FHIR allows, an unknown parameter is ignored."""
        found = self.all(kind)
        for name, (value, *_) in parse_qs(query).items():
            if name in ("patient", "subject"):
                owner = {f"Patient/{value.removeprefix('Patient/')}"}
                found = [it for it in found if _owners(it) & owner]
            elif name in CODED:
                wanted = {it.rpartition("|")[2] for it in value.split(",")}
                found = [it for it in found if wanted & {*_tokens(it.get(name))}]
        return found

    def _create(self, kind: str, resource: Json, if_none_exist: str | None) -> Response:
        if if_none_exist and self.profile == "standard":
            matches = self._matches(kind, if_none_exist)
            if matches:
                return self._stored(matches[0], 200) if len(matches) == 1 else _refusal(412)
        context = resource.get("context", {})
        if self.profile == "epic" and not context.get("encounter"):
            return _refusal(400, "required")
        if self.profile == "oracle" and kind == "DocumentReference":
            if resource.get("docStatus") != "final" or not context.get("period", {}).get("end"):
                return _refusal(422, "required")
            resource.pop("identifier", None)
        resource |= {"id": str(uuid.uuid4()), "meta": {"versionId": "1"}}
        self.add(resource)
        return self._stored(resource, 201)

    def _update(self, path: str, resource: Json, if_match: str | None) -> Response:
        if path not in self.resources:
            return _refusal(404, "not-found")
        version = self.resources[path].get("meta", {}).get("versionId", "1")
        if if_match not in (None, f'W/"{version}"'):
            return _refusal(412, "conflict")
        self.resources[path] = resource | {"meta": {"versionId": str(int(version) + 1)}}
        return self._stored(self.resources[path], 200)

    def _stored(self, resource: Json, status: int) -> Response:
        version = resource.get("meta", {}).get("versionId", "1")
        location = f"{self.base}/{resource['resourceType']}/{resource['id']}/_history/{version}"
        reply = _fhir(resource, status) if self.profile == "standard" else Response(None, status)
        reply.headers.update({"Location": location, "ETag": f'W/"{version}"'})
        return reply

    def _grant(self, form: dict[str, str]) -> Response:
        """The checks of SMART Backend Services."""
        try:
            assertion = form["client_assertion"]
            client_id = jwt.decode(assertion, options={"verify_signature": False})["iss"]
            claims = jwt.decode(
                assertion,
                self._clients[client_id][jwt.get_unverified_header(assertion)["kid"]],
                ["RS384", "ES384"],
                options={"require": ["exp", "jti", "sub"]},
                audience=f"{self.base}/token",
                subject=client_id,
            )
            is_valid = (
                form["grant_type"] == "client_credentials"
                and form["client_assertion_type"].endswith(":client-assertion-type:jwt-bearer")
                and claims["exp"] - claims["iat"] <= 300
                and claims["jti"] not in self._jtis
                and not (self.profile == "oracle" and "*" in form["scope"])
            )
        except (KeyError, jwt.PyJWTError):
            is_valid = False
        if not is_valid:
            return JSONResponse({"error": "invalid_client"}, 400)
        self._jtis.add(claims["jti"])
        token = f"granted-{uuid.uuid4()}"
        if self.tokens is not None:
            self.tokens.add(token)
        seconds = 570 if self.profile == "oracle" else 300
        grant = {"access_token": token, "token_type": "bearer", "expires_in": seconds}
        return JSONResponse(grant | {"scope": self.grant_scope or form["scope"]})

    def _capabilities(self) -> Json:
        resources = []
        for kind in sorted(TYPES[self.profile]):
            writes = ["create", "update"] if kind in CREATABLE[self.profile] else []
            codes = [{"code": it} for it in ("read", "search-type", *writes)]
            conditional = self.profile == "standard"
            resources.append({"type": kind, "interaction": codes, "conditionalCreate": conditional})
        rest = [{"mode": "server", "resource": resources}]
        return {"resourceType": "CapabilityStatement", "fhirVersion": "4.0.1", "rest": rest}


def _owners(resource: Json) -> set[str]:
    return {resource.get(name, {}).get("reference") for name in ("subject", "patient")}


def _tokens(element: Any) -> Iterator[str]:
    """The codes in a code, a CodeableConcept, an Identifier or a list of them."""
    if isinstance(element, str):
        yield element
    elif isinstance(element, list):
        for item in element:
            yield from _tokens(item)
    elif element:
        yield from _tokens([element.get(name) for name in ("coding", "code", "value")])


def _outcome(severity: str, code: str, **more: Any) -> Json:
    issue = {"severity": severity, "code": code, **more}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def _fhir(resource: Json, status: int = 200) -> Response:
    return JSONResponse(resource, status, media_type="application/fhir+json")


def _refusal(status: int, code: str = "processing") -> Response:
    return _fhir(_outcome("error", code), status)
