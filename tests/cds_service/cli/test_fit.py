"""`fit`, from a table to a report and a model file that `score` can use."""

import csv
import hashlib
import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import expit

from cds_service.cli import main
from mappings.model_files import read_model_file
from tests.cds_service.cli.running import json_lines, run
from tests.scoring.fitting.simulated import NAMES, centres

LIDC_MAPPING = """
ignore = ["spiculation", "lobulation", "calcification"]
columns = { vendor = "centre", texture = "composition" }
[values.composition]
1 = "ground-glass"
2 = "ground-glass"
3 = "part-solid"
4 = "solid"
5 = "solid"
"""


def save(path, columns, **dialect):
    with path.open("w", newline="") as stream:
        csv.writer(stream, **dialect).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def invoke(kind, table, out, *more, outcome="malignant"):
    words = ["fit", kind, table, "--outcome", outcome, "--out", out, "--as-of", "2027-01-02", *more]
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def fitted(kind, table, out, *more, **named):
    result = invoke(kind, table, out, *more, **named)
    assert result.exit_code == 0, result.output
    return read_model_file(out / "model.json"), json.loads((out / "report.json").read_text("utf-8"))


def measured(count=5, each=60):
    rows, _ = centres(count, each, 1.5)
    return {
        "patient": rows.patient.tolist(),
        "nodule": [f"n{number}" for number in range(count * each)],
        "centre": rows.centre.tolist(),
        "contrast": ["yes" if it else "no" for it in rows.terms["contrast"]],
        "malignant": rows.outcome.astype(int).tolist(),
        "extraction": ["ours-v1"] * (count * each),
        "measured_long_axis_mm": [12] * (count * each),
        "measured_volume_mm3": np.exp(6 + rows.features[:, 1]).tolist(),
    } | dict(zip(NAMES, rows.features.T.tolist(), strict=True))


def test_libra_with_its_comparators_and_each_centre_left_out(tmp_path):
    columns = measured()
    columns["measured_long_axis_mm"][0] = 35
    columns[NAMES[2]][1] = columns["contrast"][2] = columns["centre"][3] = ""
    table = save(tmp_path / "rows.csv", columns)
    file, report = fitted("libra", table, tmp_path, "--label", "<simulated>", "--folds", 4)
    assert list(report["left_out"].values()) == [1, 1, 1, 1]
    assert file.data.sha256 == hashlib.sha256(table.read_bytes()).hexdigest()
    assert (file.data.rows, file.label, file.extraction) == (296, "<simulated>", "ours-v1")
    models = report["models"]
    assert file.performance["auc"] == models["libra"]["auc"]
    # The centres differ in their share of cancers, which ComBat cannot know.
    assert models["libra"]["auc"] > max(
        models[it]["auc"] for it in ("combat", "scrambled", "volume")
    )
    assert models["scrambled"]["auc"] == pytest.approx(report["centres"]["auc"], abs=0.08)
    assert models["firth"]["auc"] == pytest.approx(models["libra"]["auc"], abs=0.02)
    assert list(report["sections"]["Centres"]["left_out"]) == list(file.model.centres)
    assert "<simulated>" not in (tmp_path / "report.html").read_text("utf-8")


def test_a_table_in_another_layout_gives_the_same_model(tmp_path):
    columns = measured(2)
    plain, _ = fitted("libra", save(tmp_path / "a.csv", columns), tmp_path, "--folds", 2)
    theirs = {
        name.replace("centre", "Institution"): [str(it).replace(".", ",") for it in values]
        for name, values in reversed(columns.items())
    }
    (tmp_path / "map.toml").write_text('columns = { Institution = "centre" }')
    table = save(tmp_path / "b.csv", theirs, delimiter=";")
    mapped, _ = fitted("libra", table, tmp_path, "--folds", 2, "--mapping", tmp_path / "map.toml")
    assert mapped.model == plain.model


