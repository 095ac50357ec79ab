"""The service, an EHR and a clock, joined over HTTP as at a real site."""

import datetime as dt
import json
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import jsonschema

from cds_service.app import create_app
from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.config import settings_from
from tests import charts
from tests.rigs.mock_ehr import BASE, TOKEN, MockEhr

URL = "https://cds.example.invalid"
ISSUER = "https://ehr.example.invalid"
KEY = SigningKey.generate("ES384")
START = dt.datetime(2026, 6, 15, 9, tzinfo=dt.UTC)
PATIENT = "jane-doe"
DOCTOR, COLLEAGUE = "Practitioner/gp", "Practitioner/locum"
VIEW = "/cds-services/nodule-risk-patient-view"
OPENAPI = json.loads((Path(__file__).parents[3] / "openapi/openapi.json").read_text("utf-8"))
_RESPONSE = jsonschema.Draft202012Validator(
    {"$ref": "#/components/schemas/HookResponse", "components": OPENAPI["components"]}
)


class Clinic:
    def __init__(self, ehr):
        self.ehr, self.now, self.patient = ehr, START, PATIENT
        self.app = self.http = self.templates = None

    def wait(self, days):
        self.now += dt.timedelta(days=days)

    def signed(self, path, **claims):
        token = client_jwt(KEY, ISSUER, URL + path, **{"tenant": "north"} | claims)
        return {"authorization": f"Bearer {token}"}

    async def post(self, path, body):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return await self.http.post(path, content=content, headers=self.signed(path))

    def request(self, hook="patient-view", drafts=(), user=DOCTOR):
        """With all that discovery asks for as prefetch. The first draft is the one just chosen."""
        context = {"userId": user, "patientId": self.patient, "encounterId": "visit-1"}
        if drafts:
            context["draftOrders"] = charts.searchset(*drafts) | {"type": "collection"}
        if hook == "order-select":
            context["selections"] = [charts.reference(drafts[0])["reference"]]
        return {
            "hook": hook,
            "hookInstance": str(uuid.uuid4()),
            "fhirServer": BASE,
            "fhirAuthorization": {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 300},
            "context": context,
            "prefetch": self.ehr.prefetch(self.templates, self.patient),
        }

    async def send(self, request):
        return await self.post(f"/cds-services/nodule-risk-{request['hook']}", request)

    async def card_for(self, request):
        """The one card, or None. Every answer is held to the specification."""
        response = await self.send(request)
        assert response.status_code == 200, response.text
        check_response(response.json())
        return next(iter(response.json()["cards"]), None)

    async def view(self, user=DOCTOR):
        return await self.card_for(self.request(user=user))

    async def order(self, *drafts, hook="order-sign", user=DOCTOR):
        return await self.card_for(self.request(hook, drafts, user))

    async def feedback(self, card, outcome="overridden", **more):
        item = {"card": card["uuid"], "outcome": outcome, "outcomeTimestamp": self.now.isoformat()}
        return await self.post(f"{VIEW}/feedback", {"feedback": [item | more]})

    async def override(self, card, code=None, **more):
        if code:
            (reason,) = (it for it in card["overrideReasons"] if it["code"] == code)
            more["overrideReason"] = {"reason": reason}
        assert (await self.feedback(card, **more)).status_code == 200

    def accept(self, suggestion):
        """Signs the suggested order, as the EHR would."""
        order = as_draft(suggestion) | {"id": str(uuid.uuid4()), "status": "active"}
        self.ehr.add(order)
        return order


def as_draft(suggestion):
    return suggestion["actions"][0]["resource"] | {"id": "suggested", "intent": "order"}


@asynccontextmanager
async def open_clinic(folder, resources=(), other_sites=(), **site):
    ehr = MockEhr(resources, profile=site.get("profile", "standard"))
    usual = {
        "id": "north",
        "fhir_servers": [BASE],
        "client": {"issuer": ISSUER, "tenant": "north", "jwks": jwk_set(KEY)},
        "deadline_ms": 30_000,
        "write_back": "off",
    }
    database = f"sqlite:///{folder}/ledger.db"
    sites = [usual | it for it in (site, *other_sites)]
    settings = settings_from({"public_url": URL, "database": database, "sites": sites})
    clinic = Clinic(ehr)
    clinic.app = app = create_app(settings, transport=ehr.transport(), clock=lambda: clinic.now)
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=URL) as clinic.http,
    ):
        found = await clinic.http.get("/cds-services", headers=clinic.signed("/cds-services"))
        clinic.templates = found.json()["services"][0]["prefetch"]
        yield clinic


def check_response(body):
    """The rules of CDS Hooks 2.0 for a response, and our own published schema."""
    _RESPONSE.validate(body)
    assert list(body) == ["cards"]
    assert len(body["cards"]) <= 1
    for card in body["cards"]:
        check_nothing_empty(card)
        assert len(card["summary"]) < 140
        assert card["indicator"] in ("info", "warning", "critical")
        assert card["source"]["label"]
        assert uuid.UUID(card["uuid"])
        assert ("selectionBehavior" in card) == ("suggestions" in card)
        assert all({"system", "code", "display"} <= {*it} for it in card["overrideReasons"])
        suggestions = card.get("suggestions", [])
        assert sum(it.get("isRecommended", False) for it in suggestions) <= 1
        for suggestion in suggestions:
            assert uuid.UUID(suggestion["uuid"])
            (action,) = suggestion["actions"]
            assert action["description"]
            assert {"create": "resource", "delete": "resourceId"}[action["type"]] in action
            assert not (action["type"] == "delete" and suggestion.get("isRecommended"))


def check_nothing_empty(value):
    assert value not in (None, "", [], {})
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_nothing_empty(item)
