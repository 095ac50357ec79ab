"""The service in this process, with a mock EHR and an authorisation server that can misbehave."""

import datetime as dt
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

import httpx
from fastapi import APIRouter, Request

from cds_service.app import create_app
from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.config import Settings, site_from
from cds_service.smart.failures import PageRoute
from cds_service.smart.staff import open_patient, staff_of
from tests import charts
from tests.rigs.mock_ehr import BASE, TOKEN, MockEhr
from tests.visits import SITE

URL, AUTH = "https://cds.example.invalid", "https://login.example.invalid"
FRAME = "https://ehr.example.invalid"
KEY = SigningKey.generate("ES384")
AUDITOR, NAVIGATOR = "nodule-cds.auditor", "nodule-cds.navigator"
ROLES = [f"nodule-cds.{SITE}.auditor", f"nodule-cds.{SITE}.navigator"]
AUDIT = f"/staff/{SITE}/audit"


def site_table(smart=None, sign_in=None, **more):
    identity = {"issuer": AUTH, "audience": "audit", "jwks": jwk_set(KEY)}
    return {
        "id": SITE,
        "fhir_servers": [BASE],
        "write_back": "off",
        "deadline_ms": 30_000,
        "smart": {"client_id": "us", "endpoint_origins": [AUTH]} | (smart or {}),
        "identity": identity | {"sign_in": {"client_id": "us"} | (sign_in or {})},
    } | more


class World(httpx.AsyncBaseTransport):
    """`claims` and `grant` change the next tokens, and None removes a member."""

    def __init__(self) -> None:
        self.ehr = MockEhr([*charts.lions_prey_patient("p1"), *charts.lions_prey_patient("p2")])
        self.ehr.register("backend", jwk_set(KEY))
        self.discovery = {
            "issuer": AUTH,
            "authorization_endpoint": f"{AUTH}/authorize?tenant=1",
            "token_endpoint": f"{AUTH}/token",
            "jwks_uri": f"{AUTH}/jwks",
        }
        self.claims, self.grant, self.asked = {}, {}, {}
        self.key, self.token_status, self.ahead = KEY, 200, dt.timedelta()
        self.sent: list[httpx.Request] = []

    def clock(self) -> dt.datetime:
        return dt.datetime.now(dt.UTC) + self.ahead

    async def handle_async_request(self, request):
        self.sent.append(request)
        if "/.well-known/" in request.url.path:
            return httpx.Response(200, json=self.discovery)
        if request.url == f"{AUTH}/jwks":
            return httpx.Response(200, json=jwk_set(KEY))
        if request.url == f"{AUTH}/token":
            return httpx.Response(self.token_status, content=json.dumps(self._tokens()))
        return await self.ehr.transport().handle_async_request(request)

    def _tokens(self):
        claims = {"sub": "u", "fhirUser": f"{BASE}/Practitioner/u", "nonce": self.asked["nonce"]}
        claims["roles"] = ROLES
        grant = {
            "access_token": TOKEN,
            "expires_in": 600,
            "scope": self.asked["scope"],
            "patient": "p1",
            "id_token": client_jwt(self.key, AUTH, "us", **claims | self.claims),
        }
        return {name: it for name, it in (grant | self.grant).items() if it is not None}

    def forms(self) -> list[dict[str, str]]:
        tokens = (it for it in self.sent if it.url == f"{AUTH}/token")
        return [dict(parse_qsl(it.content.decode())) for it in tokens]

    async def begin(self, address: str = f"/smart/launch?iss={BASE}&launch=L") -> str:
        """The callback's address."""
        reply = await self.browser.get(address)
        while reply.next_request.url.host != httpx.URL(AUTH).host:
            reply = await self.browser.send(reply.next_request)
        self.asked = dict(reply.next_request.url.params)
        return f"{self.asked['redirect_uri']}?code=C&state={self.asked['state']}"

    async def enter(self, *address: str) -> httpx.Response:
        return await self.browser.get(await self.begin(*address), follow_redirects=True)


# As a worklist would use the sign-in.
_navigators = APIRouter(route_class=PageRoute)


@_navigators.get("/staff/{site}/open/{role}/{patient}")
async def _open(request: Request, role: str, patient: str):
    return await open_patient(request, await staff_of(request, role), patient)


@asynccontextmanager
async def run_world(database: str, *sites: dict) -> AsyncIterator[World]:
    world, sites = World(), tuple(map(site_from, sites or [site_table()]))
    settings = Settings(public_url=URL, database=database, sites=sites)
    app = create_app(settings, transport=world, clock=world.clock)
    app.include_router(_navigators)
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=URL) as world.browser,
    ):
        world.ledger = app.state.runtime.ledger
        yield world
