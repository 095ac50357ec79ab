"""What a fit found, and the parts of its report that all fits share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tqdm import tqdm

from cds_service.cohort.fitting.cohort import Cohort, label_of
from cds_service.cohort.validation.study import Prediction, Section
from scoring.fitting.discrimination import youden
from scoring.fitting.estimate import Flags, Floats, Z
from scoring.fitting.regression import Logistic
from scoring.fitting.rows import Rows, folds_of
from scoring.fitting.selection import LEAST_ICC
from scoring.model_file import Fitted
from scoring.models.imaging import UNFITTED

_LARGEST_RATIO = 1e6


@dataclass(frozen=True)
class Result:
    """`model` is from all rows. `predictions` are held out, and the first is the model's."""

    model: Fitted
    predictions: Sequence[Prediction]
    sections: Sequence[Section]


def folds(cohort: Cohort) -> Iterator[Flags]:
    """With a progress bar, on a terminal."""
    each = list(folds_of(cohort.rows, cohort.folds))
    yield from tqdm(each, "Fitting", unit="fold", disable=None, leave=False)


def at_youden(model: str, cohort: Cohort, risk: Floats) -> tuple[Prediction, float]:
    threshold = youden(cohort.rows.outcome, risk)
    meaning = "Youden, chosen on these predictions"
    return Prediction(model, UNFITTED[model].name, risk, ((threshold, meaning),)), threshold


def coefficients(model: Logistic, text: str = "") -> Section:
    table: list[Sequence[object]] = [["Term", "Weight", "Odds ratio", "95% interval"]]
    for name, weight in model.weights.items():
        margin = Z * model.errors.get(name, math.inf)
        ratio, low, high = (_ratio(weight + it) for it in (0, -margin, margin))
        table.append([label_of(name, with_unit=True), weight, ratio, f"{low} to {high}"])
    method = "Firth's method was used, since the terms separate the outcomes. " * model.firth
    return Section(
        "The model",
        f"Fitted on all rows, with the intercept {model.intercept:.3f}. {method}{text}",
        table,
        data={"intercept": model.intercept, "weights": model.weights, "errors": model.errors},
    )


def icc_note(rows: Rows, passed: int) -> str:
    if not rows.repeats:
        return f"{passed:,} of {len(rows.names):,} features vary."
    nodules = " and ".join(f"{len(it.values):,}" for it in rows.repeats)
    return (
        f"{passed:,} of {len(rows.names):,} features have an ICC of {LEAST_ICC} or more in "
        f"{nodules} nodules measured twice."
    )


def _ratio(log_odds: float) -> str:
    if abs(log_odds) > math.log(_LARGEST_RATIO):
        return "over a million" if log_odds > 0 else "under a millionth"
    ratio = math.exp(log_odds)
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3f}" if ratio >= 0.01 else f"{ratio:.1e}"
