"""What a report is made from. Every array has one entry a nodule, in one order."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from cds_service.cohort.validation.samples import Sample
from scoring.assessment import About, Score
from scoring.facts import Facts, number_of, value_of
from scoring.fitting.estimate import Flags, Floats
from scoring.guidelines import bts, fleischner
from scoring.models import about
from scoring.vocabulary import SPECS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Thresholds = tuple[tuple[float, str], ...]

# A model whose paper has no thresholds is tried at those at which guidelines act on a risk.
_ACCP = ((fleischner.LOW_RISK, "ACCP: PET/CT"), (fleischner.HIGH_RISK, "ACCP: biopsy or resect"))
_BTS = {
    "brock": ((bts.LOW_RISK, "BTS: PET/CT"),),
    "herder": ((bts.LOW_RISK, "BTS: biopsy"), (bts.HIGH_RISK, "BTS: excise or treat")),
}


@dataclass(frozen=True)
class Prediction:
    """`risk` is NaN where there is no single number, and `unscored` counts those by reason."""

    id: str
    name: str
    risk: Floats
    thresholds: Thresholds = ()
    unscored: Mapping[str, int] = field(default_factory=dict)
    is_probability: bool = True
    version: str | None = None
    population: str = ""


@dataclass(frozen=True)
class Section:
    """A further part of the report. `table` starts with its header; `data` goes to the JSON."""

    title: str
    text: str = ""
    table: Sequence[Sequence[object]] = ()
    figure: "Figure | None" = None
    data: object = None


@dataclass(frozen=True, kw_only=True)
class Study:
    """`label` says what a true `outcome` means. `size` is the baseline, in any unit."""

    title: str
    source: str
    label: str
    outcome: Flags
    predictions: Sequence[Prediction]
    size: Floats
    size_name: str = "Long axis"
    size_mm: Floats | None = None
    sex: Sequence[str] | None = None
    centre: Sequence[str] | None = None
    patient: Sequence[str] | None = None
    notes: Sequence[str] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)
    sections: Sequence[Section] = ()

    @staticmethod
    def columns(samples: Sequence[Sample]) -> dict[str, Any]:
        """The fields that come straight from the samples."""
        size = np.array([number_of(it.facts, "long_axis_mm") for it in samples], dtype=float)
        return {
            "outcome": np.array([it.malignant for it in samples], dtype=bool),
            "size": size,
            "size_mm": size,
            "sex": [str(value_of(it.facts, "sex") or "") for it in samples],
            "centre": [it.centre for it in samples] if any(it.centre for it in samples) else None,
            "patient": [it.patient for it in samples],
        }


class Collector:
    """Keeps only what a report needs of each sample, so that a large table fits in memory.

    It keeps the scores of every model, or of `only` one.
    """

    def __init__(self, samples: Iterable[Sample] = (), only: str | None = None) -> None:
        self._only = only
        self.samples: list[Sample] = []
        self.assumed: Counter[str] = Counter()
        self._risks: dict[str, dict[int, float]] = defaultdict(dict)
        self._unscored: dict[str, Counter[str]] = defaultdict(Counter)
        self._models: dict[str, tuple[About, str]] = {}
        for sample in samples:
            self.add(sample)

    def add(self, sample: Sample) -> None:
        inputs: set[str] = set()
        for model, score in sample.scores.items():
            if self._only not in (None, model):
                continue
            if score.probability is None or score.reason:
                self._unscored[model][score.reason or _only_a_range(score)] += 1
            else:
                self._risks[model][len(self.samples)] = score.probability
                inputs.update(name for it in score.contributions for name in it.inputs)
            if model not in self._models:
                self._models[model] = about(model, score), score.version
        facts = sample.facts
        self.assumed.update(it for it in inputs if it in facts and facts[it].state == "assumed")
        kept: Facts = {it: facts[it] for it in ("long_axis_mm", "sex") if it in facts}
        self.samples.append(Sample(sample.patient, sample.malignant, kept, {}, sample.centre))

    def _prediction(self, model: str) -> Prediction:
        risk = np.full(len(self.samples), math.nan)
        risk[list(self._risks[model])] = list(self._risks[model].values())
        it, version = self._models[model]
        thresholds = it.thresholds or tuple(sorted((*_ACCP, *_BTS.get(model, ()))))
        unscored = dict(self._unscored[model].most_common())
        return Prediction(model, it.name, risk, thresholds, unscored, True, version, it.population)

    def predictions(self) -> list[Prediction]:
        return [self._prediction(it) for it in self._models]

    def notes(self) -> list[str]:
        """An input that the data never state is a likely cause of poor calibration."""
        counts = sorted(self.assumed.items(), key=lambda pair: (-pair[1], pair[0]))
        listed = "; ".join(f"{SPECS[name].label.lower()} ({count:,})" for name, count in counts)
        said = "Where the data are silent, the usual value was assumed, as on a card"
        return [f"{said}. Inputs and nodules affected: {listed}."] if listed else []


def _only_a_range(score: Score) -> str:
    names = " and ".join(SPECS[name].label.lower() for name in score.unknown)
    return f"Only a range, with {names or 'an input'} unknown"
