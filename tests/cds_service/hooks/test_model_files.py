"""A site's model files, from Observations to the card, the RiskAssessment and a replay."""

import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from cds_service.cli import main
from cds_service.config import ConfigError, site_from
from mappings.fhir.measurements import measurement_observation
from mappings.fhir.reader import read_chart
from tests import charts
from tests.cds_service.cli.running import json_lines, run
from tests.cds_service.hooks.clinic import PATIENT, START, open_clinic
from tests.scoring.fitted import FILES, LIBRA_LOG_ODDS, MASK, PATHS, risk

pytestmark = pytest.mark.anyio
SCANNED = START.replace(day=10)
LISTED = [str(it) for it in PATHS.values()]


def measured_patient(mask=MASK):
    scan = charts.study(PATIENT, SCANNED)
    nodule = charts.nodule(PATIENT, scan, 14)
    observation = measurement_observation(
        mask, patient=PATIENT, study=scan["id"], scanned=SCANNED, mask="1.2.3/1"
    )
    return [
        charts.patient(PATIENT, "1960-01-01"),
        charts.smoking(PATIENT, "never", "2026-01-01"),
        scan,
        nodule,
        observation | {"id": "mask"},
    ]


def read(resources):
    return read_chart(PATIENT, resources, as_of=START.date())


@pytest.mark.parametrize("lobes", [(), ("RUL",), ("lingula",), ("RUL", "RML", "RLL")])
def test_the_observation_is_valid_and_is_read_back(lobes, validate_fhir):
    mask = replace(MASK, lobes=lobes, tracking=("1.2.3",))
    resources = measured_patient(mask)
    validate_fhir(resources[-1])
    chart = read(resources)
    assert [replace(it, source=None, exam=None) for it in chart.measured] == [mask]
    assert (chart.findings, chart.problems) == (read(resources[:-1]).findings, ())


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ({"value": 1.46, "unit": "cm"}, "must be in mm"),
        ({"unit": "mm"}, "must be a number"),
        ({"value": -3, "unit": "mm"}, "implausible"),
        ({"value": "wide"}, "no measurement that can be read"),
    ],
)
def test_a_damaged_observation_is_refused_whole(quantity, message):
    resources = measured_patient()
    resources[-1]["component"][0]["valueQuantity"] = quantity
    chart = read(resources)
    assert chart.measured == ()
    assert any(message in it.message for it in chart.problems)


@pytest.mark.parametrize("change", [{"status": "entered-in-error"}, {"effectiveDateTime": "2030"}])
def test_a_void_or_future_measurement_is_not_read(change):
    *others, observation = measured_patient()
    assert read([*others, observation | change]).measured == ()


@pytest.mark.parametrize("profile", ["standard", "epic", "oracle"])
async def test_the_card_names_the_sites_models(clinic_with, profile):
    clinic = await clinic_with(measured_patient(), model_files=LISTED, profile=profile)
    card = await clinic.card_for(clinic.request() | {"prefetch": {}})
    assert "Mayo, recalibrated" in card["summary"]
    assert f"**LIBRA, site fit {risk(LIBRA_LOG_ODDS):.1%}**" in card["detail"]
    assert "As published it gives" in card["detail"]
    assert "Observation/mask" in card["detail"]


async def test_the_card_says_why_features_were_refused_and_keeps_words_as_text(clinic_with):
    resources = measured_patient(replace(MASK, extraction="<b>[x](y)"))
    card = await (await clinic_with(resources, model_files=LISTED)).view()
    assert "LIBRA, site fit: not scored. The features were made with other" in card["detail"]
    assert "<b>" not in card["detail"]


def replay(folder):
    arguments = ["audit", "replay", "--database", f"sqlite:///{folder}/ledger.db"]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


async def test_the_ledger_keeps_each_file_once_and_replays_without_the_originals(tmp_path):
    async with open_clinic(tmp_path, measured_patient(), model_files=LISTED) as clinic:
        await clinic.view()
        clinic.ehr.add(charts.smoking(PATIENT, "current", "2026-02-01"))
        await clinic.view()
    same = await asyncio.to_thread(replay, tmp_path)
    assert same.exit_code == 0, same.output
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger, ledger:
        bodies = ledger.execute("SELECT body FROM records WHERE kind = 'evaluation'").fetchall()
        assert [("loadings" in it, FILES["libra"].digest in it) for (it,) in bodies] == [
            (False, True)
        ] * 2
        assert ledger.execute("SELECT count(*) FROM model_files").fetchone() == (len(FILES),)
        ledger.execute("UPDATE model_files SET content = replace(content, '2.11', '2.12')")
    changed = await asyncio.to_thread(replay, tmp_path)
    assert changed.exit_code == 1
    assert "missing or changed" in changed.output


@pytest.fixture
def bundle(tmp_path):
    path = tmp_path / "bundle.json"
    path.write_text(json.dumps(charts.searchset(*measured_patient())))
    return path


def test_risk_assessments_name_the_model_and_its_file(bundle, validate_fhir):
    files = [word for it in LISTED for word in ("--model-file", it)]
    (result,) = json_lines(run("assess", bundle, "--format", "fhir", *files))
    found = {
        it["resource"]["method"]["coding"][0]["code"]: it["resource"] for it in result["entry"]
    }
    for resource in found.values():
        validate_fhir(resource)
    assert found["mayo"]["method"]["text"] == "Mayo, recalibrated"
    assert (
        found["mayo"]["method"]["coding"][0]["version"] == f"1+{FILES['recalibration'].digest[:8]}"
    )
    (prediction,) = found["libra"]["prediction"]
    assert prediction["probabilityDecimal"] == round(100 * risk(LIBRA_LOG_ODDS), 1)
    assert "made up for tests" in prediction["rationale"]
    assert {"reference": "Observation/mask"} in found["libra"]["basis"]


def test_without_a_file_there_is_a_reason_and_the_measurements(bundle):
    ((nodule,),) = (it["nodules"] for it in json_lines(run("assess", bundle, "--format", "json")))
    for model in ("geospatial", "nomogram-clinical", "nomogram", "libra"):
        assert nodule["scores"][model]["probability"] is None
        assert "has not fitted it" in nodule["scores"][model]["reason"]
    assert nodule["facts"]["measured_long_axis_mm"] == 14.6
    assert "Long axis of the mask 14.6 mm" in run("assess", bundle).stdout


def test_scoring_from_a_file_loads_no_heavy_library(bundle):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['numpy', 'scipy', 'sklearn']));"
        "import cds_service.app, cds_service.cli; cds_service.cli.main()"
    )
    files = [word for it in LISTED for word in ("--model-file", it)]
    command = [sys.executable, "-c", program, "assess", bundle, "--as-of", "2026-07-01", *files]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert f"LIBRA, site fit {risk(LIBRA_LOG_ODDS):.1%}" in " ".join(done.stdout.split())


def test_a_bad_model_file_stops_the_service_and_the_command(bundle):
    site = {"id": "north", "fhir_servers": ["https://ehr.example.invalid"]}
    with pytest.raises(ConfigError, match=r"model_files: .*bundle\.json: is no model file"):
        site_from(site | {"model_files": ["bundle.json"]}, bundle.parent)
    with pytest.raises(ConfigError, match="list them in the site's `model_files`"):
        site_from(site | {"policy": {"models": []}})
    result = run("assess", bundle, "--model-file", bundle)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "is no model file" in result.stderr
