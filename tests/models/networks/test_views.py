from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, logit
from support.networks import COLUMNS, PIXEL_MM, ROWS, disc, sample

from mammocad.core.exam import Exam, labelled
from mammocad.core.records import Finding, Prediction
from mammocad.models.dense.settings import ExamSettings
from mammocad.models.dense.views import combined, nipple_mm

SETTINGS = ExamSettings()


@pytest.fixture
def view(tmp_path):
    """A view with a mass of score 0.6 at each of these distances in mm from the nipple, towards the chest wall."""
    plain = replace(sample(tmp_path, 0).load(), pixel_mm=4 * PIXEL_MM)

    def make(side, name, score, *distances):
        image = labelled(plain, side, name)
        centres = [image.frame.to_file((nipple_mm(image) - (each, 0)) / image.pixel_mm).tolist() for each in distances]
        return image, Prediction(score, tuple(Finding("mass", 0.6, disc(*centre, 10)) for centre in centres))

    return make


def answer(*views):
    images, predictions = zip(*views, strict=True)
    return combined(Exam(images), predictions, SETTINGS)


def test_the_nipple_is_the_tip_of_the_breast_and_lower_in_an_oblique_view(view):
    np.testing.assert_allclose(nipple_mm(view("L", "CC", 0)[0]), (COLUMNS, ROWS / 2), atol=3)
    assert nipple_mm(view("L", "MLO", 0)[0])[1] > ROWS / 2 + 20


def test_a_mass_gains_from_a_match_in_the_other_view_and_loses_without_one(view):
    cc = view("L", "CC", 0.5, 140, 50)
    matched, alone = answer(cc, view("L", "MLO", 0.5, 50)).images[0].findings
    assert matched.outline == cc[1].findings[1].outline
    shifts = SETTINGS.agreement * (np.array([0.6, 0]) - SETTINGS.usual_support)
    assert [matched.score, alone.score] == pytest.approx(expit(logit(0.6) + shifts), abs=1e-3)


@pytest.mark.parametrize("other", [("L", "CC"), ("R", "MLO"), ("L", None), (None, "MLO"), ("L", "MLO spot")])
def test_only_the_same_breasts_other_standard_view_can_confirm_a_mass(view, other):
    cc = view("L", "CC", 0.5, 50)
    assert answer(cc, view(*other, 0.5, 50)).images[0] == cc[1]


def test_any_subset_of_views_scores_and_their_order_changes_nothing(view):
    views = [view("L", "CC", 0.8, 50), view("L", "MLO", 0.6), view("R", "CC", 0.2, 70)]
    assert answer(views[0]).images == (views[0][1],) and answer(views[0]).breasts == (0.8,)
    assert answer(*views[:2]).breasts == pytest.approx((0.7,))
    whole, excess = answer(*views), SETTINGS.asymmetry * (logit(0.7) - logit(0.2))
    assert whole.breasts == pytest.approx((expit(logit(0.7) + excess), expit(logit(0.2) - excess)))
    assert whole.score == whole.breasts[0]
    for order in permutations(range(3)):
        shuffled = answer(*(views[index] for index in order))
        assert shuffled.images == tuple(whole.images[index] for index in order) and shuffled.score == whole.score
