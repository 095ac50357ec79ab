"""Moves a published model's risks to a site's own, and tries that on rows it has not seen."""

import math
from dataclasses import replace
from itertools import compress

import numpy as np

from cds_service.cohort.validation.analysis import FEWEST_EVENTS, evidence_of, groups_of
from cds_service.cohort.validation.study import Prediction, Section, Study
from scoring.fitting.calibration import NoFitError, logit, on_line, recalibration
from scoring.fitting.folds import cross_validation, dealt
from scoring.model_file import Recalibration

FOLDS = 10
HELD_OUT = cross_validation(FOLDS)


def recalibrated(study: Study, *, slope: bool) -> tuple[Study, Recalibration]:
    """The study of one model with its held-out recalibration, and the line from all rows.

    Raises NoFitError.
    """
    (published,) = study.predictions
    rows = np.isfinite(published.risk)
    outcome, risk = study.outcome[rows], published.risk[rows]
    if evidence_of(outcome) == "too-few":
        unscored = "".join(f". {why}: {count:,}" for why, count in published.unscored.items())
        raise NoFitError(
            f"it scored {outcome.sum():,} cancers and {(~outcome).sum():,} benign nodules, "
            f"and needs {FEWEST_EVENTS} of each{unscored}"
        )
    line = recalibration(outcome, risk, slope=slope)
    if line[1] <= 0:
        raise NoFitError("it does not rank cancers above benign nodules here")

    patient = np.arange(len(rows)) if study.patient is None else groups_of(study.patient)
    fold = dealt(outcome, patient[rows], FOLDS)
    held_out = np.full(len(rows), math.nan)
    for number in np.unique(fold):
        test = fold == number
        fitted = recalibration(outcome[~test], risk[~test], slope=slope)
        held_out[np.flatnonzero(rows)[test]] = on_line(logit(risk[test]), *fitted)

    predictions = [
        replace(published, id=f"{published.id}-published", name=f"{published.name}, as published"),
        replace(published, name=f"{published.name}, recalibrated", risk=held_out, version=None),
    ]
    section = _section(published, *line)
    fit = Recalibration(
        base=published.id, base_version=published.version or "", intercept=line[0], slope=line[1]
    )
    return replace(study, predictions=predictions, sections=[section]), fit


def patients_scored(study: Study) -> int:
    rows = np.isfinite(study.predictions[0].risk)
    return int(rows.sum()) if study.patient is None else len(set(compress(study.patient, rows)))


def _section(published: Prediction, intercept: float, slope: float) -> Section:
    before = np.array([0.01, 0.05, 0.10, 0.25, 0.50, 0.65, 0.80])
    after = on_line(logit(before), intercept, slope)
    return Section(
        "The recalibration",
        f"New log-odds = {intercept:.3f} + {slope:.3f} × those of {published.name}. "
        f"The model file holds this line, from all scored nodules. The recalibrated figures in "
        f"this report come from {HELD_OUT}: no nodule helped to fit the line that scored it.\n\n"
        "One line does not change the order of nodules. A small change of AUC here comes only of "
        "each fold's having its own line.",
        [
            ["Published risk", *(f"{it:.0%}" for it in before)],
            ["Recalibrated", *(f"{it:.1%}" for it in after)],
        ],
        data={"intercept": intercept, "slope": slope, "held_out": HELD_OUT},
    )
