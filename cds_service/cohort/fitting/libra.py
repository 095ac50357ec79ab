"""`fit libra`: the model, its paper's comparators, and each centre held out in turn."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from cds_service.cohort.fitting.cohort import Cohort
from cds_service.cohort.fitting.result import Result, at_youden, coefficients, folds, icc_note
from cds_service.cohort.validation.study import Prediction, Section
from cds_service.cohort.validation.wording import percent
from scoring.fitting.calibration import NoFitError, logit
from scoring.fitting.discrimination import auc, has_both
from scoring.fitting.estimate import Floats, Z
from scoring.fitting.libra import (
    COMPONENTS,
    LEAST_CENTRES,
    PAPERS_CENTRE_SD,
    VOLUME,
    LibraFit,
    benchmarks,
    three_ways,
    without_centre,
)
from scoring.fitting.rows import Rows, held_out
from scoring.fitting.selection import MOST_CORRELATION

_COMPARATORS = {
    "combat": "ComBat",
    "firth": "Firth, centre as a fixed effect",
    "volume": "Volume alone, as a risk",
    "volume-mixed": "Volume for the components",
    "scrambled": "Scrambled features",
}
_WAYS = {"libra": "mixed", "combat": "ComBat", "firth": "Firth"}
_COMPARED = (
    "\n\nThe comparators had the same folds. “Volume for the components” and “Scrambled features” "
    "keep the centre, contrast and density, so they show what the radiomics add. The paper "
    "scrambled voxels; here each nodule is given another's features."
)


def fit_libra(cohort: Cohort) -> Result:
    rows, volume = cohort.rows, cohort.volume_mm3()
    if volume is not None:
        rows = replace(rows, terms=rows.terms | {VOLUME: np.log(volume)})
    fit = LibraFit(rows)
    risks = held_out(rows, folds(cohort), lambda *two: three_ways(*two) | benchmarks(*two))
    own, threshold = at_youden("libra", cohort, risks["libra"])
    compared = [
        it for it in _COMPARATORS if it in risks or (it in _WAYS and len(fit.model.centres) > 1)
    ]
    others = [_comparator(it, risks.get(it, np.full(len(rows.outcome), np.nan))) for it in compared]
    sections = [_features(fit), coefficients(fit.model.fixed, _COMPARED)]
    if any(fit.model.centres):
        sections.append(_centres(fit))
    return Result(fit.to_serve(threshold), [own, *others], sections)


def _comparator(name: str, risk: Floats) -> Prediction:
    unscored = {"It had no fit in that fold": count} if (count := int(np.isnan(risk).sum())) else {}
    return Prediction(name, _COMPARATORS[name], risk, unscored=unscored)


def _features(fit: LibraFit) -> Section:
    rows, kept = fit.rows, fit.rows.features[:, fit.columns]
    table: list[Sequence[object]] = [["Component", "Variance so far", "Closest feature", "r"]]
    scores = fit.components.terms(kept)
    for (name, score), explained in zip(scores.items(), fit.components.explained, strict=True):
        correlation = np.corrcoef(score, kept.T)[0, 1:]
        best = np.abs(correlation).argmax()
        table.append([name, percent(explained), rows.names[fit.columns[best]], correlation[best]])
    fewer = f" The paper has {COMPONENTS}, which needs more features or patients."
    return Section(
        "Features",
        f"{icc_note(rows, len(fit.reproducible))} Dropping the first of each pair with r of "
        f"{MOST_CORRELATION} or more left {len(fit.columns)}, and {len(scores)} principal "
        f"components were taken.{fewer if len(scores) < COMPONENTS else ''}",
        table,
        data={
            "reproducible": len(fit.reproducible),
            "uncorrelated": len(fit.columns),
            "components": len(scores),
        },
    )


def _centres(fit: LibraFit) -> Section:
    rows = fit.rows
    header = ["Centre", "Nodules", "Intercept", "Observed", "Predicted when unseen"]
    table: list[Sequence[object]] = [[*header, *(f"AUC unseen: {it}" for it in _WAYS.values())]]
    data = {}
    for centre, intercept in fit.model.centres.items():
        outcome, risks = rows.outcome[rows.centre == centre], _unseen(rows, centre)
        aucs = {
            it: auc(outcome, risks[it]) if it in risks and has_both(outcome) else None
            for it in _WAYS
        }
        predicted = float(risks["libra"].mean()) if risks else None
        shares = percent(float(outcome.mean())), percent(predicted)
        table.append([centre, len(outcome), intercept, *shares, *aucs.values()])
        data[centre] = {"intercept": intercept, "predicted": predicted, "auc": aucs}
    low, high = expit(logit(np.array([0.1])) + np.array([-Z, Z]) * fit.unseen_sd)
    borrowed = (
        f" Fewer than {LEAST_CENTRES} centres say too little of the next one, so the paper's SD of "
        f"{PAPERS_CENTRE_SD} is used for that."
    )
    return Section(
        "Centres",
        f"The centres' intercepts have an SD of {fit.model.sd:.2f}."
        + borrowed * (fit.unseen_sd != fit.model.sd)
        + f" At a centre that the fit has not seen, a card gives only a range: what is 10% at an "
        f"average centre may be {percent(low)} to {percent(high)}.\n\n"
        "The model's overall AUC includes knowing the centre. Below, each centre was left out of "
        "the fit in turn, and scored as an average one.",
        table,
        data={"sd": fit.model.sd, "unseen_sd": fit.unseen_sd, "left_out": data},
    )


def _unseen(rows: Rows, centre: str) -> dict[str, Floats]:
    """Nothing if the other centres are too few to fit on."""
    try:
        return three_ways(without_centre(rows, centre), rows.only(rows.centre == centre))
    except NoFitError:
        return {}
