"""Medplum behind oidc-provider, and two of our processes on one ledger."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import httpx

from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from tests.charts import Json
from tests.rigs.medplum import Medplum, run_medplum
from tests.rigs.node import NodeScript, run_node
from tests.rigs.servers import NODULE_CDS, free_port, run_server
from tests.rigs.service import PATIENT_VIEW, patient_view

KEY = SigningKey.generate("ES384")
SECRET = "a secret: with + and % & ="
DOCTOR = "Practitioner/doctor"
# Each site is another kind of client, and its name is the client's id.
SITES = {
    "public": "",
    "framed": 'frame_ancestors = ["{auth}"]',
    "secret": 'client_secret_file = "secret"',
    "signed": 'private_key_file = "key.pem"',
    "v1": "[sites.server]\nscope_version = 1",
}
_SITE = """
[[sites]]
id = "{site}"
fhir_servers = ["{auth}/ehr/{site}"]
deadline_ms = 30000
client = {{ issuer = "{site}", jwks_file = "jwks.json" }}
[sites.identity]
issuer = "{auth}"
audience = "{site}"
jwks_url = "{auth}/jwks"
sign_in = {{ client_id = "staff", client_secret_file = "secret" }}
[sites.smart]
client_id = "{site}"
"""


@dataclass(frozen=True)
class SmartHospital:
    """`url` is the public one. `replica` is the other process."""

    ehr: Medplum
    auth: str
    url: str
    replica: str
    folder: Path
    _script: NodeScript

    def card(self, patient: str, site: str = "public") -> Json | None:
        headers = {"Authorization": f"Bearer {client_jwt(KEY, site, self.url + PATIENT_VIEW)}"}
        call = patient_view(patient, f"{self.auth}/ehr/{site}")
        with httpx.Client(trust_env=False, timeout=60) as client:
            reply = client.post(self.url + PATIENT_VIEW, json=call, headers=headers)
        return next(iter(reply.raise_for_status().json()["cards"]), None)

    def sign_in(self, user: str = DOCTOR, **more: object) -> str:
        """Whoever comes to the authorisation server next is this user. Gives a launch id."""
        return self._script.ask({"user": user, "reply": {}} | more)

    def launch(self, patient: str, site: str = "public", link: Json | None = None, **more) -> str:
        """The address that an EHR opens."""
        link = link or {"url": f"{self.url}/smart/launch"}
        name = self.sign_in(
            reply={"patient": patient, "appContext": link.get("appContext")}, **more
        )
        return f"{link['url']}?{urlencode({'iss': f'{self.auth}/ehr/{site}', 'launch': name})}"


@contextmanager
def run_smart_hospital(folder: Path) -> Iterator[SmartHospital]:
    with ExitStack() as stack:
        script = stack.enter_context(run_node("auth_server.mjs"))
        ehr, auth, port = stack.enter_context(run_medplum()), script.read_line(), free_port()
        url = f"http://127.0.0.1:{port}"
        config = f'public_url = "{url}"\n' + "".join(
            (_SITE + more).format(site=site, auth=auth) for site, more in SITES.items()
        )
        files = {"jwks.json": json.dumps(jwk_set(KEY)), "key.pem": KEY.pem(), "secret": SECRET}
        for name, text in (files | {"cds.toml": config}).items():
            (folder / name).write_text(text + "\n")
        command = [NODULE_CDS, "serve", "--config", folder / "cds.toml"]
        command += ["--database", f"sqlite:///{folder / 'ledger.db'}"]
        log = stack.enter_context((folder / "log").open("a"))
        stack.enter_context(run_server(command, port=port, stdout=log, stderr=log))
        keys = httpx.get(f"{url}/smart/jwks.json", trust_env=False, timeout=60).json()
        replica = stack.enter_context(run_server(command, stdout=log, stderr=log))
        script.ask({"fhir": ehr.url, "clients": _clients(url, keys)})
        yield SmartHospital(ehr, auth, url, replica.url, folder, script)


def _clients(url: str, keys: Json) -> list[Json]:
    secret = {"token_endpoint_auth_method": "client_secret_basic", "client_secret": SECRET}
    special = {
        "secret": secret,
        "signed": {"token_endpoint_auth_method": "private_key_jwt", "jwks": keys},
        "staff": secret | {"redirect_uris": [f"{url}/staff/callback"]},
    }
    usual = {
        "token_endpoint_auth_method": "none",
        "redirect_uris": [f"{url}/smart/callback"],
        "grant_types": ["authorization_code", "refresh_token"],
    }
    return [usual | {"client_id": it} | special.get(it, {}) for it in (*SITES, "staff")]
