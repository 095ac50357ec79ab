"""Synthetic patients whose charts hold a given number of resources, and differ from each other."""

import base64
import datetime as dt
import json
import random
import uuid
from dataclasses import dataclass
from functools import cache

from benchmarks.peers import job
from mappings.fhir.searches import SEARCHES
from tests import charts
from tests.charts import Json

CONDITION_SHARE = 0.2
BACKGROUNDS = 8  # of each size; a patient gets one of them, under the patient's own ids
PLACEHOLDER = "PATIENT-ID"
LOBE_NAMES = {"RUL": "right upper", "RLL": "right lower", "LUL": "left upper", "LLL": "left lower"}
REPORT = """EXAM: CT chest without contrast. Accession {patient}.

INDICATION: Cough for several weeks.

COMPARISON: None.

TECHNIQUE: Helical images from the lung apices to the adrenal glands, with coronal reformats.

FINDINGS:
Lungs: There is a {size} mm solid nodule in the {lobe} lobe (series 3, image {image}). Its margin
is {margin}. No consolidation. The central airways are patent.
Pleura: No effusion or pneumothorax.
Mediastinum: No enlarged lymph nodes. The heart is normal in size. No pericardial effusion.
Upper abdomen: A {cyst} mm cyst in the left kidney. The adrenal glands are normal.
Bones: Mild degenerative change of the thoracic spine. No aggressive lesion.

IMPRESSION:
Solid {size} mm nodule in the {lobe} lobe.
"""

_chance = random.Random(0)


@dataclass(frozen=True)
class Patient:
    """`results` holds the JSON for each prefetch key. `facts` are the arguments of `job.card`."""

    id: str
    results: dict[str, bytes]
    facts: Json | None

    def prefetch(self) -> bytes:
        return b"{%b}" % b",".join(b'"%b":%b' % (k.encode(), v) for k, v in self.results.items())


def new_patient(resources: int, nodule: str | None = "coded") -> Patient:
    """`nodule` is "coded", "text" or None. Every nodule needs a next step, and so a card."""
    name, today = str(uuid.uuid4()), dt.datetime.now(dt.UTC).date()
    born = today - dt.timedelta(days=_chance.randint(50 * 366, 75 * 365))
    smoking, pack_years = _chance.choice(["current", "former"]), _chance.randint(10, 80)
    size_mm, lobe = _chance.randint(9, 28), _chance.choice(list(LOBE_NAMES))
    margin = _chance.choice(["smooth", "spiculated"])
    scan = charts.study(name, today - dt.timedelta(days=_chance.randint(2, 25)))
    found: dict[str, list[Json]] = {key: [] for key in SEARCHES if key != "patient"}
    found["smoking"] = [charts.smoking(name, smoking), charts.pack_years(name, pack_years)]
    if nodule == "coded":
        coded = charts.nodule(name, scan, size_mm, lobe=lobe, margin=margin)
        found |= {"studies": [scan], "nodules": [coded]}
    elif nodule == "text":
        other = {"image": _chance.randint(20, 200), "cyst": _chance.randint(5, 30)}
        text = REPORT.format(
            patient=name, size=size_mm, lobe=LOBE_NAMES[lobe], margin=margin, **other
        )
        form = {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}
        found |= {"studies": [scan], "reports": [charts.report(name, scan, presentedForm=[form])]}

    entries = {key: [_entry(it) for it in results] for key, results in found.items()}
    others = resources - 1 - sum(map(len, found.values()))
    conditions = round(resources * CONDITION_SHARE)
    background = _background(others - conditions, conditions, _chance.randrange(BACKGROUNDS))
    for key, text in background.items():
        entries[key].append(text.replace(PLACEHOLDER.encode(), name.encode()))
    results = {key: _searchset(parts) for key, parts in entries.items()}
    results["patient"] = _json(charts.patient(name, born, _chance.choice(["female", "male"])))
    facts = {
        "birth_year": born.year,
        "smoking_code": charts.SMOKING[smoking],
        "pack_years": pack_years,
        "size_mm": size_mm,
    }
    return Patient(name, results, facts if nodule else None)


def peers_cards(patient: Patient) -> list[Json]:
    return [job.card(**patient.facts)] if patient.facts else []


@cache
def _background(observations: int, conditions: int, _variant: int) -> dict[str, bytes]:
    """Entries that say nothing of a nodule, as from a server that ignores our `code` filter."""
    return {
        "nodules": b",".join(_entry(_laboratory_result(n)) for n in range(observations)),
        "conditions": b",".join(_entry(_problem(n)) for n in range(conditions)),
    }


def _laboratory_result(number: int) -> Json:
    test = _chance.randrange(1500, 2500)
    name = f"Synthetic analyte {test} [Mass/volume] in Serum or Plasma"
    return charts.observation(
        PLACEHOLDER,
        f"result-{number}",
        charts.concept(charts.LOINC, f"{test}-{test % 10}", name) | {"text": name},
        _some_time(),
        category=[charts.concept(f"{charts.HL7}/observation-category", "laboratory", "Laboratory")],
        valueQuantity=charts.quantity(round(_chance.uniform(1, 200), 1), "mg/dL"),
        referenceRange=[{"high": charts.quantity(100, "mg/dL")}],
        issued=_some_time(),
        **_bookkeeping("observation-lab"),
    )


def _problem(number: int) -> Json:
    code = f"{_chance.choice('HIKLMN')}{_chance.randint(10, 29)}.{_chance.randrange(10)}"
    return charts.condition(
        PLACEHOLDER,
        code,
        _some_time(),
        display=f"Synthetic problem {code}",
        id=f"{PLACEHOLDER}-problem-{number}",
        recordedDate=_some_time(),
        **_bookkeeping("condition-problems-health-concerns"),
    )


def _bookkeeping(profile: str) -> Json:
    url = f"http://hl7.org/fhir/us/core/StructureDefinition/us-core-{profile}"
    return {
        "meta": {"versionId": "1", "lastUpdated": _some_time(), "profile": [url]},
        "encounter": {"reference": f"Encounter/{_chance.getrandbits(64):x}"},
    }


def _some_time() -> str:
    return dt.datetime.fromtimestamp(
        _chance.randint(1_400_000_000, 1_700_000_000), dt.UTC
    ).isoformat()


def _entry(resource: Json) -> bytes:
    url = f"https://ehr.example.invalid/fhir/{resource['resourceType']}/{resource['id']}"
    return _json({"fullUrl": url, "resource": resource, "search": {"mode": "match"}})


def _searchset(entries: list[bytes]) -> bytes:
    rest = b',"entry":[%b]' % b",".join(entries) if entries else b""
    return b'{"resourceType":"Bundle","type":"searchset"%b}' % rest


def _json(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
