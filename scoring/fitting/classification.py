"""A model used as a test, which is positive at or above a threshold."""

import math

from msgspec import Struct

from scoring.fitting.estimate import Estimate, Flags, Floats, Z, proportion


class Classification(Struct, frozen=True):
    """A figure is None where its denominator is zero. Post-test risks are those of these rows."""

    threshold: float
    meaning: str
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    correct: Estimate | None
    positive_likelihood_ratio: Estimate | None
    negative_likelihood_ratio: Estimate | None
    risk_if_positive: Estimate | None
    risk_if_negative: Estimate | None


def classify(outcome: Flags, score: Floats, threshold: float, meaning: str = "") -> Classification:
    positive = score >= threshold
    cancers, benign = int(outcome.sum()), int((~outcome).sum())
    found, alarms = int(positive[outcome].sum()), int(positive[~outcome].sum())
    missed, cleared = cancers - found, benign - alarms
    return Classification(
        threshold,
        meaning,
        found,
        alarms,
        missed,
        cleared,
        proportion(found, cancers),
        proportion(cleared, benign),
        proportion(found + cleared, cancers + benign),
        _ratio(found, cancers, alarms, benign),
        _ratio(missed, cancers, cleared, benign),
        proportion(found, found + alarms),
        proportion(missed, missed + cleared),
    )


def _ratio(count: int, total: int, other: int, other_total: int) -> Estimate | None:
    """Of two proportions, with the interval that is symmetric in its logarithm."""
    if not (other and total):
        return None
    ratio = (count / total) / (other / other_total)
    if not count or (count, other) == (total, other_total):
        return Estimate(ratio)
    factor = math.exp(Z * math.sqrt(1 / count - 1 / total + 1 / other - 1 / other_total))
    return Estimate(ratio, ratio / factor, ratio * factor)