@pytest.mark.parametrize("kind", ["libra", "nomogram"])
def test_the_smallest_table_fits_though_its_outcomes_are_separated(kind, tmp_path):
    columns = measured(2, 20) | {"malignant": [0, 0, 1, 1] * 10}
    columns[NAMES[0]] = columns[NAMES[1]] = np.add(columns[NAMES[0]], [0, 0, 50, 50] * 10).tolist()
    columns["contrast"] = [it == "c00" for it in columns["centre"]]
    file, _ = fitted(kind, save(tmp_path / "rows.csv", columns), tmp_path, "--folds", 2)
    assert file.data.patients == 20
    assert file.performance["auc"] > 0.7


@pytest.mark.parametrize("absent", ["patient", None])
def test_a_second_reader_gives_the_icc_and_is_not_fitted_on(tmp_path, absent):
    first = measured(1, 120) | {"reader": ["A"] * 120}
    first.pop(absent, None)
    second = first | {"reader": ["B"] * 120, NAMES[3]: first[NAMES[3]][::-1]}
    table = save(tmp_path / "rows.csv", {name: first[name] + second[name] for name in first})
    file, _ = fitted("libra", table, tmp_path, "--folds", 2)
    assert file.data.rows == 120
    assert [it.name for it in file.model.features] == [*NAMES[:3], NAMES[5]]


def test_two_scans_of_a_nodule_are_one_patients_without_a_patient_column(tmp_path):
    twice = {name: it * 2 for name, it in measured(1, 120).items() if name != "patient"}
    file, report = fitted("libra", save(tmp_path / "rows.csv", twice), tmp_path, "--folds", 2)
    assert (file.data.rows, file.data.patients) == (240, 120)
    assert any("name no patient: 240" in it for it in report["notes"])


