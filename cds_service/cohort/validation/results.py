"""The figures of a study, as report.json holds them."""

from typing import Literal

from msgspec import Struct

from scoring.fitting.calibration import Calibration
from scoring.fitting.classification import Classification
from scoring.fitting.discrimination import Comparison
from scoring.fitting.estimate import Estimate

Evidence = Literal["too-few", "imprecise", "enough"]


class Baseline(Struct, frozen=True):
    """Size alone, on those of a model's rows that have a size. `gain` is the model's over it."""

    n: int
    evidence: Evidence
    auc: Estimate
    gain: Comparison
    roc: list[tuple[float, float]]


class DecisionCurve(Struct, frozen=True):
    """Net benefit at each threshold. `size` is of a logistic fit on size to these very rows."""

    thresholds: list[float]
    model: list[float]
    everyone: list[float]
    size: list[float] | None


class Figures(Struct, kw_only=True):
    """What is reported of any set of scored rows. What they cannot give is None."""

    name: str
    n: int
    events: int
    evidence: Evidence
    auc: float | None = None
    auc_interval: tuple[float, float] | None = None
    size_auc: float | None = None
    calibration: Calibration | None = None
    thresholds: list[Classification] = []


class ModelResult(Figures, kw_only=True):
    version: str | None = None
    population: str = ""
    unscored: int = 0
    unscored_reasons: dict[str, int] = {}
    within_centre_auc: float | None = None
    baseline: Baseline | None = None
    brier: float | None = None
    brier_of_prevalence: float | None = None
    roc: list[tuple[float, float]] = []
    decision_curve: DecisionCurve | None = None
    subgroups: dict[str, list[Figures]] = {}


class Pair(Struct, frozen=True):
    """The AUC of `first` less that of `second`, on the rows that both scored."""

    first: str
    second: str
    n: int
    events: int
    evidence: Evidence
    difference: Estimate
    p: float | None


class Centres(Struct, frozen=True):
    """`auc` is that of each centre's own share of cancers, in these very rows."""

    count: int
    n: int
    auc: float | None


class Results(Struct, frozen=True, kw_only=True):
    title: str
    source: str
    label: str
    software: str
    n: int
    patients: int
    events: int
    evidence: Evidence
    left_out: dict[str, int]
    notes: list[str]
    models: dict[str, ModelResult]
    comparisons: list[Pair]
    centres: Centres | None
    sections: dict[str, object]
