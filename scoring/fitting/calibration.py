"""Whether predicted risks are as high as the observed ones, and how to move them there."""

import numpy as np
from msgspec import Struct
from scipy.special import chdtrc, expit

from scoring.fitting.discrimination import has_both
from scoring.fitting.estimate import Estimate, Flags, Floats, proportion

GROUPS = 10
_LEAST_RISK = 1e-12  # a forest can say 0 or 1, which have no log-odds
_MOST_STEPS = 200


class NoFitError(ValueError):
    """The data have no maximum-likelihood fit. The message says why."""


class RiskGroup(Struct, frozen=True):
    n: int
    events: int
    predicted: float
    observed: Estimate | None


class HosmerLemeshow(Struct, frozen=True):
    statistic: float
    degrees_of_freedom: int
    p: float


class Calibration(Struct, frozen=True):
    """`intercept` is fitted with the slope held at 1: calibration in the large."""

    mean_risk: float
    observed: float
    observed_expected: Estimate
    intercept: Estimate | None
    slope: Estimate | None
    hosmer_lemeshow: HosmerLemeshow
    groups: list[RiskGroup]


def logit(risk: Floats) -> Floats:
    risk = np.clip(risk, _LEAST_RISK, 1 - _LEAST_RISK)
    log_odds: Floats = np.log(risk) - np.log1p(-risk)
    return log_odds


def brier(outcome: Flags, risk: Floats) -> float:
    return float(np.mean((risk - outcome) ** 2))


def calibration(outcome: Flags, risk: Floats) -> Calibration:
    risk = np.clip(risk, _LEAST_RISK, 1 - _LEAST_RISK)
    expected = float(risk.mean())
    observed = proportion(int(outcome.sum()), len(outcome)) or Estimate(0)
    low, high = (end and end / expected for end in (observed.low, observed.high))
    groups = risk_groups(outcome, risk)
    return Calibration(
        expected,
        observed.value,
        Estimate(observed.value / expected, low, high),
        _last_coefficient(outcome, risk, slope=False),
        _last_coefficient(outcome, risk, slope=True),
        hosmer_lemeshow(groups),
        groups,
    )


def risk_groups(outcome: Flags, risk: Floats) -> list[RiskGroup]:
    """Tenths of risk. Equal risks stay together, so there may be fewer."""
    group = np.searchsorted(np.quantile(risk, np.arange(1, GROUPS) / GROUPS), risk)
    groups = []
    for number in np.unique(group):
        rows = group == number
        n, events = int(rows.sum()), int(outcome[rows].sum())
        groups.append(RiskGroup(n, events, float(risk[rows].mean()), proportion(events, n)))
    return groups


def hosmer_lemeshow(groups: list[RiskGroup]) -> HosmerLemeshow:
    """One degree of freedom a group, not two fewer: the model was not fitted to these rows."""
    statistic = sum(
        (it.events - it.n * it.predicted) ** 2 / (it.n * it.predicted * (1 - it.predicted))
        for it in groups
    )
    return HosmerLemeshow(statistic, len(groups), float(chdtrc(len(groups), statistic)))


def recalibration(outcome: Flags, risk: Floats, *, slope: bool) -> tuple[float, float]:
    """The intercept and slope to apply to the log-odds. Raises NoFitError."""
    found = logistic_line(outcome, logit(risk), slope=slope)
    return found[0].value, found[1].value if slope else 1.0


def on_line(x: Floats, intercept: float, slope: float) -> Floats:
    """The risks whose log-odds are a straight line in x."""
    risk: Floats = expit(intercept + slope * x)
    return risk


def _last_coefficient(outcome: Flags, risk: Floats, *, slope: bool) -> Estimate | None:
    try:
        return logistic_line(outcome, logit(risk), slope=slope)[-1]
    except NoFitError:
        return None


def logistic_line(outcome: Flags, x: Floats, *, slope: bool = True) -> list[Estimate]:
    """Regresses on x: the intercept, and the slope unless it is held at 1. Raises NoFitError."""
    if not has_both(outcome):
        raise NoFitError("it needs both cancers and benign nodules")
    cancers, benign = x[outcome], x[~outcome]
    if slope and (cancers.min() >= benign.max() or cancers.max() <= benign.min()):
        raise NoFitError("the scores of cancers and benign nodules do not overlap")
    design = np.column_stack([np.ones(len(x)), x] if slope else [np.ones(len(x))])
    offset = 0 if slope else x
    weights = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):  # Newton's method
        risk = expit(design @ weights + offset)
        covariance = np.linalg.pinv(design.T * (risk * (1 - risk)) @ design)
        step = covariance @ design.T @ (outcome - risk)
        if np.abs(step).max() < 1e-9:
            return list(map(Estimate.normal, weights.tolist(), np.diag(covariance).tolist()))
        weights += step / max(1, np.abs(step).max())  # a long step can overshoot for good
    raise NoFitError("the fit does not converge")
