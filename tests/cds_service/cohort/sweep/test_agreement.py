"""The sweep gives what the hook gives, and its filter changes nothing."""

import base64
import datetime as dt
import json
import random

import msgspec
import pytest

from cds_service.cohort.executor import Executor
from cds_service.cohort.sweep import files, grouping, notes, wanted
from cds_service.cohort.sweep.charts import Reader
from cds_service.cohort.sweep.run import Export, Sweep
from cds_service.config import site_from
from cds_service.demo.patients import STORIES, chart_of, concept
from cds_service.ehr.searches import site_searches
from cds_service.hooks import call
from mappings.fhir.reader import Record
from mappings.fhir.searches import searches_for
from mappings.terminology import Code, Terminology
from mappings.terminology.tables import TABLES
from mappings.worklist import rows_of
from scoring.follow_up import follow_up
from scoring.policy import Policy
from tests import charts
from tests.cds_service.cohort.sweep.sweeping import DAY, named, sweep, write_export
from tests.cds_service.hooks.clinic import BASE, START, open_clinic
from tests.cds_service.hooks.records import dictated, smoker
from tests.cds_service.hooks.test_scenarios import SCENARIOS


def reads_of(folder, resources, reader, known=()):
    folder.mkdir()
    paths = sorted(write_export(folder / "export", resources).iterdir())
    with Executor(1) as executor:
        swept = Sweep(Export(paths, START), reader, executor, folder / "work", None)
        swept.find(known)
        return {it.chart.patient: it for _, batch in swept.read() for it in batch}


@pytest.mark.anyio
@pytest.mark.parametrize("guideline", ["fleischner-2017", "bts-2015"])
async def test_every_demo_and_scenario_patient_gets_what_the_hook_gives(
    tmp_path, monkeypatch, guideline
):
    patients = {f"demo-{name}": chart_of(it, f"demo-{name}", DAY) for name, it in STORIES.items()}
    for number, scenario in enumerate(SCENARIOS):
        patients[f"case{number}"] = named(f"case{number}", scenario.chart)
    everything = [it for chart in patients.values() for it in chart]
    site = site_from({"id": "north", "fhir_servers": [BASE]})
    reader = Reader(DAY, site.terminology, site_searches(site))
    reads = reads_of(tmp_path / "reads", everything, reader)
    rows = sweep(tmp_path, tmp_path / "reads/export", "--guideline", guideline).rows

    calls, record = {}, call._record
    monkeypatch.setattr(call, "_record", lambda it, book: record(calls.setdefault(0, it), book))
    expected, policy = [], Policy(guideline)
    async with open_clinic(tmp_path, policy={"guideline": guideline}) as clinic:
        ledger = clinic.app.state.runtime.ledger
        for clinic.patient, chart in patients.items():
            clinic.ehr.resources.clear()
            clinic.ehr.add(*chart)
            await clinic.send(clinic.request())
            seen = calls.pop(0)
            last = await ledger.for_patient(
                "north", clinic.patient, lambda it: it.last_complete(), timeout=60
            )
            if last:
                read = reads[clinic.patient]
                assert (read.chart, read.care) == (seen.chart, seen.care)
                statuses = follow_up(last.assessment, seen.care, (), START, policy)
                expected += rows_of(last.assessment, statuses, seen.care, DAY)

    assert len(expected) > 80
    assert sorted(rows, key=_key) == sorted(json.loads(msgspec.json.encode(expected)), key=_key)


def _key(row):
    return row["patient"], row["nodule"]


def test_a_report_that_only_its_study_shows_to_be_of_the_chest_is_read(tmp_path):
    """The scan's other report is of the head, and this one has a code that says nothing."""
    study, report = dictated(-10, "FINDINGS: A 12 mm solid nodule in the right upper lobe.")
    report |= {"code": charts.concept("urn:north", "4711"), "category": []}
    report["imagingStudy"] = [{"reference": f"ImagingStudy/{study['id']}"}]
    head = report | {"id": "head", "code": {"text": "CT head"}}
    folder = write_export(tmp_path / "export", [*smoker(), study, report, head])
    assert sweep(tmp_path, folder).row["description"] == "12 mm solid RUL nodule"


LOCAL = [
    (Code("urn:north", f"{table}-{number}"), row.code)
    for table in ("imaging_observations", "nodule_questions", "report_categories", "exams")
    for number, row in enumerate(TABLES[table])
] + [(Code("urn:north", "spot"), Code(charts.ICD10, "R91.1"))]
WORDS = ["Lung nodule", "pulmonary nodules", "CT chest", "XR knee", "Sodium", "Progress note"]
TEXTS = ["FINDINGS: A 9 mm nodule in the left upper lobe.", "The lungs are clear.", "Lung-RADS 4A"]


