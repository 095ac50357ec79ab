"""Each step of the fits, against a known truth or an independent implementation."""

import gpboost
import numpy as np
import pytest
import statsmodels.api as sm
from msgspec.structs import replace
from scipy.special import expit
from sklearn.decomposition import PCA

from scoring.fitting.calibration import NoFitError
from scoring.fitting.combat import Combat
from scoring.fitting.discrimination import auc
from scoring.fitting.geospatial import rule_out_threshold
from scoring.fitting.libra import Components, LibraFit, without_centre
from scoring.fitting.mixed import mixed
from scoring.fitting.nomogram import NomogramFit, points_of
from scoring.fitting.regression import Logistic, logistic
from scoring.fitting.rows import Repeats, folds_of
from scoring.fitting.selection import by_lasso, icc, reproducible, uncorrelated
from scoring.radiomics import components_log_odds, rad_score
from tests.scoring.fitting.simulated import centres, one_thread  # noqa: F401


def test_the_icc_of_shrout_and_fleiss_example():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert icc(np.array(ratings, float)[:, :, None]) == pytest.approx([0.29], abs=0.005)


def test_filters_drop_constant_noisy_and_repeated_features():
    rows, _ = centres(1, 300, 0)
    rows.features[:, 1] = 1e6 + 1e-9 * rows.features[:, 1]
    again = rows.features + np.random.default_rng(1).normal(0, [0.1, 0, 2, 0, 0, 0], (300, 6))
    rows = replace(rows, repeats=(Repeats(rows.patient, np.stack([rows.features, again], 1)),))
    assert reproducible(rows).tolist() == [0, 3, 4, 5]
    assert uncorrelated(rows.features, reproducible(rows)).tolist() == [0, 3, 5]
    assert 0 in by_lasso(rows, reproducible(rows))


def test_a_fold_holds_out_whole_patients_with_their_repeats():
    rows, _ = centres(3, 60, 1)
    rows = replace(rows, repeats=(Repeats(rows.patient, np.zeros((180, 2, 6))),))
    folds = list(folds_of(rows, 10))
    assert np.sum(folds, axis=0).tolist() == [1] * 180
    for held in folds:
        rest = rows.only(~held)
        assert {*rest.patient, *rest.repeats[0].owner}.isdisjoint(rows.patient[held])


def test_a_centre_is_left_out_with_its_patients():
    rows, _ = centres(3, 61, 0)  # so that one patient is at two centres
    assert "p30" not in without_centre(rows, "c00").patient
    with pytest.raises(NoFitError):
        without_centre(rows.only(rows.centre == "c00"), "c00")


def test_components_agree_with_scikit_learn():
    features = centres(1, 200, 0)[0].features * [1, 10, 100, 1, 1, 1]
    reference = PCA(4).fit((features - features.mean(0)) / features.std(0))
    ours = Components(features, 4)
    assert ours.loadings == pytest.approx(reference.components_)
    assert ours.explained == pytest.approx(reference.explained_variance_ratio_.cumsum())


def terms_of(rows):
    return {"x": rows.features[:, 0], "contrast": rows.terms["contrast"]}


def test_logistic_regression_agrees_with_statsmodels():
    rows, _ = centres(1, 500, 0)
    ours = logistic(rows.outcome, terms_of(rows))
    design = sm.add_constant(np.column_stack([*terms_of(rows).values()]))
    theirs = sm.Logit(rows.outcome, design).fit(disp=0)
    assert [ours.intercept, *ours.weights.values()] == pytest.approx(theirs.params, abs=1e-4)
    assert [*ours.errors.values()] == pytest.approx(theirs.bse[1:], abs=1e-4)
    assert not ours.firth


def test_separated_outcomes_get_firths_fit():
    # For one yes-or-no term, Firth's fit adds a half to each cell of the table.
    outcome = np.arange(30) < 10
    fit = logistic(outcome, {"x": outcome.astype(float)})
    assert fit.firth
    assert fit.weights["x"] == pytest.approx(np.log(10.5 * 20.5 / 0.25), abs=1e-3)


