"""A navigator at a ward's worklist, without a browser."""

import datetime as dt
import json
from functools import partial
from types import SimpleNamespace

from cds_service.auth.signing import client_jwt, jwk_set
from cds_service.smart.staff import SignedIn
from cds_service.smart.vault import Locker, new_secret
from tests import charts
from tests.cds_service.hooks.clinic import ISSUER, KEY, PATIENT, VIEW
from tests.cds_service.pages.ward import Tab
from tests.rigs.mock_ehr import BASE, TOKEN
from tests.rigs.service import patient_view

NURSE, OTHER = "Practitioner/nurse", "Practitioner/other"
SITE = {
    "identity": {
        "issuer": "https://login.example.invalid",
        "audience": "audit",
        "jwks": jwk_set(KEY),
        "sign_in": {"client_id": "us"},
    },
    "backend": {"client_id": "backend", "private_key": KEY.pem(), "token_url": f"{BASE}/token"},
}
PERSON = {
    "name": [{"given": ["Zoë"], "family": "Synthetic"}],
    "identifier": [{"type": charts.concept(f"{charts.HL7}/v2-0203", "MR"), "value": "MRN77042"}],
    "telecom": [{"system": "phone", "value": "202-555-0142"}],
    "generalPractitioner": [{"display": "Dr Example"}],
}


def named(resources, patient=PATIENT, **person):
    """The chart with contact details, and as another patient's."""
    whole = [it | PERSON | person if it["resourceType"] == "Patient" else it for it in resources]
    return json.loads(json.dumps(whole).replace(PATIENT, patient))


def view(ward, patient=PATIENT):
    """Calls the hook, and gives its cards."""
    request = patient_view(patient, BASE)
    request["fhirAuthorization"]["access_token"] = TOKEN
    headers = {"authorization": f"Bearer {client_jwt(KEY, ISSUER, ward.url + VIEW)}"}
    return ward.http.post(VIEW, json=request, headers=headers).json().get("cards")


def sign_in(ward, user=NURSE, site="north", role="navigator"):
    """The cookie's secret. It lasts as long as any test's clock runs."""
    locker = Locker(ward.runtime, SignedIn, f"{site} {role}", new_secret())
    until = ward.now + dt.timedelta(days=9999)
    ward.portal.call(partial(locker.put, SignedIn(user, until), until))
    return locker.secret


class Desk(Tab):
    def __init__(self, ward, user=NURSE, site="north"):
        headers = {"cookie": f"navigator={sign_in(ward, user, site)}"}
        super().__init__(
            ward.http, SimpleNamespace(path=f"/staff/{site}/worklist", headers=headers)
        )

    def home(self, tab="open"):
        return self.go(f"{self.entry.path}?tab={tab}")

    def states(self, tab="open"):
        """Of each row. The tab's count comes from the index, and must agree."""
        found = [it.text() for it in self.home(tab).page.css("td.state .tag")]
        assert self.words("[aria-current] .tag") == str(len(found))
        return found

    def names(self):
        return [it.text() for it in self.page.css("tbody th a")]

    def first(self, tab="open"):
        return self.go(self.home(tab).page.css_first("tbody th a").attrs["href"])

    def press(self, act):
        return self.submit("#owning", act=act)

    def share(self):
        return self.home().words(".share summary")
