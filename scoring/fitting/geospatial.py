"""The Geospatial Test: a logistic model, and a threshold under which it rules cancer out."""

import math

import numpy as np

from scoring.fitting.estimate import Flags, Floats
from scoring.fitting.regression import logistic
from scoring.fitting.rows import Rows

SENSITIVITY = 0.98  # its threshold of 0.03 gave 98.2% in the paper's derivation set
PAPERS_THRESHOLD = 0.03
BAND_EDGES_MM = (6, 8, 15)  # Table 3


def rule_out_threshold(outcome: Flags, risk: Floats, sensitivity: float) -> float:
    """The highest that leaves at least this share of the cancers at or above it."""
    cancers = np.sort(risk[outcome])
    return float(cancers[math.floor(round((1 - sensitivity) * len(cancers), 9))])


def tested(fitted_on: Rows, held: Rows, sensitivity: float) -> dict[str, Floats]:
    """The threshold, too, is chosen without the rows that it is tried on."""
    model = logistic(fitted_on.outcome, fitted_on.terms)
    threshold = rule_out_threshold(fitted_on.outcome, model.risk(fitted_on.terms), sensitivity)
    risk = model.risk(held.terms)
    return {"geospatial": risk, "positive": (risk >= threshold).astype(float)}
