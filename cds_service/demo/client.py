"""The demo EHR as a CDS client: signed calls over HTTP, prefetched as discovery asks."""

import datetime as dt
import uuid
from typing import Any

import httpx
from msgspec import Struct

from cds_service.auth.signing import SigningKey, client_jwt
from cds_service.demo.fhir_server import PATH, Store, bundle
from mappings.fhir.searches import PATIENT_ID

Json = dict[str, Any]

ISSUER = "urn:nodule-cds:demo-ehr"


class Exchange(Struct, frozen=True):
    """One hook call, as it went over the wire but for the token."""

    service: str
    request: Json
    status: int
    response: Json

    @property
    def card(self) -> Json | None:
        return next(iter(self.response.get("cards", ())), None)


class HookClient:
    def __init__(self, url: str, store: Store) -> None:
        self.key = SigningKey.generate("ES384")
        self.fhir_url = url + PATH
        self._url, self._store = url, store

    async def call(self, hook: str, patient: str, user: str) -> Exchange:
        services = (await self._send("/cds-services")).json()["services"]
        service = next(it for it in services if it["hook"] == hook)
        context: Json = {"userId": user, "patientId": patient}
        if hook != "patient-view":
            drafts = self._store.find("ServiceRequest", patient=patient, status="draft")
            context["draftOrders"] = bundle("collection", drafts)
            if hook == "order-select":
                context["selections"] = [f"ServiceRequest/{it['id']}" for it in drafts[-1:]]
        request = {
            "hook": hook,
            "hookInstance": str(uuid.uuid4()),
            "fhirServer": self.fhir_url,
            "context": context,
            "prefetch": {
                key: self._store.query(template.replace(PATIENT_ID, patient))
                for key, template in service["prefetch"].items()
            },
        }
        authorization = {
            "access_token": self._store.token,
            "token_type": "Bearer",
            "expires_in": 300,
            "scope": "user/*.rs user/RiskAssessment.cu",
            "subject": "nodule-cds",
        }
        path = f"/cds-services/{service['id']}"
        response = await self._send(path, request | {"fhirAuthorization": authorization})
        return Exchange(path, request, response.status_code, response.json())

    async def feed_back(self, exchange: Exchange, card: Json, **outcome: object) -> None:
        now = dt.datetime.now(dt.UTC).isoformat()
        feedback = {"card": card["uuid"], "outcomeTimestamp": now, **outcome}
        (
            await self._send(f"{exchange.service}/feedback", {"feedback": [feedback]})
        ).raise_for_status()

    async def _send(self, path: str, body: Json | None = None) -> httpx.Response:
        url = self._url + path
        headers = {"authorization": f"Bearer {client_jwt(self.key, ISSUER, url)}"}
        # A proxy named in the environment could not reach our loopback.
        async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
            return await client.request("POST" if body else "GET", url, json=body, headers=headers)