@pytest.mark.parametrize(
    ("kind", "change", "more", "message"),
    [
        ("libra", {"malignant": [1] * 4 + [0] * 116}, (), "2 patients have the outcome"),
        ("libra", {"extraction": ["a", "b"] * 60}, (), "different settings: a, b"),
        ("libra", {"extraction": ["a", ""] * 60}, (), "only some rows name their settings"),
        ("libra", {}, ("--extraction", "other"), "different settings"),
        ("libra", {}, ("--repeats", "none.csv"), "none.csv: No such file"),
        ("libra", dict.fromkeys(NAMES), (), "no radiomic feature"),
        ("nomogram", {name: [1] * 120 for name in NAMES}, (), "no feature both varies"),
        ("nomogram-clinical", {}, (), "No value for sex: 120"),
        ("geospatial", {}, (), "No value for scaled_height: 120"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused_by_name(kind, change, more, message, tmp_path):
    columns = {name: it for name, it in (measured(2) | change).items() if it}
    result = invoke(kind, save(tmp_path / "rows.csv", columns), tmp_path, *more)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "model.json").exists()


def test_geospatial_recovers_the_papers_odds_ratios_from_simulated_positions(tmp_path):
    random, count = np.random.default_rng(0), 3483
    size = np.minimum(4 + random.exponential(4, count), 20).round(1)
    height = random.normal(-10, 35, count).clip(-100, 100)
    radial = np.hypot(height, random.uniform(10, 70, count))
    truth = {"long_axis_mm": 1.16, "scaled_height": 1.02, "scaled_radial": 0.96}
    terms = dict(zip(truth, (size, height, radial), strict=True))
    risk = expit(-1.5 + sum(math.log(truth[name]) * it for name, it in terms.items()))
    table = save(tmp_path / "rows.csv", terms | {"malignant": random.random(count) < risk})
    file, report = fitted("geospatial", table, tmp_path)
    errors = report["sections"]["The model"]["errors"]
    for name, ratio in truth.items():
        assert errors[name] < abs(math.log(ratio)) / 5
        assert file.model.weights[name] == pytest.approx(math.log(ratio), abs=3 * errors[name])
    assert file.model.intercept == pytest.approx(-1.5, abs=0.5)
    everyone, *bands = report["sections"]["The rule-out test"]["bands"].values()
    assert everyone["sensitivity"]["value"] == pytest.approx(0.98, abs=0.01)
    assert len(bands) == 4
    assert sum(it["true_negatives"] for it in bands) == everyone["true_negatives"]


def test_the_clinical_model_recovers_the_papers_odds_ratios_and_is_served(tmp_path):
    random, count = np.random.default_rng(0), 2000
    truth = {"irregular": 2.07, "pleural_indentation": 3.16, "emphysema": 2.63, "enhancing": 2.11}
    terms = {name: random.random(count) < 0.4 for name in (*truth, "sex=male")}
    terms["age"] = random.integers(35, 85, count)
    truth |= {"sex=male": 0.46, "age": 1.04}
    risk = expit(-3.5 + sum(math.log(ratio) * terms[name] for name, ratio in truth.items()))
    columns = {"sex": np.where(terms.pop("sex=male"), "M", "F"), "size": [12] * count} | terms
    table = save(tmp_path / "rows.csv", columns | {"malignant": random.random(count) < risk})
    file, report = fitted("nomogram-clinical", table, tmp_path)
    errors = report["sections"]["The model"]["errors"]
    for name, ratio in truth.items():
        assert file.model.weights[name] == pytest.approx(math.log(ratio), abs=3 * errors[name])
    assert 'alt="The nomogram"' in (tmp_path / "report.html").read_text("utf-8")

    some = save(tmp_path / "some.csv", {name: it[:20] for name, it in columns.items()})
    rows = json_lines(
        run("score", some, "--format", "json", "--model-file", tmp_path / "model.json")
    )
    served = [it["nodules"][0]["scores"]["nomogram-clinical"]["probability"] for it in rows]
    terms["sex=male"] = columns["sex"] == "M"
    by_hand = sum(weight * terms[name][:20] for name, weight in file.model.weights.items())
    assert served == pytest.approx(expit(file.model.intercept + by_hand).tolist())


@pytest.mark.data
@pytest.mark.parametrize("shuffled", [False, True], ids=["labelled", "shuffled"])
@pytest.mark.parametrize(
    ("kind", "folds", "reference"),
    [
        # From a separate scikit-learn prototype of each recipe, with ten folds.
        ("libra", 10, {"libra": 0.925, "firth": 0.924, "volume": 0.918}),
        ("nomogram", 3, {"nomogram": 0.927, "rad-score": 0.927}),
    ],
)
def test_lidc(kind, folds, reference, shuffled, shared_data, tmp_path):
    """The label is the radiologists' opinion, and not cancer."""
    with (shared_data / "imaging/lidc_radiomics.csv").open(newline="") as stream:
        columns = {name: values for name, *values in zip(*csv.reader(stream), strict=True)}
    if shuffled:
        np.random.default_rng(0).shuffle(columns["suspicious"])
    (tmp_path / "map.toml").write_text(LIDC_MAPPING)
    file, report = fitted(
        kind, save(tmp_path / "lidc.csv", columns), tmp_path, "--all-rows",
        "--folds", 3 if shuffled else folds, "--mapping", tmp_path / "map.toml",
        "--repeats", shared_data / "imaging/lidc_two_readers.csv", outcome="suspicious",
    )  # fmt: skip
    found = {name: report["models"][name]["auc"] for name in reference}
    if shuffled:
        assert found == pytest.approx(dict.fromkeys(reference, 0.5), abs=0.06)
    else:
        assert found == pytest.approx(reference, abs=0.02)
    assert (file.data.rows, file.data.patients, file.data.events) == (948, 537, 337)
    assert report["sections"]["Features"]["reproducible"] == 79
    assert file.extraction is None
    assert any("will score no scan" in it for it in report["notes"])
