"""`fit nomogram` and `fit nomogram-clinical`."""

from collections.abc import Mapping

import numpy as np

from cds_service.cohort.fitting.cohort import Cohort
from cds_service.cohort.fitting.drawing import draw_nomogram
from cds_service.cohort.fitting.result import Result, at_youden, coefficients, folds, icc_note
from cds_service.cohort.validation.study import Prediction, Section
from scoring.fitting.estimate import Floats
from scoring.fitting.nomogram import TREES, NomogramFit, points_of
from scoring.fitting.regression import Logistic, logistic
from scoring.fitting.rows import Rows, held_out
from scoring.model_file import NomogramClinical


def fit_nomogram(cohort: Cohort) -> Result:
    def predict(fitted_on: Rows, held: Rows) -> dict[str, Floats]:
        risks = NomogramFit(fitted_on).predict(held)
        return risks | {"clinical": _plain(fitted_on, held)} if held.terms else risks

    rows = cohort.rows
    fit = NomogramFit(rows)
    risks = held_out(rows, folds(cohort), predict)
    own, threshold = at_youden("nomogram", cohort, risks["nomogram"])
    predictions = [own, Prediction("rad-score", "Rad-score alone", risks["rad-score"])]
    if "clinical" in risks:
        predictions.append(Prediction("clinical", "Without the Rad-score", risks["clinical"]))
    chosen = [rows.names[it] for it in fit.forest.columns]
    features = Section(
        "Features",
        f"{icc_note(rows, len(fit.forest.reproducible))} The LASSO kept {len(chosen)}, for a "
        f"forest of {TREES} trees: {', '.join(chosen)}.",
        data={"reproducible": len(fit.forest.reproducible), "chosen": chosen},
    )
    text = "Each nodule's Rad-score, from 0 to 1, came from a forest that had not seen its patient."
    sections = [_drawn(fit.model, fit.terms), coefficients(fit.model, text), features]
    return Result(fit.to_serve(threshold), predictions, sections)


def fit_clinical(cohort: Cohort) -> Result:
    rows = cohort.rows
    fit = logistic(rows.outcome, rows.terms)
    risk = held_out(rows, folds(cohort), lambda *two: {"risk": _plain(*two)})["risk"]
    own, threshold = at_youden("nomogram-clinical", cohort, risk)
    model = NomogramClinical(intercept=fit.intercept, weights=fit.weights, threshold=threshold)
    return Result(model, [own], [_drawn(fit, rows.terms), coefficients(fit)])


def _plain(fitted_on: Rows, held: Rows) -> Floats:
    if not any(np.ptp(it) for it in fitted_on.terms.values()):
        return np.full(len(held.outcome), fitted_on.outcome.mean())
    return logistic(fitted_on.outcome, fitted_on.terms).risk(held.terms)


def _drawn(model: Logistic, terms: Mapping[str, Floats]) -> Section:
    return Section(
        "The nomogram",
        "Read each term's points off the top line, add them up, and read the risk under the total.",
        figure=draw_nomogram(points_of(model, terms)),
    )
