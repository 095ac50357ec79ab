"""ComBat: moves each batch's features to the common mean and spread.

The parametric form of Johnson, Li and Rabinovic (Biostatistics 2007;8:118). It is not told the
outcome, which nobody knows of a new scan, so it also removes a real difference between batches.
"""

import numpy as np

from scoring.fitting.estimate import Floats
from scoring.fitting.rows import Names

_LEAST_ROWS = 3
_STEPS = 50
_TINY = 1e-12


class Combat:
    """A batch that it has not seen, or has seen too little of, is left as it is."""

    def __init__(self, features: Floats, batch: Names) -> None:
        batches = {name: features[batch == name] for name in np.unique(batch)}
        within = np.concatenate([it - it.mean(axis=0) for it in batches.values()])
        self._mean = features.mean(axis=0)
        self._sd = np.sqrt((within**2).mean(axis=0)) + _TINY
        self._effects = {
            name: _shrunk((it - self._mean) / self._sd)
            for name, it in batches.items()
            if len(it) >= _LEAST_ROWS
        }

    def adjust(self, features: Floats, batch: Names) -> Floats:
        standard = (features - self._mean) / self._sd
        for name, (shift, variance) in self._effects.items():
            standard[batch == name] = (standard[batch == name] - shift) / np.sqrt(variance)
        adjusted: Floats = standard * self._sd + self._mean
        return adjusted


def _shrunk(standard: Floats) -> tuple[Floats, Floats]:
    """A batch's shift and variance of each feature, drawn towards those of all its features."""
    n, count = standard.shape
    mean, variance = standard.mean(axis=0), standard.var(axis=0, ddof=1) + _TINY
    if count == 1:
        return mean, variance
    centre, spread = mean.mean(), mean.var(ddof=1)
    # The inverse gamma prior that has the variances' mean and variance.
    shape = 2 + variance.mean() ** 2 / (variance.var(ddof=1) + _TINY)
    rate = variance.mean() * (shape - 1)
    for _ in range(_STEPS):
        shift = (n * spread * mean + variance * centre) / (n * spread + variance)
        variance = (rate + ((standard - shift) ** 2).sum(axis=0) / 2) / (n / 2 + shape - 1)
    return shift, variance
