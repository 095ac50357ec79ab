"""Two sites on one ledger, with the keys of their EHRs and of their identity providers."""

import datetime as dt
import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

from cds_service.auth.signing import SigningKey, client_jwt, jwk_set
from cds_service.config import load_settings
from cds_service.ehr.searches import site_searches
from tests import charts
from tests.rigs.mock_ehr import BASE, MockEhr
from tests.rigs.service import PATIENT_VIEW, SITE, patient_view

OTHER_SITE = "county"
PUBLIC_URL = "https://cds.example.invalid"
AUDITOR = "Practitioner/auditor"
MAIN = "from cds_service.cli import main; main()"
_SITE = """
[[sites]]
id = "{site}"
fhir_servers = ["{fhir_server}"]
write_back = "{write_back}"
deadline_ms = {deadline_ms}
server = {{ conditional_create = false, connections = 64 }}
client = {{ issuer = "https://ehr.{site}.invalid", jwks_file = "{site}.json" }}
identity = {{ issuer = "https://id.{site}.invalid", audience = "audit", jwks_file = "{site}.json" }}
backend = {{ client_id = "{site}", private_key_file = "{site}.pem" }}
"""


@cache
def key_of(site: str) -> SigningKey:
    return SigningKey.generate()


def hook_header(site: str = SITE, path: str = PATIENT_VIEW) -> dict[str, str]:
    token = client_jwt(key_of(site), f"https://ehr.{site}.invalid", PUBLIC_URL + path)
    return {"Authorization": f"Bearer {token}"}


def auditor_header(site: str = SITE, scope: str = "user/*.rs") -> dict[str, str]:
    claims = {"sub": "auditor", "fhirUser": AUDITOR, "scope": scope}
    claims["roles"] = f"nodule-cds.{site}.auditor"
    token = client_jwt(key_of(site), f"https://id.{site}.invalid", "audit", **claims)
    return {"Authorization": f"Bearer {token}"}


class Deployment:
    """With an `ehr` that is listening, assessments are written back to it."""

    def __init__(
        self, folder: Path, database: str, ehr: MockEhr | None = None, deadline_ms: int = 30_000
    ) -> None:
        self.config, self.fhir_server = folder / "sites.toml", ehr.base if ehr else BASE
        text = f'public_url = "{PUBLIC_URL}"\ndatabase = {json.dumps(database)}\n'
        for site in (SITE, OTHER_SITE):
            (folder / f"{site}.json").write_text(json.dumps(jwk_set(key_of(site))))
            (folder / f"{site}.pem").write_text(key_of(site).pem())
            text += _SITE.format(
                site=site,
                fhir_server=self.fhir_server,
                write_back="risk-assessment" if ehr else "off",
                deadline_ms=deadline_ms,
            )
            if ehr:
                ehr.register(site, jwk_set(key_of(site)))
        self.config.write_text(text)
        self.settings = load_settings(self.config)

    def command(self, program: str = MAIN) -> list[str]:
        """For `run_server`."""
        return [sys.executable, "-c", program, "serve", "--config", str(self.config)]

    def call(self, patient: str, size_mm: float = 12) -> dict[str, Any]:
        """A smoker with one solid nodule, scanned last week. The whole chart is prefetched."""
        scan = charts.study(patient, dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7))
        history = [charts.patient(patient), charts.smoking(patient), charts.pack_years(patient, 30)]
        chart = MockEhr([*history, scan, charts.nodule(patient, scan, size_mm)])
        searches = site_searches(self.settings.sites[0])
        prefetch = chart.prefetch({key: it.template for key, it in searches.items()}, patient)
        return patient_view(patient, self.fhir_server) | {"prefetch": prefetch}