def any_concept(rng, *tables):
    """Mostly one with a meaning in these tables: standard, local, or only in words."""
    table = rng.choice([*tables, *tables, *TABLES] if rng.random() < 0.2 else tables)
    code = rng.choice(TABLES[table]).code
    return rng.choice(
        [
            *[concept(code._replace(code=code.code.rstrip("*")))] * 4,
            charts.concept(*rng.choice(LOCAL)[0][:2]),
            charts.concept("urn:north", "spot"),
            charts.concept("urn:north", "unmapped"),
            {"text": rng.choice(WORDS)},
            rng.choice([{"coding": "malformed"}, {}]),
        ]
    )


def any_resource(rng, patient, number, others):
    def link():
        return charts.reference(rng.choice(others)) if others else {"reference": "Observation/no"}

    def some(*tables):
        return any_concept(rng, *tables)

    when = (DAY - dt.timedelta(days=rng.choice([5, 5, 200]))).isoformat()
    text = {
        "contentType": "text/plain",
        "data": base64.b64encode(rng.choice(TEXTS).encode()).decode(),
    }
    size = {"valueQuantity": charts.quantity(9), "component": [charts.measured("RDE1302", 9)]}
    sized = {"effectiveDateTime": when, "bodySite": some("nodule_answers")} | size
    kind, fields, optional = rng.choice(
        [
            ("Observation", {"code": some("imaging_observations", "nodule_questions")} | sized,
             {"hasMember": [link()], "focus": [link()], "derivedFrom": [link()]}),
            ("Observation", {"code": some("smoking_questions", "qualifiers")},
             {"valueCodeableConcept": some("imaging_observations", "smoking_statuses"),
              "valueString": rng.choice(TEXTS), "hasMember": [link()]}),
            ("Condition", {"code": some("conditions")}, {"onsetDateTime": when}),
            ("DiagnosticReport", {"code": some("exams", "orders"), "effectiveDateTime": when},
             {"category": [some("report_categories")], "presentedForm": [text], "result": [link()],
              "imagingStudy": [link()], "conclusionCode": [some("conditions")]}),
            ("DocumentReference", {"content": [{"attachment": text}], "date": when},
             {"type": some("report_categories", "exams"), "category": [some("report_categories")],
              "context": {"event": [some("exams")], "related": [link()]}}),
            ("ImagingStudy", {"started": when}, {"procedureCode": [some("exams")]}),
            ("ServiceRequest", {"code": some("orders"), "status": "active"},
             {"reasonReference": [link()]}),
            ("Procedure", {"code": some("orders", "treatments"), "status": "completed"}, {}),
            ("BodyStructure", {"location": some("nodule_answers")}, {}),
        ]
    )  # fmt: skip
    fields |= {name: it for name, it in optional.items() if rng.random() < 0.5}
    if rng.random() < 0.05:
        fields["contained"] = [charts.nodule(patient, when, 11)]
    reference = rng.choice([*["Patient/{}"] * 4, "urn:uuid:{}", BASE + "/Patient/{}/_history/2"])
    head = {"resourceType": kind, "id": f"{patient}-{number}", "status": "final"}
    return head | fields | {"subject": {"reference": reference.format(patient)}}


@pytest.mark.parametrize("seed", range(3))
def test_the_filter_never_changes_a_result(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000 * seed + 1)
    monkeypatch.setattr(notes, "LINES_A_NOTE", 30**seed)
    monkeypatch.setattr(grouping, "SHARE_BYTES", 1000 * 10**seed)
    monkeypatch.setattr(wanted, "SIEVE_BYTES", 1024)  # so that it lets others through
    rng, patients = random.Random(seed), {}
    for name in map("p{}".format, range(1200)):
        chart = patients[name] = [charts.patient(name)]
        for number in range(rng.randint(1, 4)):
            chart.append(any_resource(rng, name, number, chart[1:]))
    everything = [it for chart in patients.values() for it in chart]
    rng.shuffle(everything)
    terminology = Terminology(LOCAL)
    reader = Reader(DAY, terminology, searches_for(terminology))

    filtered = reads_of(tmp_path / "filtered", everything, reader)
    unfiltered = reads_of(tmp_path / "unfiltered", everything, reader, known=patients)

    assert unfiltered.keys() == patients.keys()
    assert 300 < len(filtered) < 900
    for name, read in unfiltered.items():
        whole = Record(name, patients[name], as_of=DAY, terminology=terminology)
        assert (read.chart.findings, read.care) == (whole.chart().findings, whole.care())
        if name in filtered:
            assert filtered[name] == read
        else:
            assert not read.chart.findings, patients[name]
            assert not read.chart.unread_reports, patients[name]
