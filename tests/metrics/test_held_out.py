from dataclasses import replace

import pytest
from sklearn.metrics import brier_score_loss, confusion_matrix
from support.outcomes import finding, mass, outcome, study

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bands import reliability_of
from mammocad.metrics.calibration import Calibration, fit_calibration
from mammocad.metrics.cohort import Cohort, breast_score, is_positive
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes
from mammocad.metrics.summary import measure, summarise

SETTINGS = EvaluateSettings(resamples=100)
POINTS = {"mass": 0.6, "calcification": 1.0}
HALF = Calibration(1, 0, 0.5, POINTS, dict.fromkeys(POINTS, 0.0), breast_threshold=0.5)


def frozen(outcomes, calibration=HALF):
    return measure(ModelOutcomes.of(outcomes, HeldOutCalibrations(calibration)), SETTINGS)["set"]


@pytest.mark.parametrize("folds", [5, 1])
def test_a_patients_labels_do_not_reach_her_own_calibration(folds):
    outcomes = [replace(one, fold=one.fold % folds) for one in study(20)]
    spoilt = [
        replace(one, case=replace(one.case, malignant=not one.case.malignant, lesions=(mass(60, 100),)))
        if one.case.patient == "p0"
        else one
        for one in outcomes
    ]
    first, second = (HeldOutCalibrations.cross_fitted(own, SETTINGS) for own in (outcomes, spoilt))
    renamed = [replace(one, case=replace(one.case, patient="she")) for one in outcomes[:4]]
    assert first.by_patient(renamed) == second.by_patient(renamed) != {("set", "she"): first.frozen}
    assert first.frozen == fit_calibration(outcomes, SETTINGS) != second.frozen


def test_a_threshold_that_separates_its_own_patients_gets_no_credit_for_them():
    outcomes = [outcome(n, score=(n + 1) / 10, malignant=n == 5, fold=n) for n in range(6)]
    assert frozen(outcomes, fit_calibration(outcomes, SETTINGS))["specificity"] == 1
    outcomes[4] = replace(outcomes[4], prediction=replace(outcomes[4].prediction, score=0.58))
    assert frozen(outcomes, fit_calibration(outcomes, SETTINGS))["specificity"] == 1
    assert summarise(outcomes, SETTINGS)["set"]["specificity"] == 0.8


def test_operating_points_that_a_recalibration_keeps_are_cross_fitted_on_those_who_set_them():
    earlier = study(20)
    local = [replace(one, case=replace(one.case, annotated=(), lesions=())) for one in study(20, dataset="local")]
    parent = HeldOutCalibrations.cross_fitted(earlier, SETTINGS)
    new = HeldOutCalibrations.cross_fitted(local, SETTINGS, before=parent.frozen).beside(earlier, local, SETTINGS)
    assert new.frozen.operating_points == parent.frozen.operating_points
    for patient, own in new.by_patient(earlier).items():
        assert own == replace(new.frozen, operating_points=parent.by_patient(earlier)[patient].operating_points)


def test_rates_at_the_threshold_equal_scikit_learns_confusion_matrix():
    outcomes = study(40)
    breasts = Cohort(outcomes, 0.2).breasts
    flags = [breast_score(views, HALF) > 0.5 for views in breasts]
    tn, fp, fn, tp = confusion_matrix([is_positive(views) for views in breasts], flags).ravel()
    recalled = {views[0].case.patient for views, flag in zip(breasts, flags, strict=True) if flag}
    metrics = frozen(outcomes)
    assert [metrics[name] for name in ("sensitivity", "specificity", "ppv", "npv", "recall_rate")] == pytest.approx(
        [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn), len(recalled) / 40]
    )
    assert min(tn, fp, fn, tp) > 0 and metrics["ppv_low"] < metrics["ppv"] < metrics["ppv_high"]


def test_marks_at_the_operating_point_on_paper():
    metrics = frozen(
        [
            outcome("a", [mass(0, 0), mass(50, 0)], [finding(0.9, 0, 0), finding(0.6, 50, 0), finding(0.7, 0, 50)]),
            outcome("b", [mass(0, 0)], [finding(0.8, 50, 50), finding(0.3, 0, 50)]),
            outcome("c", [], [finding(0.9, 0, 0, kind="calcification")], annotated=("mass", "calcification")),
            outcome("unmarked", [], [finding(0.9, 0, 0)], annotated=()),
        ]
    )
    assert (metrics["mass_sensitivity"], metrics["mass_fpi"]) == pytest.approx((1 / 3, 2 / 3))
    assert "calcification_fpi" not in metrics


def test_what_has_nothing_to_count_is_left_out():
    outcomes = study(5)
    assert "ppv" not in frozen(outcomes, replace(HALF, breast_threshold=1.0))
    assert "sensitivity" not in frozen(outcomes, replace(HALF, breast_threshold=None))


def test_bins_and_brier_score():
    cohort = Cohort([outcome(n, score=score, malignant=n == 2) for n, score in enumerate((0.1, 0.3, 0.6, 0.8))], 0.2)
    scores, labels = zip(*((one.prediction.score, one.case.malignant) for one in cohort.outcomes), strict=True)
    bins = reliability_of(cohort, scores, SETTINGS)
    assert [*bins.predicted, *bins.observed] == pytest.approx([0.2, 0.7, 0, 0.5])
    assert (bins.brier, bins.constant_brier) == pytest.approx((brier_score_loss(labels, scores), 0.25 * 0.75))
    assert not bins.beats_constant and reliability_of(cohort, labels, SETTINGS).beats_constant
