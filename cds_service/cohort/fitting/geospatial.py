"""`fit geospatial`: the model, and what a positive or negative test means at each size."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cds_service.cohort.fitting.cohort import Cohort
from cds_service.cohort.fitting.result import Result, coefficients, folds
from cds_service.cohort.validation.study import Prediction, Section
from cds_service.cohort.validation.wording import NOTHING, percent
from scoring.fitting.classification import classify
from scoring.fitting.estimate import Estimate, Floats
from scoring.fitting.geospatial import BAND_EDGES_MM, PAPERS_THRESHOLD, rule_out_threshold, tested
from scoring.fitting.regression import logistic
from scoring.fitting.rows import Rows, held_out
from scoring.model_file import Geospatial
from scoring.models.imaging import GEOSPATIAL

_BANDS = ("Under 6 mm", "6 to 7.9 mm", "8 to 14.9 mm", "15 mm and over")


def fit_geospatial(cohort: Cohort, sensitivity: float) -> Result:
    rows = cohort.rows
    fit = logistic(rows.outcome, rows.terms)
    threshold = rule_out_threshold(rows.outcome, fit.risk(rows.terms), sensitivity)
    found = held_out(rows, folds(cohort), partial(tested, sensitivity=sensitivity))
    thresholds = sorted([(threshold, "Rule-out, from all rows"), (PAPERS_THRESHOLD, "The paper's")])
    text = "Distances are from the carina, in mm over the cube root of the lung volume in litres."
    return Result(
        Geospatial(intercept=fit.intercept, weights=fit.weights, threshold=threshold),
        [Prediction(GEOSPATIAL.id, GEOSPATIAL.name, found["geospatial"], tuple(thresholds))],
        [_by_size(rows, found["positive"], threshold, sensitivity), coefficients(fit, text)],
    )


def _by_size(rows: Rows, positive: Floats, threshold: float, sensitivity: float) -> Section:
    band = np.digitize(rows.terms["long_axis_mm"], BAND_EDGES_MM)
    parts = {"All": band >= 0} | {name: band == number for number, name in enumerate(_BANDS)}
    header = ["Diameter", "Nodules", "Pre-test", "If positive", "If negative", "Negative", "Missed"]
    table: list[Sequence[object]] = [header]
    data = {}
    for name, chosen in parts.items():
        if chosen.any():
            it = data[name] = classify(rows.outcome[chosen], positive[chosen], 1)
            before = percent(float(rows.outcome[chosen].mean()))
            after = map(_with_interval, (it.risk_if_positive, it.risk_if_negative))
            negative = it.true_negatives + it.false_negatives
            table.append([name, int(chosen.sum()), before, *after, negative, it.false_negatives])
    return Section(
        "The rule-out test",
        f"The test is negative under {percent(threshold)}, the highest threshold that finds "
        f"{sensitivity:.1%} of the fitted cancers. For this table each fold chose its own "
        "threshold, without the nodules that it was tried on. Risks have 95% intervals.",
        table,
        data={"threshold": threshold, "bands": data},
    )


def _with_interval(it: Estimate | None) -> str:
    return f"{percent(it.value)} ({percent(it.low)} to {percent(it.high)})" if it else NOTHING
