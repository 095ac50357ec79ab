"""Medplum's FHIR server and our service, as two processes, with the calls that an EHR makes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from sqlalchemy import func, select

from cds_service.auth.signing import SigningKey
from cds_service.ledger import Ledger
from cds_service.ledger.schema import outbox
from cds_service.ledger.search import Scope, find_records
from scoring.assessment import Assessment
from tests.charts import Json
from tests.rigs.medplum import Medplum, run_medplum
from tests.rigs.servers import wait_for
from tests.rigs.service import PATIENT_VIEW, SITE, Service, patient_view, run_service

KEY = SigningKey.generate("ES384")


@dataclass(frozen=True)
class Hospital:
    ehr: Medplum
    service: Service
    ledger: Ledger
    client: httpx.Client

    def prefetch(self, patient_id: str) -> Json:
        """Medplum's answer to each template that discovery gives."""
        services = self._send("GET", "/cds-services")["services"]
        (templates,) = (it["prefetch"] for it in services if it["hook"] == "patient-view")
        return {
            key: self.ehr.get(template.replace("{{context.patientId}}", patient_id))
            for key, template in templates.items()
        }

    def view(self, patient_id: str, **more: Json) -> list[Json]:
        """The cards."""
        request = patient_view(patient_id, self.ehr.url) | more
        return self._send("POST", PATIENT_VIEW, request)["cards"]

    def finish_writing(self) -> None:
        """A call commits what it owes the EHR before it replies, so an empty outbox means done."""

        def is_empty() -> bool:
            with self.ledger.database.snapshot() as connection:
                return not connection.scalar(select(func.count()).select_from(outbox))

        wait_for(is_empty, "write-back", seconds=120)

    def risks(self, patient_id: str) -> list[Json]:
        """As Medplum holds them."""
        self.finish_writing()
        return self.ehr.search(f"RiskAssessment?subject=Patient/{patient_id}")

    def written(self) -> list[Json]:
        """Everything that we have put on the server, with its versions."""
        self.finish_writing()
        return self.ehr.search("RiskAssessment") + self.ehr.search("Provenance")

    def remove(self, *resources: Json) -> None:
        for it in resources:
            self.ehr.client.delete(f"{it['resourceType']}/{it['id']}").raise_for_status()

    def assessments(self, patient_id: str) -> list[Assessment]:
        """As the ledger holds them, oldest first."""
        with self.ledger.database.snapshot() as connection:
            page = find_records(connection, Scope(site=SITE, patient=patient_id), ["evaluation"])
        return [it.body.assessment for it in page.items]

    def _send(self, method: str, path: str, body: Json | None = None) -> Json:
        headers = {"Authorization": f"Bearer {self.service.token(KEY, path)}"}
        response = self.client.request(method, path, json=body, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()


@contextmanager
def run_hospital(folder: Path, guideline: str = "fleischner-2017") -> Iterator[Hospital]:
    with (
        run_medplum() as ehr,
        run_service(folder, ehr.url, [KEY], guideline=guideline) as service,
        httpx.Client(base_url=service.url, timeout=60, trust_env=False) as client,
    ):
        client.get("/healthz").raise_for_status()  # The service has made its tables by then.
        with closing(Ledger.open(service.database)) as ledger:
            yield Hospital(ehr, service, ledger, client)


def model_of(risk: Json) -> str:
    return risk["method"]["coding"][0]["code"]


def percent_of(risk: Json) -> float:
    return risk["prediction"][0]["probabilityDecimal"]
