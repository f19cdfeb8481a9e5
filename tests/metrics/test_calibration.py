from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.outcomes import finding, mass, outcome, study

from mammocad.core.records import Prediction
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import read_json, write_json
from mammocad.metrics.calibration import Calibration, CalibrationGoal, fit_calibration
from mammocad.metrics.cohort import Cohort, breast_score, is_positive

SETTINGS = EvaluateSettings()


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), max_size=8))
def test_any_data_gives_a_map_that_keeps_the_order(labelled):
    outcomes = [outcome(image, score=score, malignant=label) for image, (score, label) in enumerate(labelled)]
    calibration = fit_calibration(outcomes, SETTINGS)
    scores = [calibration.apply(Prediction(score)).score for score in np.linspace(0, 1, 11)]
    assert calibration.slope > 0
    assert [0, *scores, 1] == sorted([0, *scores, 1])


def test_a_known_distortion_is_recovered():
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, 4000)
    labels = (generator.random(4000) < expit(0.5 * logits - 1)).tolist()
    outcomes = [outcome(image, score=expit(logits[image]), malignant=label) for image, label in enumerate(labels)]
    calibration = fit_calibration(outcomes, SETTINGS)
    assert (calibration.slope, calibration.intercept) == pytest.approx((0.5, -1), abs=0.1)


@pytest.mark.parametrize(
    ("marks", "marked"), [({"lesions": [mass(0, 90)]}, 2), ({"annotated": ("mass",)}, 0), ({"annotated": ()}, 0)]
)
def test_the_floor_gives_its_false_positives_and_only_real_marks_set_an_operating_point(marks, marked, tmp_path):
    outcomes = [
        outcome(image, findings=[finding((1 + image + 4 * n) / 50, 30 * n, 0) for n in range(9)], **marks)
        for image in range(4)
    ]
    write_json(tmp_path / "calibration.json", fit_calibration(outcomes, SETTINGS), Calibration)
    calibration = read_json(tmp_path / "calibration.json", Calibration)
    kept = [each for one in outcomes for each in calibration.apply(one.prediction).findings]
    assert (len(kept), sum(map(calibration.is_marked, kept))) == (16, marked)


def flags(outcomes, calibration):
    """A row a breast: whether it is flagged, and whether it is positive."""
    breasts = sorted(Cohort(outcomes, 0.2).breasts, key=lambda views: views[0].case.breast_key)
    scores = np.array([breast_score(views, calibration) for views in breasts])
    return scores > calibration.breast_threshold, np.array([is_positive(views) for views in breasts])


@pytest.mark.parametrize("specificity", [0.5, 0.9, 0.99])
def test_the_threshold_gives_the_specificity_asked_for_on_new_patients(specificity):
    calibration = fit_calibration(study(600), SETTINGS, CalibrationGoal(specificity))
    for seed, within in ((0, 0.003), (1, 0.04)):
        flagged, positive = flags(study(600, seed=seed), calibration)
        assert 1 - flagged[~positive].mean() == pytest.approx(specificity, abs=within)


def test_breasts_that_tie_at_the_threshold_are_not_flagged():
    outcomes = [outcome(image, score=0.0, patient=str(image // 3), laterality="L") for image in range(29)]
    outcomes.append(outcome("cancer", score=0.01, malignant=True))
    flagged, positive = flags(outcomes, fit_calibration(outcomes, SETTINGS))
    assert flagged.tolist() == positive.tolist()


def test_a_recall_rate_counts_exams_at_the_stated_prevalence():
    outcomes = study(600)
    flagged, positive = flags(outcomes, fit_calibration(outcomes, SETTINGS, CalibrationGoal(recall_rate=0.1)))
    assert flagged.reshape(-1, 2).any(axis=1).sum() == 60

    flagged, _ = flags(outcomes, fit_calibration(outcomes, SETTINGS, CalibrationGoal(None, 0.1, prevalence=1e-6)))
    healthy = ~positive.reshape(-1, 2).any(axis=1)
    assert flagged.reshape(-1, 2).any(axis=1)[healthy].mean() == pytest.approx(0.1, abs=0.005)


def test_a_stated_prevalence_becomes_the_mean_score_of_such_a_population():
    outcomes = study(600)
    calibration = fit_calibration(outcomes, SETTINGS, CalibrationGoal(0.9, prevalence=0.02))
    positive, negative = (
        np.mean([calibration.probability(one.prediction.score) for one in outcomes if one.case.malignant == label])
        for label in (True, False)
    )
    assert 0.02 * positive + 0.98 * negative == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize("has_marks", [True, False])
def test_a_known_distortion_of_malignancy_is_recovered(has_marks):
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, 1500)
    labels = (generator.random(1500) < expit(0.5 * logits - 1)).tolist()
    findings = [replace(finding(0.9, 0, 0), malignancy=expit(value)) for value in logits]
    marks = {"lesions": [mass(0, 0)]} if has_marks else {"annotated": ()}
    outcomes = [outcome(n, findings=[findings[n]], malignant=label, **marks) for n, label in enumerate(labels)]
    calibration = fit_calibration(outcomes, SETTINGS)
    answered = [calibration.apply(one.prediction).findings[0].malignancy for one in outcomes]
    assert answered == pytest.approx(expit(0.5 * logits - 1), abs=0.06)


def test_a_calibration_stored_without_a_threshold_still_applies(tmp_path):
    points = '{"mass": 0.1, "calcification": 0.1}'
    (tmp_path / "old.json").write_text(
        f'{{"slope": 1, "intercept": 0, "operating_fpi": 0.5, "operating_points": {points}, "floors": {points}}}'
    )
    calibration, found = read_json(tmp_path / "old.json", Calibration), replace(finding(0.9, 0, 0), malignancy=0.3)
    assert calibration.breast_threshold is None
    assert calibration.apply(Prediction(0.5, (found,))) == Prediction(0.5, (found,))


def test_a_models_own_breast_scores_get_a_sigmoid_of_their_own():
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, 2000)
    labels = (generator.random(2000) < expit(0.5 * logits - 1)).tolist()
    outcomes = [replace(outcome(n, malignant=label), breast_score=expit(logits[n])) for n, label in enumerate(labels)]
    calibration = fit_calibration(outcomes, SETTINGS)
    flagged, positive = flags(outcomes, calibration)
    assert calibration.breast_sigmoid == pytest.approx((0.5, -1), abs=0.1)
    assert flagged[~positive].mean() == pytest.approx(0.1, abs=0.001)
