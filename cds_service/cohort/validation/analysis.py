"""Computes the figures of a study. Each model is judged on the rows that it scored."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import combinations, pairwise

import numpy as np
from msgspec.structs import asdict

from cds_service.cohort.validation.results import (
    Baseline,
    Centres,
    DecisionCurve,
    Evidence,
    Figures,
    ModelResult,
    Pair,
    Results,
)
from cds_service.cohort.validation.study import Prediction, Study
from scoring.fitting import calibration as calibrating
from scoring.fitting import discrimination as ranking
from scoring.fitting.benefit import THRESHOLDS, net_benefit
from scoring.fitting.calibration import NoFitError
from scoring.fitting.classification import classify
from scoring.fitting.discrimination import has_both
from scoring.fitting.estimate import Flags, Floats, Groups

SIZE = "size"
# Of the rarer outcome. 100 is the usual minimum for a validation; the lower limit is ours.
ENOUGH_EVENTS, FEWEST_EVENTS = 100, 20
_SIZE_BANDS_MM = (0, 6, 8, 15, math.inf)
_MOST_CENTRES = 50  # that get a subgroup each
_MOST_POINTS = 400  # of a ROC curve


def evidence_of(outcome: Flags) -> Evidence:
    rarer = min(outcome.sum(), (~outcome).sum())
    return (
        "too-few" if rarer < FEWEST_EVENTS else "imprecise" if rarer < ENOUGH_EVENTS else "enough"
    )


def groups_of(labels: Sequence[str]) -> Groups:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(it, len(numbers)) for it in labels], dtype=np.intp)


def analyse(study: Study) -> Results:
    analysis = _Analysis(study)
    size = Prediction(SIZE, f"{study.size_name} alone", study.size, is_probability=False)
    return Results(
        title=study.title,
        source=study.source,
        label=study.label,
        software=version("nodule-cds"),
        n=len(study.outcome),
        patients=len(np.unique(analysis.patient)),
        events=int(study.outcome.sum()),
        evidence=evidence_of(study.outcome),
        left_out=dict(study.left_out),
        notes=list(study.notes),
        models={it.id: analysis.model(it) for it in (size, *study.predictions)},
        comparisons=list(analysis.pairs()),
        centres=analysis.centres(),
        sections={it.title: it.data for it in study.sections if it.data is not None},
    )


class _Analysis:
    def __init__(self, study: Study) -> None:
        self.study, self.outcome = study, study.outcome
        count = len(study.outcome)
        self.patient = np.arange(count) if study.patient is None else groups_of(study.patient)
        centres = [""] * count if study.centre is None else study.centre
        self.centre, self.has_centre = groups_of(centres), np.array(centres, dtype=object) != ""
        self.has_size = np.isfinite(study.size)
        self.splits = {
            "sex": _by_label(study.sex),
            "size": _by_size(study.size_mm),
            "centre": _by_label(study.centre) if len(set(centres)) <= _MOST_CENTRES else {},
        }

    def figures(self, name: str, prediction: Prediction, rows: Flags) -> Figures:
        outcome, risk = self.outcome[rows], prediction.risk[rows]
        it = Figures(
            name=name, n=len(outcome), events=int(outcome.sum()), evidence=evidence_of(outcome)
        )
        if has_both(outcome):
            auc = ranking.auc_estimate(outcome, risk, self.patient[rows])
            it.auc = auc.value
            it.auc_interval = None if auc.low is None or auc.high is None else (auc.low, auc.high)
        if has_both(self.outcome[sized := rows & self.has_size]):
            it.size_auc = ranking.auc(self.outcome[sized], self.study.size[sized])
        if it.n:
            it.thresholds = [classify(outcome, risk, *each) for each in prediction.thresholds]
        if it.n and prediction.is_probability:
            it.calibration = calibrating.calibration(outcome, risk)
        return it

    def model(self, prediction: Prediction) -> ModelResult:
        rows = np.isfinite(prediction.risk)
        outcome, risk = self.outcome[rows], prediction.risk[rows]
        it = ModelResult(**asdict(self.figures(prediction.name, prediction, rows)))
        it.version, it.population = prediction.version, prediction.population
        it.unscored, it.unscored_reasons = len(rows) - it.n, dict(prediction.unscored)
        if unexplained := it.unscored - sum(it.unscored_reasons.values()):
            it.unscored_reasons["No size" if prediction.id == SIZE else "No score"] = unexplained
        it.subgroups = {
            by: [self.figures(name, prediction, rows & part) for name, part in parts.items()]
            for by, parts in self.splits.items()
            if parts and it.n
        }
        if it.n and prediction.is_probability:
            it.brier = calibrating.brier(outcome, risk)
            it.brier_of_prevalence = float(outcome.var())
        if has_both(outcome):
            it.roc = _roc(outcome, risk)
            it.baseline = None if prediction.id == SIZE else self._baseline(prediction.risk)
            if prediction.is_probability:
                it.decision_curve = _decision_curve(outcome, risk, self.study.size[rows])
            if (placed := rows & self.has_centre).any():
                within = self.outcome[placed], prediction.risk[placed], self.centre[placed]
                it.within_centre_auc = ranking.within_group_auc(*within)
        return it

    def _baseline(self, risk: Floats) -> Baseline | None:
        rows = np.isfinite(risk) & self.has_size
        outcome, size, patient = self.outcome[rows], self.study.size[rows], self.patient[rows]
        if not has_both(outcome):
            return None
        gain = ranking.compare(outcome, risk[rows], size, patient)
        auc = ranking.auc_estimate(outcome, size, patient)
        return Baseline(len(outcome), evidence_of(outcome), auc, gain, _roc(outcome, size))

    def pairs(self) -> Iterator[Pair]:
        for first, second in combinations(self.study.predictions, 2):
            rows = np.isfinite(first.risk) & np.isfinite(second.risk)
            if has_both(outcome := self.outcome[rows]):
                it = ranking.compare(
                    outcome, first.risk[rows], second.risk[rows], self.patient[rows]
                )
                counts = len(outcome), int(outcome.sum()), evidence_of(outcome)
                yield Pair(first.id, second.id, *counts, it.difference, it.p)

    def centres(self) -> Centres | None:
        outcome, centre = self.outcome[self.has_centre], self.centre[self.has_centre]
        if not len(outcome):
            return None
        rates = ranking.group_rates(outcome, centre)
        auc = ranking.auc(outcome, rates) if has_both(outcome) else None
        return Centres(len(np.unique(centre)), len(outcome), auc)


def _by_label(labels: Sequence[str] | None) -> dict[str, Flags]:
    column = np.array([] if labels is None else labels, dtype=object)
    return {it: column == it for it in sorted(set(column) - {""})}


def _by_size(size_mm: Floats | None) -> dict[str, Flags]:
    if size_mm is None:
        return {}
    bands = {}
    for low, high in pairwise(_SIZE_BANDS_MM):
        name = f"{low} mm or more" if math.isinf(high) else f"{low} to under {high} mm"
        if (rows := (low <= size_mm) & (size_mm < high)).any():
            bands[name.removeprefix("0 to ")] = rows
    return bands


def _roc(outcome: Flags, score: Floats) -> list[tuple[float, float]]:
    """False and true positive rates. A long curve is thinned evenly along its length."""
    _, false, true = ranking.roc_curve(outcome, score)
    _, kept = np.unique(np.floor((false + true) * _MOST_POINTS / 2), return_index=True)
    return [(0, 0), *zip(false[kept].round(5).tolist(), true[kept].round(5).tolist(), strict=True)]


def _decision_curve(outcome: Flags, risk: Floats, size: Floats) -> DecisionCurve:
    by_size = None
    if np.isfinite(size).all():  # or its curve would be of other nodules than the model's
        with suppress(NoFitError):
            x = np.log(size) if size.min() > 0 else size
            line = (it.value for it in calibrating.logistic_line(outcome, x))
            by_size = net_benefit(outcome, calibrating.on_line(x, *line)).tolist()
    model, everyone = (net_benefit(outcome, it).tolist() for it in (risk, np.ones(len(risk))))
    return DecisionCurve(THRESHOLDS.tolist(), model, everyone, by_size)
