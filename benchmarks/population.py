"""A synthetic bulk export: 50 resources a patient, in shuffled files of 2,500 patients by type.

Three patients in ten have a chest CT with a dictated report, and one in ten has a nodule in it.
Half of those nodules are also coded, and a fifth were seen on an earlier scan too.
"""

import base64
import datetime as dt
import gzip
import json
import random
import uuid
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from benchmarks import workload
from tests import charts
from tests.charts import Json

AS_OF = dt.date(2026, 6, 15)
RESOURCES = 50
PATIENTS_PER_FILE = 2_500
CLEAR = "There is no pulmonary nodule (series 3, image {image})."
_WHO = workload.PLACEHOLDER


def write_export(folder: Path, patients: int, *, zipped: bool) -> None:
    folder.mkdir(parents=True)
    firsts = range(0, patients, PATIENTS_PER_FILE)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write_part, folder, patients, zipped), firsts))


def _write_part(folder: Path, patients: int, zipped: bool, first: int) -> None:
    chance = random.Random(first)
    files: dict[str, list[str]] = defaultdict(list)
    for number in range(first, min(first + PATIENTS_PER_FILE, patients)):
        name = str(uuid.UUID(int=chance.getrandbits(128)))
        own = [(it["resourceType"], _line(it)) for it in _own(name, number, chance)]
        others = chance.sample(_background(), RESOURCES - len(own))
        for kind, line in own + others:
            files[kind].append(line.replace(_WHO, name))
    for kind, lines in files.items():
        chance.shuffle(lines)
        data = "".join(lines).encode()
        path = folder / f"{kind}.{first // PATIENTS_PER_FILE:04}.ndjson{'.gz' * zipped}"
        path.write_bytes(gzip.compress(data, 1) if zipped else data)


def _own(name: str, number: int, chance: random.Random) -> list[Json]:
    born = AS_OF - dt.timedelta(days=chance.randint(45 * 366, 80 * 365))
    found = [
        charts.patient(name, born, chance.choice(["female", "male"])),
        charts.smoking(name, chance.choice(["current", "former"])),
        charts.pack_years(name, chance.randint(5, 80)),
        *[charts.family(name)] * (number % 7 == 0),
    ]
    if number % 10 >= 3:
        return found
    size = chance.randint(4, 28) if number % 10 == 0 else None
    lobe, days = chance.choice(list(workload.LOBE_NAMES)), chance.randint(2, 700)
    for days_ago in (days, days + 200)[: 1 + (number % 50 == 0)]:
        scan = charts.study(name, AS_OF - dt.timedelta(days=days_ago))
        coded = [charts.nodule(name, scan, size, lobe=lobe)] if number % 20 == 0 else []
        text = base64.b64encode(_report(name, size, lobe, chance).encode()).decode()
        form = [{"contentType": "text/plain", "data": text}]
        found += [scan, *coded, charts.report(name, scan, *coded, presentedForm=form)]
    return found


def _report(name: str, size: int | None, lobe: str, chance: random.Random) -> str:
    text = workload.REPORT
    if size is None:
        start, end = text.index("There is a {size}"), text.index(" No consolidation")
        text = text[:start] + CLEAR + text[end : text.index("Solid {size}")] + "No acute finding."
    return text.format(
        patient=name,
        size=size,
        lobe=workload.LOBE_NAMES[lobe],
        margin=chance.choice(["smooth", "spiculated"]),
        image=chance.randint(20, 200),
        cyst=chance.randint(5, 30),
    )


@cache
def _background() -> list[tuple[str, str]]:
    """Laboratory results and their reports, notes, diagnoses, procedures and orders: unrelated."""
    resources = [
        *map(workload._laboratory_result, range(3_200)),
        *map(_note, range(200)),
        *map(workload._problem, range(900)),
        *(_other("DiagnosticReport", number) for number in range(300)),
        *(_other("Procedure", number) for number in range(200)),
        *(_other("ServiceRequest", number) for number in range(200)),
    ]
    return [(it["resourceType"], _line(it)) for it in resources]


def _other(kind: str, number: int) -> Json:
    resource = workload._laboratory_result(number)
    kept = {name: resource[name] for name in ("subject", "code", "meta", "encounter")}
    kept |= {"resourceType": kind, "id": f"{_WHO}-{number}", "status": "completed"}
    if kind != "DiagnosticReport":
        return kept
    category = [charts.concept(f"{charts.HL7}/v2-0074", "LAB")]
    return kept | {"status": "final", "category": category, "result": [charts.reference(resource)]}


def _note(number: int) -> Json:
    note = _other("DocumentReference", number) | {"status": "current"}
    del note["code"]
    visit = note.pop("encounter")
    return note | {
        "type": charts.concept(charts.LOINC, "11506-3", "Progress note"),
        "context": {"encounter": [visit]},
        "content": [{"attachment": {"contentType": "text/html", "url": f"Binary/{note['id']}"}}],
    }


def _line(resource: Json) -> str:
    return json.dumps(resource, separators=(",", ":")) + "\n"
