"""The real `nodule-cds serve` process with one site, and the EHR's side of a hook call."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from tests.rigs.servers import NODULE_CDS, Server, free_port, run_server

SITE = "general"
ISSUER = "https://ehr.example.invalid"
PATIENT_VIEW = "/cds-services/nodule-risk-patient-view"
CONFIG = """
public_url = "http://127.0.0.1:{port}"

[[sites]]
id = "{site}"
fhir_servers = ["{fhir_server}"]
write_back = "{write_back}"
deadline_ms = 30000  # so that a busy machine cannot change an answer
policy = {{ guideline = "{guideline}" }}
client = {{ issuer = "{issuer}", jwks_file = "jwks.json" }}
"""


@dataclass(frozen=True)
class Service(Server):
    database: str

    def token(self, key: SigningKey, path: str) -> str:
        return client_jwt(key, ISSUER, self.url + path)


@contextmanager
def run_service(
    folder: Path,
    fhir_server: str,
    keys: Sequence[SigningKey],
    *,
    guideline: str = "fleischner-2017",
    write_back: str = "risk-assessment",
    **popen_options: Any,
) -> Iterator[Service]:
    """Its configuration and its ledger are kept in `folder`."""
    port, config, database = free_port(), folder / "site.toml", f"sqlite:///{folder / 'ledger.db'}"
    site = {"site": SITE, "issuer": ISSUER, "guideline": guideline, "write_back": write_back}
    config.write_text(CONFIG.format(port=port, fhir_server=fhir_server, **site))
    (folder / "jwks.json").write_text(json.dumps(jwk_set(*keys)))
    command = [NODULE_CDS, "serve", "--config", config, "--database", database]
    with run_server(command, port=port, **popen_options) as server:
        yield Service(server.port, server.pid, database)


def patient_view(patient_id: str, fhir_server: str) -> dict[str, Any]:
    """A request without prefetch."""
    return {
        "hook": "patient-view",
        "hookInstance": str(uuid.uuid4()),
        "context": {"userId": "Practitioner/doctor", "patientId": patient_id},
        "fhirServer": fhir_server,
        "fhirAuthorization": {
            "access_token": "made-up",
            "token_type": "Bearer",
            "expires_in": 300,
            "scope": "user/*.read user/RiskAssessment.write user/Provenance.write",
            "subject": "nodule-cds",
        },
    }
