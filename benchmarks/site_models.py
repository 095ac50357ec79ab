"""What a site's model files add to reading and assessing one chart, and how long the fits take.

    python -m benchmarks.site_models [--quick]

Times are CPU times. The tables are synthetic.
"""

import csv
import datetime as dt
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
from click.testing import CliRunner

from cds_service.cli import main
from mappings.fhir.measurements import measurement_observation
from mappings.fhir.reader import read_chart
from mappings.model_files import read_model_files
from scoring.assess import assess
from scoring.chart import Measured
from scoring.identity import digest
from scoring.policy import Policy
from tests import charts

TODAY = dt.date(2027, 1, 2)
PLAIN, FILTERED = 107, 1688  # the features that `measure` gives


def names(count):
    return [f"{'original' if n < PLAIN else 'wavelet-LLH'}_glcm_Feature{n}" for n in range(count)]


def fit(kind, folder, rows, count, folds):
    random = np.random.default_rng(0)
    hidden = random.normal(size=(rows, 15))
    features = hidden @ random.normal(size=(15, count)) + random.normal(0, 2, (rows, count))
    outcome = hidden[:, 0] * 2 + random.logistic(size=rows) > 0.5
    table = folder / "rows.csv"
    with table.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["centre", "malignant", *names(count)])
        writer.writerows([n % 7, outcome[n], *it] for n, it in enumerate(features.tolist()))
    words = [kind, table, "--outcome", "malignant", "--extraction", "x", "--folds", folds]
    started = time.process_time()
    result = CliRunner().invoke(main, ["fit", *map(str, words), "--out", str(folder / kind)])
    assert result.exit_code == 0, result.output
    seconds, file = time.process_time() - started, folder / kind / "model.json"
    size = f"{file.stat().st_size / 1000:,.0f} kB"
    print(f"fit {kind}, {rows:,} rows of {count:,} features: {seconds:.1f} s, {size}")
    return file


def call_ms(count, policy, calls):
    scan = charts.study("p", TODAY)
    resources = [charts.patient("p", "1960-01-01"), scan, charts.nodule("p", scan, 14)]
    if count:
        features = dict.fromkeys(names(count), 0.123456789)
        mask = Measured(values={"measured_long_axis_mm": 14}, features=features, extraction="x")
        where = {"patient": "p", "study": scan["id"], "scanned": TODAY, "mask": "m"}
        resources.append(measurement_observation(mask, **where))
    raw = [msgspec.json.encode(it) for it in resources]
    times = []
    for _ in range(calls):
        started = time.process_time()
        (nodule,) = assess(read_chart("p", raw, as_of=TODAY), (), policy, TODAY).nodules
        digest("site", "p", nodule, policy)
        times.append(time.process_time() - started)
    assert all(nodule.scores[it.model.id].high for it in policy.models)
    return 1000 * float(np.median(times))


def run(quick):
    rows, folds, calls = (200, 2, 30) if quick else (1000, 10, 300)
    with tempfile.TemporaryDirectory() as name:
        libra = fit("libra", Path(name), rows, PLAIN, folds)
        nomogram = fit("nomogram", Path(name), rows, FILTERED, folds)
        cases = {
            "no mask, no model file": (0, ()),
            f"{PLAIN} features, no model file": (PLAIN, ()),
            f"{PLAIN} features, LIBRA": (PLAIN, read_model_files([libra])),
            f"{FILTERED:,} features, both": (FILTERED, read_model_files([libra, nomogram])),
        }
    times = {
        it: call_ms(count, Policy(models=files), calls) for it, (count, files) in cases.items()
    }
    for case, ms in times.items():
        print(f"{case}: {ms:.2f} ms, {ms / times['no mask, no model file']:.1f} times")


if __name__ == "__main__":
    run("--quick" in sys.argv)
