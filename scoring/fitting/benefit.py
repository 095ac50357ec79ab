"""Decision curves (Vickers and Elkin, Med Decis Making 2006;26:565)."""

import numpy as np

from scoring.fitting.discrimination import share_from
from scoring.fitting.estimate import Flags, Floats

THRESHOLDS: Floats = np.arange(1, 91, dtype=np.float64) / 100


def net_benefit(outcome: Flags, risk: Floats, thresholds: Floats = THRESHOLDS) -> Floats:
    """Cancers found per nodule, less false alarms at the threshold's odds. Needs both outcomes."""
    prevalence = float(outcome.mean())
    found = prevalence * share_from(thresholds, risk[outcome])
    alarms = (1 - prevalence) * share_from(thresholds, risk[~outcome])
    return found - alarms * thresholds / (1 - thresholds)
