"""The demo EHR's authorisation server, which is also its identity provider.

It asks for no password: whoever comes is the synthetic clinician, auditor or navigator.
"""

import secrets
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from cds_service.auth.signing import client_jwt, jwk_set
from cds_service.demo.clinic import USER, Clinic
from cds_service.demo.fhir_server import PATH as FHIR_PATH
from cds_service.demo.fhir_server import Json
from cds_service.demo.patients import STORIES
from cds_service.errors import RefusalError
from cds_service.pages.form import posted
from cds_service.pages.render import page
from cds_service.serving.replies import json_response
from cds_service.smart.flow import challenge_of
from cds_service.smart.registration import CALLBACK_PATH, LAUNCH_PATH, STAFF_CALLBACK_PATH

PATH = "/demo/auth"
APP, STAFF, BACKEND = "nodule-cds", "nodule-cds-staff", "nodule-cds-backend"
SITE = "demo"
_CAPABILITIES = ("launch-ehr", "launch-standalone", "client-public", "sso-openid-connect")


class SignIn:
    def __init__(self, url: str, clinic: Clinic) -> None:
        self.issuer, self._url, self._clinic = url + PATH, url, clinic
        self._launches: dict[str, Json] = {}
        self._codes: dict[str, tuple[dict[str, str], Json]] = {}

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)
        router.get(f"{FHIR_PATH}/.well-known/smart-configuration")(self._discovery)
        router.get(f"{PATH}/.well-known/openid-configuration")(self._discovery)
        router.get(f"{PATH}/jwks")(self._keys)
        router.get(f"{PATH}/authorize")(self._authorize)
        router.post(f"{PATH}/token")(self._token)
        return router

    def launch(self, patient: str, link: Json | None) -> str:
        """The address that opens a card's link, or without one, the app."""
        link, name = link or {"url": self._url + LAUNCH_PATH}, secrets.token_urlsafe(12)
        self._launches[name] = {"patient": patient, "appContext": link.get("appContext")}
        return f"{link['url']}?{urlencode({'iss': self._clinic.client.fhir_url, 'launch': name})}"

    async def _discovery(self) -> Response:
        found = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "jwks_uri": f"{self.issuer}/jwks",
            "code_challenge_methods_supported": ["S256"],
            "capabilities": _CAPABILITIES,
        }
        return json_response(found)

    async def _keys(self) -> Response:
        return json_response(jwk_set(self._clinic.client.key))

    async def _authorize(self, request: Request) -> Response:
        asked, visits = dict(request.query_params), self._clinic.visits
        back = {APP: CALLBACK_PATH, STAFF: STAFF_CALLBACK_PATH}.get(asked.get("client_id", ""))
        if not back or asked.get("redirect_uri") != self._url + back:
            raise RefusalError(400, "The demo EHR knows no such client and redirect_uri")
        context: Json | None
        if asked["client_id"] == STAFF:
            context = {}
        elif "launch" in asked:
            context = self._launches.pop(asked["launch"], None)
        elif asked.get("story") in visits:
            context = {"patient": visits[asked["story"]].patient}
        else:
            links = [(f"?{urlencode(asked | {'story': it})}", STORIES[it].title) for it in visits]
            text = "This is the demo EHR. All of its patients are synthetic."
            return page("choose.html", title="Choose a patient", text=text, links=links)
        answer = {"error": "invalid_request"}
        if context is not None:
            answer = {"code": secrets.token_urlsafe()}
            self._codes[answer["code"]] = asked, context
        query = urlencode(answer | {"state": asked.get("state", "")})
        return RedirectResponse(f"{asked['redirect_uri']}?{query}", 302)

    async def _token(self, request: Request) -> Response:
        form = await posted(request)
        if form.get("grant_type") == "client_credentials":
            return json_response({"access_token": self._clinic.store.token, "token_type": "Bearer"})
        asked, context = self._codes.pop(form.get("code", ""), ({}, {}))
        if asked.get("code_challenge") != challenge_of(form.get("code_verifier", "")):
            return json_response({"error": "invalid_grant"}, 400)
        client, key = asked["client_id"], self._clinic.client.key
        role = "navigator" if "navigator" in asked.get("scope", "") else "auditor"
        user = USER if client == APP else f"Practitioner/synthetic-{role}"
        roles = [] if client == APP else [f"nodule-cds.{SITE}.{role}"]
        claims = {"sub": user, "fhirUser": user, "nonce": asked.get("nonce"), "roles": roles}
        grant = {
            "access_token": self._clinic.store.token if client == APP else secrets.token_urlsafe(),
            "token_type": "Bearer",
            "expires_in": 3600,
            "scope": asked.get("scope", ""),
            "id_token": client_jwt(key, self.issuer, client, **claims),
        }
        return json_response(grant | context)
