"""The lines of the hook benchmark: which server gets which calls, and what it must answer."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from benchmarks.measure import Call, Case
from benchmarks.stage import KEYS, Stage
from benchmarks.workload import Patient, new_patient, peers_cards
from tests.charts import Json
from tests.rigs.servers import wait_for
from tests.rigs.service import PATIENT_VIEW, patient_view

RESOURCES_AHEAD = 4000  # in the calls that are made ready at once


def _ours(patient: Patient, cards: list[Json]) -> bool:
    if not patient.facts:
        return cards == []
    summary = cards[0]["summary"] if len(cards) == 1 else ""
    return f"{patient.facts['size_mm']} mm" in summary and "%" in summary


def _peers(patient: Patient, cards: list[Json]) -> bool:
    return cards == peers_cards(patient)


def _floors(_patient: Patient, cards: list[Json]) -> bool:
    return cards == []


@dataclass(frozen=True)
class Line:
    """`server` is one of `Stage`'s."""

    label: str
    server: str
    is_right: Callable[[Patient, list[Json]], bool] = _ours
    path: str = PATIENT_VIEW
    nodule: str | None = "coded"
    repeated: bool = False
    prefetch: bool = True
    algorithm: str | None = None

    def case(self, stage: Stage, resources: int) -> Case:
        server = stage.server(self.server)
        next_patient = cache(new_patient) if self.repeated else new_patient
        owed: set[str] = set()

        def next_call() -> Call:
            patient = next_patient(resources, self.nodule)
            body = json.dumps(patient_view(patient.id, stage.ehr.url)).encode()
            if self.prefetch:
                body = b'%b,"prefetch":%b}' % (body[:-1], patient.prefetch())
            else:
                stage.ehr.hold(patient)
            if self.server == "writing":
                owed.add(patient.id)
            token = self.algorithm and server.token(KEYS[self.algorithm], self.path)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return Call(self.path, body, lambda it: self.is_right(patient, it["cards"]), headers)

        def finish() -> None:
            wait_for(lambda: owed <= stage.ehr.subjects, "every patient's RiskAssessment")

        at_once = max(1, RESOURCES_AHEAD // resources) if self.prefetch else 1
        return Case(server, next_call, finish, at_once)


_HEALTHCHAIN = {"server": "healthchain", "is_right": _peers, "path": f"/cds{PATIENT_VIEW}"}
LINES = {
    "floor": Line("Floor: read the body, return a constant", "floor", _floors),
    "healthchain": Line("HealthChain, raw dicts", **_HEALTHCHAIN),
    "healthchain-no-nodule": Line("HealthChain, no nodule", nodule=None, **_HEALTHCHAIN),
    "fhir-resources": Line("FastAPI with fhir.resources", "fhir-resources", _peers),
    "first": Line("Nodule CDS: first call, coded nodule", "open"),
    "no-nodule": Line("Nodule CDS: no nodule", "open", nodule=None),
    "repeated": Line("Nodule CDS: repeated call", "open", repeated=True),
    "text": Line("Nodule CDS: first call, report text", "open", nodule="text"),
    "write-back": Line("Nodule CDS: first call, write-back on", "writing"),
    "rs384": Line("Nodule CDS: first call, JWT (RS384)", "signed", algorithm="RS384"),
    "es384": Line("Nodule CDS: first call, JWT (ES384)", "signed", algorithm="ES384"),
    "no-prefetch": Line("Nodule CDS: first call, no prefetch", "open", prefetch=False),
}
