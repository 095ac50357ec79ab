"""Each statistic against scikit-learn, statsmodels, dcurves or R's pROC."""

import math
import random

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dcurves import dca
from pytest import approx
from sklearn import metrics
from statsmodels.stats import diagnostic_gen
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import proportion_confint

from scoring.fitting import calibration, discrimination
from scoring.fitting.benefit import THRESHOLDS, net_benefit
from scoring.fitting.calibration import NoFitError
from scoring.fitting.classification import classify
from scoring.fitting.estimate import proportion

SEEDS = pytest.mark.parametrize("seed", range(4))


def cohort(seed, n=300):
    """Outcomes, a risk, and a coarse score with many ties. `random()` is stable across Pythons."""
    chance = random.Random(seed).random
    rows = []
    for _ in range(n):
        signal = 6 * chance() - 4
        cancer = chance() < 1 / (1 + math.exp(-signal))
        risk = 1 / (1 + math.exp(1 - 0.7 * signal - chance()))
        rows.append((cancer, risk, float(int(signal + 4 + 3 * chance()))))
    return tuple(map(np.array, zip(*rows, strict=True)))


def ends(estimate):
    return estimate.value, estimate.low, estimate.high


@SEEDS
def test_auc_roc_and_brier_are_scikit_learns(seed):
    outcome, risk, coarse = cohort(seed)

    for score in (risk, coarse):
        false, true, thresholds = metrics.roc_curve(outcome, score, drop_intermediate=False)
        assert discrimination.auc(outcome, score) == approx(metrics.roc_auc_score(outcome, score))
        ours = np.array(discrimination.roc_curve(outcome, score))
        assert ours == approx(np.array([thresholds, false, true])[:, 1:])
        assert discrimination.youden(outcome, score) == thresholds[np.argmax(true - false)]
    assert calibration.brier(outcome, risk) == approx(metrics.brier_score_loss(outcome, risk))


def test_delong_is_procs():
    """The figures are of `ci.auc` and `roc.test(paired=TRUE)` in pROC 1.19.1, on cohort(0)."""
    outcome, risk, coarse = cohort(0)

    comparison = discrimination.compare(outcome, risk, coarse)

    assert ends(discrimination.auc_estimate(outcome, risk)) == approx(
        (0.82161483, 0.7731146, 0.87011506)
    )
    assert ends(discrimination.auc_estimate(outcome, coarse)) == approx(
        (0.77016204, 0.71552001, 0.82480407)
    )
    assert ends(comparison.difference) == approx((0.051452785, 0.019731359, 0.08317421))
    assert comparison.p == approx(0.0014773276)


@SEEDS
def test_a_patients_repeated_rows_add_no_certainty(seed):
    outcome, risk, _ = cohort(seed)
    patient = np.tile(np.arange(len(outcome)), 3)

    thrice = discrimination.auc_estimate(np.tile(outcome, 3), np.tile(risk, 3), patient)

    assert ends(thrice) == approx(ends(discrimination.auc_estimate(outcome, risk)))


def test_the_interval_for_several_nodules_is_that_of_a_bootstrap_of_patients():
    chance = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 4)
    outcome = chance.random(600) < chance.beta(1, 2, 150)[patient]
    score = outcome + 1.5 * chance.normal(size=150)[patient] + 0.5 * chance.normal(size=600)
    draws = chance.multinomial(150, np.full(150, 1 / 150), 500)
    aucs = [metrics.roc_auc_score(outcome, score, sample_weight=it[patient]) for it in draws]

    ours, naive = (discrimination.auc_estimate(outcome, score, it) for it in (patient, None))

    assert (ours.high - ours.low) / 3.92 == approx(np.std(aucs), rel=0.1)
    assert (naive.high - naive.low) / 3.92 < 0.85 * np.std(aucs)


def test_no_variance_is_no_interval():
    outcome, score = np.array([False, False, True, True]), np.arange(4.0)

    assert ends(discrimination.auc_estimate(outcome, score)) == (1, None, None)
    assert discrimination.auc_estimate(outcome[:3], score[[0, 2, 1]]).low is None
    assert discrimination.compare(outcome, score, 2 * score).p is None


def test_within_centres_only_their_own_pairs_count():
    outcome, _, score = cohort(0)
    centre = np.where(outcome & (np.arange(300) % 5 == 0), 7, np.arange(300) % 3)
    pairs = [
        (score[one] > score[other]) + (score[one] == score[other]) / 2
        for one in np.flatnonzero(outcome)
        for other in np.flatnonzero(~outcome)
        if centre[one] == centre[other]
    ]

    assert discrimination.within_group_auc(outcome, score, centre) == approx(np.mean(pairs))
    assert discrimination.within_group_auc(outcome, score, outcome.astype(int)) is None
    rates = pd.Series(outcome).groupby(centre).transform("mean")
    assert discrimination.group_rates(outcome, centre) == approx(rates)


