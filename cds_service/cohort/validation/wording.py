"""The report's figures in words. Nothing is concluded from too few events."""

from typing import NamedTuple

from cds_service.cohort.validation.results import Figures, ModelResult
from scoring.fitting.estimate import Estimate

NOTHING = "–"
# Ours. Pooling the folds of a cross-validation alone moves an AUC by a little, and "significantly".
LEAST_GAIN = 0.005


class Verdict(NamedTuple):
    text: str
    tone: str = ""


_TOO_FEW = Verdict("Too few to say")


def number(value: float | None, digits: int = 2, sign: str = "") -> str:
    return NOTHING if value is None else f"{value:{sign}z,.{digits}f}".replace("-", "−")


def percent(value: float | None) -> str:
    """Only certainty reads as 0% or 100%."""
    if value is None:
        return NOTHING
    if 0 < value < 0.0005 or 0.9995 <= value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.1%}"


def p_value(p: float | None) -> str:
    return "no p" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def ranking(model: ModelResult) -> Verdict:
    if model.evidence == "too-few":
        return _TOO_FEW
    if model.auc_interval and model.auc_interval[1] < 0.5:
        return Verdict("Worse than chance", "critical")
    if model.auc_interval and model.auc_interval[0] <= 0.5:
        return Verdict("May be only chance", "warning")
    if model.baseline is None:
        return Verdict("")
    if model.baseline.evidence == "too-few":
        return _TOO_FEW
    gain = model.baseline.gain.difference
    return {
        1: Verdict("Better than size", "good"),
        0: Verdict("No clear gain on size"),
        -1: Verdict("Worse than size", "critical"),
    }[gain.side_of(0) if abs(gain.value) >= LEAST_GAIN else 0]


def calibration(figures: Figures) -> Verdict:
    if figures.calibration is None:
        return Verdict("")
    if figures.evidence == "too-few":
        return _TOO_FEW
    if side := figures.calibration.observed_expected.side_of(1):
        return Verdict("Under-predicts" if side > 0 else "Over-predicts", "critical")
    if side := (figures.calibration.slope or Estimate(1)).side_of(1):
        return Verdict("Risks too alike" if side > 0 else "Risks too extreme", "warning")
    return Verdict("No clear bias", "good" if figures.evidence == "enough" else "")