@pytest.mark.parametrize(("count", "sd"), [(7, 2.11), (20, 0.7), (5, 0)])
def test_the_mixed_model_agrees_with_gpboost(count, sd):
    rows, _ = centres(count, 1026 // count, sd)
    ours = mixed(rows.outcome, terms_of(rows), rows.centre)
    design = sm.add_constant(np.column_stack([*terms_of(rows).values()]))
    theirs = gpboost.GPModel(
        group_data=rows.centre, likelihood="bernoulli_logit", num_parallel_threads=1
    )
    theirs.fit(rows.outcome.astype(float), design, params={"delta_rel_conv": 1e-10})
    weights = [ours.fixed.intercept, *ours.fixed.weights.values()]
    assert weights == pytest.approx(np.ravel(theirs.get_coef())[:3], abs=0.02)
    assert ours.sd == pytest.approx(np.ravel(theirs.get_cov_pars())[0] ** 0.5, abs=0.02)


def test_the_mixed_model_takes_a_centre_with_only_cancers():
    rows, _ = centres(7, 100, 1)
    rows.outcome[rows.centre == "c03"] = True
    fit = mixed(rows.outcome, terms_of(rows), rows.centre)
    assert 3 < fit.centres["c03"] < 10
    assert fit.fixed.weights["x"] == pytest.approx(1.2, abs=0.3)


def test_libra_recovers_the_true_model_and_its_file_scores_alike():
    rows, own = centres(40, 200, 2.11)
    fit = LibraFit(rows)
    served = fit.to_serve(0.3)
    by_feature = sum(it.weight * np.array(it.loadings) for it in served.components)
    by_feature /= [it.sd for it in served.features]
    assert by_feature == pytest.approx([1.2, 0, 0, 0, 0], abs=0.1)
    assert served.weights["contrast"] == pytest.approx(0.5, abs=0.15)
    assert served.centre_sd == pytest.approx(own.std(), abs=0.15)
    assert served.intercept == pytest.approx(-1 + own.mean(), abs=0.15)
    assert np.corrcoef([*served.centres.values()], own)[0, 1] > 0.98
    for row in range(0, 8000, 400):
        log_odds = components_log_odds(served, rows.features[row, fit.columns].tolist())
        log_odds += served.intercept + served.centres[rows.centre[row]]
        log_odds += served.weights["contrast"] * rows.terms["contrast"][row]
        assert expit(log_odds) == pytest.approx(fit.risk(rows)[row])


def test_few_centres_do_not_narrow_the_range_at_an_unseen_one():
    fit = LibraFit(centres(2, 200, 0)[0])
    assert fit.model.sd < 0.5
    assert fit.to_serve(0.3).centre_sd == 2.11


def test_combat_removes_a_batchs_shift_and_scale_from_new_rows():
    random = np.random.default_rng(0)
    batch = np.repeat(["a", "b"], 2000)
    shift, scale = random.normal(2, 0.5, 8), random.uniform(1.5, 2.5, 8)
    seen, new = random.normal(size=(2, 4000, 8))
    for features in (seen, new):
        features[2000:] = features[2000:] * scale + shift
    combat = Combat(seen, batch)
    a, b = np.split(combat.adjust(new, batch), 2)
    assert a.mean(0) == pytest.approx(b.mean(0), abs=0.2)
    assert a.std(0) == pytest.approx(b.std(0), rel=0.1)
    assert combat.adjust(new, np.repeat("c", 4000)) == pytest.approx(new)


def test_the_nomogram_is_fitted_on_held_out_rad_scores_and_its_trees_score_alike():
    rows, _ = centres(1, 200, 0)
    rows = replace(rows, outcome=np.random.default_rng(1).permutation(rows.outcome), terms={})
    fit = NomogramFit(rows)
    own = fit.forest.rad_score(rows)
    assert auc(rows.outcome, own) > 0.8
    assert auc(rows.outcome, fit.terms["rad_score"]) == pytest.approx(0.5, abs=0.12)
    served = fit.to_serve(0.5)
    plain = [rad_score(served, it) for it in rows.features[:, fit.forest.columns].tolist()]
    assert plain == pytest.approx(own, abs=1e-12)


def test_a_nomograms_points_add_up_to_the_models_risk():
    model = Logistic(-5, {"rad_score": 4, "sex=male": -1, "age": 0.05}, {})
    ends = {"rad_score": [0.1, 0.9], "sex=male": [0, 1], "age": [40, 80]}
    points = points_of(model, {name: np.array(it) for name, it in ends.items()})
    read = [points.of("rad_score", 0.5), points.of("sex=male", 0), points.of("age", 60)]
    assert (read, points.most) == (pytest.approx([50, 25, 25]), pytest.approx(175))
    assert points.total_at(np.array([-5 + 2 + 3])) == pytest.approx([100])


@pytest.mark.parametrize(("sensitivity", "threshold"), [(1, 1), (0.98, 3), (0.975, 3), (0.9, 11)])
def test_the_rule_out_threshold_keeps_its_share_of_cancers(sensitivity, threshold):
    assert rule_out_threshold(np.ones(100, bool), np.arange(1.0, 101), sensitivity) == threshold
