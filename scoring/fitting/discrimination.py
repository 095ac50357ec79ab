"""How well a score ranks cancers above benign nodules. Each function needs both among its rows.

Variances are DeLong's (Biometrics 1988;44:837), in Obuchowski's form for several nodules of one
patient (Biometrics 1997;53:567). With one nodule a patient the two are the same.
"""

import math

import numpy as np
from msgspec import Struct

from scoring.fitting.estimate import Estimate, Flags, Floats, Groups


class Comparison(Struct, frozen=True):
    """The first score's AUC less the second's, with a two-sided p."""

    difference: Estimate
    p: float | None


def has_both(outcome: Flags) -> bool:
    return bool(outcome.any() and not outcome.all())


def auc(outcome: Flags, score: Floats) -> float:
    return float(_share_below(score[outcome], score[~outcome]).mean())


def auc_estimate(outcome: Flags, score: Floats, patient: Groups | None = None) -> Estimate:
    placements = _placements(outcome, score)
    it = Estimate.normal(float(placements[outcome].mean()), _variance(outcome, placements, patient))
    if it.low is None or it.high is None:
        return it
    return Estimate(it.value, max(it.low, 0), min(it.high, 1))


def compare(
    outcome: Flags, first: Floats, second: Floats, patient: Groups | None = None
) -> Comparison:
    """Two scores of the same rows."""
    placements = _placements(outcome, first) - _placements(outcome, second)
    difference = float(placements[outcome].mean())
    variance = _variance(outcome, placements, patient)
    p = math.erfc(abs(difference) / math.sqrt(2 * variance)) if variance > 0 else None
    return Comparison(Estimate.normal(difference, variance), p)


def _share_below(these: Floats, others: Floats) -> Floats:
    """A tie counts half."""
    ordered = np.sort(others)
    ranks = np.searchsorted(ordered, these, "left") + np.searchsorted(ordered, these, "right")
    return ranks / (2.0 * len(ordered))


def _placements(outcome: Flags, score: Floats) -> Floats:
    """For each row, the share of the other class against which it is ranked rightly."""
    placements = np.empty(len(score))
    placements[outcome] = _share_below(score[outcome], score[~outcome])
    placements[~outcome] = 1 - _share_below(score[~outcome], score[outcome])
    return placements


def _variance(outcome: Flags, placements: Floats, patient: Groups | None) -> float:
    patient = np.arange(len(outcome)) if patient is None else patient
    errors = placements - placements[outcome].mean()
    sums, variance = [], 0.0
    for rows in (outcome, ~outcome):
        patients = _count(patient[rows])
        if patients < 2:
            return math.nan
        sums.append(np.bincount(patient, errors * rows) / rows.sum())
        variance += patients / (patients - 1) * float(sums[-1] @ sums[-1])
    patients = _count(patient)
    return variance + 2 * patients / (patients - 1) * float(sums[0] @ sums[1])


def _count(groups: Groups) -> int:
    return int(np.count_nonzero(np.bincount(groups)))


def roc_curve(outcome: Flags, score: Floats) -> tuple[Floats, Floats, Floats]:
    """Each score from the highest down, and the false and true positive rates at or above it."""
    thresholds = np.unique(score)[::-1]
    false, true = (share_from(thresholds, score[rows]) for rows in (~outcome, outcome))
    return thresholds, false, true


def share_from(thresholds: Floats, scores: Floats) -> Floats:
    """The share of the scores at or above each threshold."""
    return 1 - np.searchsorted(np.sort(scores), thresholds) / float(len(scores))


def youden(outcome: Flags, score: Floats) -> float:
    """The highest threshold at which sensitivity plus specificity is greatest."""
    thresholds, false, true = roc_curve(outcome, score)
    return float(thresholds[np.argmax(np.round(true - false, 12))])


def within_group_auc(outcome: Flags, score: Floats, group: Groups) -> float | None:
    """Over the pairs of a cancer and a benign nodule that come from one group."""
    right = pairs = 0.0
    for rows in np.split(np.argsort(group), np.cumsum(np.bincount(group))[:-1]):
        if has_both(outcome[rows]):
            weight = int(outcome[rows].sum()) * int((~outcome[rows]).sum())
            right += weight * auc(outcome[rows], score[rows])
            pairs += weight
    return right / pairs if pairs else None


def group_rates(outcome: Flags, group: Groups) -> Floats:
    """For each row, its group's share of cancers: the score of knowing only the hospital."""
    rates: Floats = np.bincount(group, outcome)[group] / np.bincount(group)[group]
    return rates
