"""A FHIR server in memory that takes writes as badly as real ones do."""

import asyncio
import json
from collections.abc import Callable

import httpx

BASE = "https://ehr.example.invalid/fhir"
TOKEN_URL = "https://ehr.example.invalid/token"

# A status or a reply to give instead of doing the work; or "drop" (do it, then cut the
# connection), "500-after" (do it, then fail) or "stall" (do it when the test calls `land`).
Fault = int | str | httpx.Response | None


class Server:
    """It has no conditional create, and ignores search parameters and `Cache-Control`."""

    def __init__(self) -> None:
        self.resources: dict[str, dict] = {}
        self.requests: list[httpx.Request] = []
        self.fault: Callable[[httpx.Request], Fault] = lambda request: None
        self.caches = False
        self._searches: dict[str, dict] = {}
        self._stalled: list[httpx.Request] = []

    def all(self, kind: str) -> list[dict]:
        return [it for it in self.resources.values() if it["resourceType"] == kind]

    def fail_once(self, method: str, kind: str, fault: Fault) -> None:
        faults = [fault]
        self.fault = lambda it: faults.pop() if faults and is_a(it, method, kind) else None

    def land(self) -> None:
        while self._stalled:
            self._work(self._stalled.pop())

    def lapse(self) -> None:
        self._searches.clear()

    async def __call__(self, request: httpx.Request) -> httpx.Response:
        await asyncio.sleep(0)
        if request.url == TOKEN_URL:
            return httpx.Response(200, json={"access_token": "backend-token"})
        self.requests.append(request)
        match fault := self.fault(request):
            case int():
                return httpx.Response(fault)
            case httpx.Response():
                return fault
            case "stall":
                self._stalled.append(request)
                await asyncio.Event().wait()
        response = self._work(request)
        if fault == "drop":
            raise httpx.RemoteProtocolError("Server disconnected")
        return httpx.Response(500) if fault == "500-after" else response

    def _work(self, request: httpx.Request) -> httpx.Response:
        path = request.url.path.removeprefix("/fhir/")
        if request.method == "POST":
            name = f"r{len(self.requests)}-{len(self.resources)}"
            resource = json.loads(request.content) | {"id": name, "meta": {"versionId": "1"}}
            self.resources[f"{path}/{name}"] = resource
            return httpx.Response(201, headers={"Location": f"{BASE}/{path}/{name}/_history/1"})
        if "/" not in path:
            return httpx.Response(200, json=self._search(path))
        if path not in self.resources:
            return httpx.Response(404)
        if request.method == "PUT":
            version = int(self.resources[path]["meta"]["versionId"])
            if request.headers["If-Match"] != f'W/"{version}"':
                return httpx.Response(412)
            meta = {"versionId": str(version + 1)}
            self.resources[path] = json.loads(request.content) | {"meta": meta}
        return httpx.Response(200, json=self.resources[path])

    def _search(self, kind: str) -> dict:
        entries = [{"resource": it} for it in self.all(kind)]
        bundle = {"resourceType": "Bundle", "type": "searchset", "entry": entries}
        return self._searches.setdefault(kind, bundle) if self.caches else bundle


def is_a(request: httpx.Request, method: str, kind: str) -> bool:
    return request.method == method and f"/{kind}" in request.url.path
