"""Logistic regression with a random intercept for each centre, by Laplace's approximation."""

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize
from scipy.special import expit

from scoring.fitting.calibration import NoFitError
from scoring.fitting.estimate import Flags, Floats, Groups
from scoring.fitting.regression import Design, Logistic, Terms
from scoring.fitting.rows import Names

# A prior on each standardised weight, so wide that it only matters where outcomes are separated.
PRIOR_SD = 10
_MOST_VARIANCE = 100
_MOST_STEPS = 200


class Mixed(Struct, frozen=True):
    """`fixed` is the model at an average centre, and `centres` what each centre adds to it."""

    fixed: Logistic
    centres: dict[str, float]
    sd: float

    def risk(self, terms: Terms, centre: Names) -> Floats:
        """An unseen centre is taken as average."""
        own = np.array([self.centres.get(it, 0.0) for it in centre])
        risk: Floats = expit(self.fixed.log_odds(terms) + own)
        return risk


def mixed(outcome: Flags, terms: Terms, centre: Names) -> Mixed:
    design = Design(terms)
    matrix = np.column_stack([np.ones(len(outcome)), design.matrix])
    names, group = np.unique(centre, return_inverse=True)
    most = _MOST_VARIANCE if len(names) > 1 else 0
    found = minimize(
        _loss,
        [*np.zeros(matrix.shape[1]), min(1, most)],
        (outcome, matrix, group),
        method="L-BFGS-B",
        jac=True,
        bounds=[*[(None, None)] * matrix.shape[1], (0, most)],
        options={"ftol": 1e-12, "maxiter": 2000},
    )
    if found.status == 1 or not np.isfinite(found.fun):  # it ran out of steps
        raise NoFitError("the mixed model does not converge")
    weights, variance = found.x[:-1], found.x[-1]
    own = _intercepts(outcome, matrix @ weights, group, variance)
    errors = _errors(matrix, expit(matrix @ weights + own[group]), group, variance)
    return Mixed(
        design.in_own_units(weights[0], weights[1:], errors[1:]),
        dict(zip(names.tolist(), own.tolist(), strict=True)),
        float(np.sqrt(variance)),
    )


def _intercepts(outcome: Flags, fixed: Floats, group: Groups, variance: float) -> Floats:
    """Each centre's most likely one, by Newton's method in steps too short to overshoot."""
    own = np.zeros(group.max() + 1)
    for _ in range(_MOST_STEPS):
        risk = expit(fixed + own[group])
        residual, weight = np.bincount(group, outcome - risk), np.bincount(group, risk * (1 - risk))
        step = (variance * residual - own) / (1 + variance * weight)
        own += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-10:
            break
    return own


def _loss(point: Floats, outcome: Flags, matrix: Floats, group: Groups) -> tuple[float, Floats]:
    """Minus the log marginal likelihood of the weights and the variance, and its gradient.

    A centre gives its log-likelihood at its intercept u, less u²/2v and ½ log(1 + vW), where W is
    its sum of p(1 − p). As u = vR, with R its sum of residuals, nothing is divided by v, which may
    be 0.
    """
    weights, variance = point[:-1], point[-1]
    fixed = matrix @ weights
    log_odds = fixed + _intercepts(outcome, fixed, group, variance)[group]
    risk = expit(log_odds)
    spread = risk * (1 - risk)
    bend = spread * (1 - 2 * risk)  # the derivative of `spread`
    residual, total, total_bend = (np.bincount(group, it) for it in (outcome - risk, spread, bend))
    scale = 1 + variance * total
    likelihood = (outcome * log_odds - np.logaddexp(0, log_odds)).sum()
    likelihood -= (variance * residual**2 + np.log(scale)).sum() / 2

    shrink = variance / scale
    through_total = shrink[group] * (bend - (shrink * total_bend)[group] * spread)
    by_weights = matrix.T @ (outcome - risk - through_total / 2) - weights / PRIOR_SD**2
    by_variance = (residual**2 - (total + shrink * total_bend * residual) / scale).sum() / 2
    prior = weights @ weights / (2 * PRIOR_SD**2)
    return float(prior - likelihood), -np.append(by_weights, by_variance)


def _errors(matrix: Floats, risk: Floats, group: Groups, variance: float) -> Floats:
    """Of the weights, with the centres' variance taken as known."""
    spread = risk * (1 - risk)
    weighted = matrix * spread[:, None]
    sums = np.column_stack([np.bincount(group, it) for it in weighted.T])
    shrink = variance / (1 + variance * np.bincount(group, spread))
    information = matrix.T @ weighted - sums.T * shrink @ sums
    information += np.eye(len(information)) / PRIOR_SD**2
    errors: Floats = np.sqrt(np.diag(np.linalg.inv(information)))
    return errors
