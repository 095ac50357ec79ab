"""Which radiomic features go on to a model. Each function gives the numbers of columns."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV

from scoring.fitting.calibration import NoFitError
from scoring.fitting.estimate import Floats
from scoring.fitting.rows import Rows, folds_of
from scoring.model_file import Feature

Columns = NDArray[np.intp]

LEAST_ICC = 0.8
MOST_CORRELATION = 0.95
LASSO_FOLDS = 5
LEAST_REPEATS = 5
_LARGEST = float(np.finfo(np.float32).max)  # that a tree can compare


def icc(values: Floats) -> Floats:
    """ICC(2,1) of each feature of `values[nodule, reading, feature]`; NaN if it never varies.

    Absolute agreement of single readings (Shrout and Fleiss, Psychol Bull 1979;86:420).
    """
    n, k, _ = values.shape
    centred = values - values.mean(axis=(0, 1))
    nodules, readings = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
    between = k * (nodules**2).sum(axis=(0, 1)) / (n - 1)
    readers = n * (readings**2).sum(axis=(0, 1)) / (k - 1)
    error = ((centred - nodules - readings) ** 2).sum(axis=(0, 1)) / ((n - 1) * (k - 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement: Floats = (between - error) / (
            between + (k - 1) * error + k * (readers - error) / n
        )
    return agreement


def reproducible(rows: Rows) -> Columns:
    """Those that vary, and agree in every set of repeated measurements."""
    size = np.abs(rows.features).max(axis=0)
    # Some features are constant but for rounding, which standardising would blow up.
    passes = (np.ptp(rows.features, axis=0) > 1e-9 * size) & (size < _LARGEST)
    for repeats in rows.repeats:
        if len(repeats.values) < LEAST_REPEATS:
            raise NoFitError(f"a fold has fewer than {LEAST_REPEATS} nodules measured twice")
        passes &= icc(repeats.values) >= LEAST_ICC
    if not passes.any():
        raise NoFitError(f"no feature both varies and has an ICC of {LEAST_ICC} or more")
    return np.flatnonzero(passes)


def uncorrelated(features: Floats, columns: Columns) -> Columns:
    """As LIBRA does, drops the first of each pair that is highly correlated."""
    correlation = np.abs(np.atleast_2d(np.corrcoef(features[:, columns], rowvar=False)))
    kept: Columns = columns[~(np.triu(correlation, 1) >= MOST_CORRELATION).any(axis=1)]
    return kept


def by_lasso(rows: Rows, columns: Columns) -> Columns:
    """Those with a weight at the penalty that predicts held-out patients best; at least one."""
    values = rows.features[:, columns]
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    splits = [(np.flatnonzero(~it), np.flatnonzero(it)) for it in folds_of(rows, LASSO_FOLDS)]
    strength = np.abs(standard.T @ (rows.outcome - rows.outcome.mean())) / len(standard)
    # With more features than rows, the lightest penalties only fit noise, and take the longest.
    lightest = 0.05 if len(columns) > len(standard) else 0.01
    penalties = np.geomspace(1, lightest, 20) * max(strength.max(), 1e-9)
    with warnings.catch_warnings():
        # Nearly identical features trade weight for ever, and either will do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        lasso = LassoCV(alphas=penalties, cv=splits, tol=1e-3).fit(standard, rows.outcome)
    chosen: Columns = columns[lasso.coef_ != 0]
    return chosen if len(chosen) else columns[[strength.argmax()]]


def described(rows: Rows, columns: Columns) -> tuple[Feature, ...]:
    return tuple(
        Feature(
            name=rows.names[column],
            low=float(values.min()),
            high=float(values.max()),
            mean=float(values.mean()),
            sd=float(values.std(ddof=1)),
        )
        for column, values in zip(columns, rows.features[:, columns].T, strict=True)
    )
