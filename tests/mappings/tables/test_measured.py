"""An imaging model's file scores the rows that `measure` writes."""

import csv
import math

import msgspec
from pytest import approx

from tests.cds_service.cli.running import run

LIBRA = {
    "format": 1,
    "fitted_on": "2027-01-01",
    "software": "0",
    "data": {"name": "synthetic", "sha256": "", "rows": 9, "patients": 9, "events": 3},
    "label": "synthetic",
    "extraction": "ours",
    "performance": {},
    "model": {
        "kind": "libra",
        "intercept": -1,
        "weights": {"contrast": 0.5},
        "threshold": 0.5,
        "features": [{"name": "original_x", "low": -9, "high": 9, "mean": 1, "sd": 2}],
        "components": [{"loadings": [1], "weight": 0.3}],
        "centres": {"North": 0.2},
        "centre_sd": 1,
    },
}


def test_features_are_scored_only_with_the_fits_own_settings(tmp_path):
    (tmp_path / "model.json").write_bytes(msgspec.json.encode(LIBRA))
    (tmp_path / "rows.csv").write_text(
        "size,measured_long_axis_mm,original_x,extraction,contrast,centre\n"
        "12,13,-3,ours,yes,North\n12,13,-3,other,yes,North\n12,,,,,\n12,-13,-3,ours,yes,North\n"
    )

    result = run(
        "score", tmp_path / "rows.csv", "--model-file", tmp_path / "model.json",
        "--model", "libra", "--format", "csv",
    )  # fmt: skip

    scored, other, unmeasured, faulty = csv.DictReader(result.stdout.splitlines())
    log_odds = -1 + 0.5 + 0.3 * (-3 - 1) / 2 + 0.2
    assert float(scored["libra"]) == approx(1 / (1 + math.exp(-log_odds)), abs=1e-6)
    assert "other settings" in other["reason"]
    assert "No image measurements" in unmeasured["reason"]
    assert faulty["error"].startswith("measured_long_axis_mm: must be")
