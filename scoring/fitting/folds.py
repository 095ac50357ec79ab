"""Splits patients for a cross-validation."""

import numpy as np

from scoring.fitting.estimate import Flags, Groups

SEED = 0  # so that one table always gives one model


def dealt(outcome: Flags, patient: Groups, count: int) -> Groups:
    """Each row's fold. Patients are dealt like cards, those with a cancer first."""
    _, patient = np.unique(patient, return_inverse=True)
    has_cancer = np.bincount(patient, outcome) > 0
    order = np.lexsort((np.random.default_rng(SEED).random(len(has_cancer)), ~has_cancer))
    return np.argsort(order)[patient] % count


def cross_validation(folds: int) -> str:
    return f"{folds}-fold cross-validation, grouped by patient"