@SEEDS
def test_calibration_is_statsmodels(seed):
    outcome, risk, _ = cohort(seed)
    y, x, binomial = outcome.astype(float), np.log(risk / (1 - risk)), sm.families.Binomial()
    line = sm.GLM(y, sm.add_constant(x), binomial).fit(tol=1e-13)
    shift = sm.GLM(y, np.ones(300), binomial, offset=x).fit(tol=1e-13)
    binned = diagnostic_gen.test_chisquare_binning(
        np.column_stack([1 - y, y]), np.column_stack([1 - risk, risk]), risk, bins=10, df=10
    )

    ours = calibration.calibration(outcome, risk)

    assert ends(ours.slope) == approx((line.params[1], *line.conf_int()[1]), abs=1e-5)
    assert ends(ours.intercept) == approx((shift.params[0], *shift.conf_int()[0]), abs=1e-5)
    assert calibration.recalibration(outcome, risk, slope=True) == approx(line.params)
    assert calibration.recalibration(outcome, risk, slope=False) == approx((shift.params[0], 1))
    wilson = np.array([y.mean(), *proportion_confint(y.sum(), 300, method="wilson")])
    assert ends(ours.observed_expected) == approx(wilson / risk.mean())
    assert ours.hosmer_lemeshow.statistic == approx(binned.statistic)
    assert ours.hosmer_lemeshow.p == approx(binned.pvalue)


@pytest.mark.parametrize("shift", [-15, 15])
def test_a_model_that_is_far_off_is_still_recalibrated(shift):
    outcome, risk, _ = cohort(0)
    x = calibration.logit(risk) + shift

    intercept, _ = calibration.recalibration(outcome, 1 / (1 + np.exp(-x)), slope=False)

    assert calibration.on_line(x, intercept, 1).mean() == approx(outcome.mean())


@pytest.mark.parametrize("risk", [(0, 0.2, 0.7, 1), (0.3,) * 4, (0.9, 0.5, 0.5, 0.1)])
def test_scores_that_do_not_overlap_have_no_slope(risk):
    outcome = np.array([False, False, True, True])

    assert calibration.calibration(outcome, np.array(risk)).slope is None
    with pytest.raises(NoFitError, match="overlap"):
        calibration.recalibration(outcome, np.array(risk), slope=True)


@SEEDS
def test_a_threshold_is_scikit_learns_and_statsmodels(seed):
    outcome, _, score = cohort(seed)
    positive = score >= 5
    (cleared, alarms), (missed, found) = metrics.confusion_matrix(outcome, positive)

    ours = classify(outcome, score, 5)

    for estimate, count, others in (
        (ours.sensitivity, found, missed),
        (ours.specificity, cleared, alarms),
        (ours.correct, found + cleared, missed + alarms),
        (ours.risk_if_positive, found, alarms),
        (ours.risk_if_negative, missed, cleared),
    ):
        wilson = proportion_confint(count, count + others, method="wilson")
        assert ends(estimate) == approx((count / (count + others), *wilson))
    for estimate, ratio, table in zip(
        (ours.positive_likelihood_ratio, ours.negative_likelihood_ratio),
        metrics.class_likelihood_ratios(outcome, positive),
        ([[found, missed], [alarms, cleared]], [[missed, found], [cleared, alarms]]),
        strict=True,
    ):
        assert ends(estimate) == approx((ratio, *Table2x2(np.array(table)).riskratio_confint()))
    odds = outcome.sum() / (~outcome).sum() * ours.negative_likelihood_ratio.value
    assert ours.risk_if_negative.value == approx(odds / (1 + odds))  # Fagan's nomogram


def test_an_empty_denominator_gives_no_figure():
    outcome, risk, _ = cohort(0)

    nobody = classify(outcome, risk, 2)

    assert (nobody.positive_likelihood_ratio, nobody.risk_if_positive) == (None, None)
    assert proportion(0, 0) is None


def test_net_benefit_is_dcurves():
    outcome, risk, _ = cohort(0)
    frame = pd.DataFrame({"cancer": outcome.astype(int), "risk": risk})

    theirs = dca(frame, "cancer", ["risk"], thresholds=THRESHOLDS.tolist())

    for name, score in (("risk", risk), ("all", np.ones(300))):
        assert net_benefit(outcome, score) == approx(theirs[theirs.model == name].net_benefit.array)
