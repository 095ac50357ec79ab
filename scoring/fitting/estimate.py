"""An estimate with its 95% confidence interval."""

import math
from statistics import NormalDist
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Groups = NDArray[np.intp]  # equal numbers mark the rows of one patient, or of one centre

Z = NormalDist().inv_cdf(0.975)


class Estimate(Struct, frozen=True):
    """`low` and `high` are None where the data give no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def normal(cls, value: float, variance: float) -> Self:
        """No variance comes of too little data, and is not certainty."""
        if not variance > 0:
            return cls(value)
        margin = Z * math.sqrt(variance)
        return cls(value, value - margin, value + margin)

    def side_of(self, reference: float) -> int:
        """1 if the whole interval lies above the reference, -1 if below, and else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > reference) - (self.high < reference)


def proportion(count: int, total: int) -> Estimate | None:
    """With Wilson's score interval."""
    if not total:
        return None
    centre = (count + Z**2 / 2) / (total + Z**2)
    margin = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    return Estimate(count / total, max(centre - margin, 0), min(centre + margin, 1))
