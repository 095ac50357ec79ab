"""Logistic regression on named terms."""

import warnings
from collections.abc import Mapping

import numpy as np
from firthmodels import FirthLogisticRegression
from msgspec import Struct
from scipy.special import expit

from scoring.fitting.calibration import NoFitError
from scoring.fitting.estimate import Flags, Floats

Terms = Mapping[str, Floats]
# Of a standardised term. A likelihood without a maximum stops far above it.
_MOST_ERROR = 10


class Logistic(Struct, frozen=True):
    """A term that did not vary has the weight 0, and no standard error."""

    intercept: float
    weights: dict[str, float]
    errors: dict[str, float]
    firth: bool = False

    def log_odds(self, terms: Terms) -> Floats:
        total: Floats = self.intercept + np.sum(
            [weight * terms[name] for name, weight in self.weights.items()], axis=0
        )
        return total

    def risk(self, terms: Terms) -> Floats:
        risk: Floats = expit(self.log_odds(terms))
        return risk


class Design:
    """The terms that vary, standardised, since a fit is then well conditioned."""

    def __init__(self, terms: Terms) -> None:
        self._all = list(terms)
        self._names = [name for name, it in terms.items() if np.ptp(it) > 0]
        if not self._names:
            raise NoFitError(f"none of its terms varies: {', '.join(terms)}")
        values = np.column_stack([terms[name] for name in self._names])
        self._mean, self._sd = values.mean(axis=0), values.std(axis=0)
        self.matrix: Floats = (values - self._mean) / self._sd

    def in_own_units(
        self, intercept: float, weights: Floats, errors: Floats, *, firth: bool = False
    ) -> Logistic:
        own = weights / self._sd
        return Logistic(
            float(intercept - own @ self._mean),
            dict.fromkeys(self._all, 0.0) | dict(zip(self._names, own.tolist(), strict=True)),
            dict(zip(self._names, (errors / self._sd).tolist(), strict=True)),
            firth,
        )


def logistic(outcome: Flags, terms: Terms) -> Logistic:
    """By maximum likelihood; or by Firth's, where the terms separate the outcomes."""
    try:
        return _fit(outcome, terms, firth=False)
    except NoFitError:
        return firth(outcome, terms)


def firth(outcome: Flags, terms: Terms) -> Logistic:
    return _fit(outcome, terms, firth=True)


def _fit(outcome: Flags, terms: Terms, *, firth: bool) -> Logistic:
    design = Design(terms)
    if np.linalg.matrix_rank(design.matrix) < design.matrix.shape[1]:
        raise NoFitError(f"one of its terms follows from the others: {', '.join(terms)}")
    fit = FirthLogisticRegression(backend="numpy", max_iter=200, penalty_weight=0.5 * firth)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of what `converged_` says too
            fit.fit(design.matrix, outcome)
    except np.linalg.LinAlgError:
        raise NoFitError("the fit does not converge") from None
    errors = fit.bse_[:-1]
    if not fit.converged_ or not (firth or (errors < _MOST_ERROR).all()):
        raise NoFitError("the fit does not converge")
    return design.in_own_units(fit.intercept_, fit.coef_, errors, firth=firth)
