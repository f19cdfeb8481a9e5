import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.outcomes import finding, outcome

from mammocad.core.records import Prediction
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import read_json, write_json
from mammocad.metrics.calibration import Calibration, fit_calibration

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


@pytest.mark.parametrize("annotated", [("mass",), ()])
def test_the_operating_point_and_floor_give_their_false_positives(annotated, tmp_path):
    outcomes = [
        outcome(image, [], [finding((1 + image + 4 * n) / 50, 30 * n, 0) for n in range(9)], annotated=annotated)
        for image in range(4)
    ]
    write_json(tmp_path / "calibration.json", fit_calibration(outcomes, SETTINGS), Calibration)
    calibration = read_json(tmp_path / "calibration.json", Calibration)
    kept = [each for one in outcomes for each in calibration.apply(one.prediction).findings]
    assert (len(kept), sum(map(calibration.is_marked, kept))) == (16, 2)
