"""Ends a fit: its report, and a model file that quotes the report."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

from cds_service.cohort.fitting.cohort import Cohort
from cds_service.cohort.fitting.result import Result
from cds_service.cohort.validation.study import Study
from scoring.facts import value_of
from scoring.fitting.folds import cross_validation
from scoring.model_file import Data, Fitted, Libra, ModelFile, Nomogram, Recalibration
from scoring.models.imaging import UNFITTED

NO_SETTINGS = (
    "Nothing says with which settings the features were made, so this model file will score no "
    "scan. Fit again with --extraction."
)


def study_of(
    cohort: Cohort, result: Result, *, source: str, label: str, left_out: Mapping[str, int]
) -> Study:
    rows, size_mm = cohort.rows, cohort.numbers("long_axis_mm")
    radiomic = isinstance(result.model, Libra | Nomogram)
    volume = cohort.volume_mm3() if radiomic else None
    notes = [
        f"Every figure is of held-out predictions, from {cross_validation(cohort.folds)}. Each "
        "step of the fit was repeated in each fold. That is no test at another time or place. "
        f"“Cancers” here are the nodules with the outcome: {label}.",
        *cohort.notes,
        *[NO_SETTINGS] * (radiomic and cohort.extraction is None),
    ]
    return Study(
        title=f"{UNFITTED[result.model.id].name}, site fit",
        source=source,
        label=label,
        outcome=rows.outcome,
        predictions=result.predictions,
        size=size_mm if volume is None else volume,
        size_name="Long axis" if volume is None else "Volume",
        size_mm=size_mm,
        sex=[str(value_of(it.facts, "sex") or "") for it in cohort.readings],
        centre=rows.centre.tolist() if any(rows.centre) else None,
        patient=rows.patient.tolist(),
        notes=notes,
        left_out=left_out,
        sections=result.sections,
    )


def model_file(
    model: Recalibration | Fitted,
    results: Mapping[str, Any],
    *,
    sha256: str,
    day: dt.date,
    method: str,
    patients: int,
    extraction: str | None = None,
) -> ModelFile:
    """`results` are the report's, in which the model's held-out figures have its id."""
    held_out = results["models"][model.id]
    calibration, baseline = held_out["calibration"] or {}, held_out["baseline"] or {}
    low, high = held_out["auc_interval"] or (None, None)
    performance = {
        "method": method,
        "auc": held_out["auc"],
        "auc_low": low,
        "auc_high": high,
        "within_centre_auc": held_out["within_centre_auc"],
        "size_auc": (baseline.get("auc") or {}).get("value"),
        "centre_auc": (results["centres"] or {}).get("auc"),
        "brier": held_out["brier"],
        "observed_expected": (calibration.get("observed_expected") or {}).get("value"),
        "calibration_slope": (calibration.get("slope") or {}).get("value"),
    }
    return ModelFile(
        format=1,
        fitted_on=day,
        software=results["software"],
        data=Data(
            name=results["source"],
            sha256=sha256,
            rows=held_out["n"],
            patients=patients,
            events=held_out["events"],
        ),
        label=results["label"],
        extraction=extraction,
        performance=performance,
        model=model,
    )
