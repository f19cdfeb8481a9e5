import numpy as np
import pytest
from skimage import segmentation

from mammocad.models.cascade.features.chan_vese import chan_vese
from mammocad.models.cascade.features.isocontours import DROPS, contour_areas
from mammocad.models.cascade.features.margins import margin_features

Y, X = np.indices((64, 64), np.float32) - 32
DISTANCE = np.hypot(X, Y)


def test_chan_vese_finds_the_outline_that_scikit_image_does():
    source = (np.hypot(X / 1.3, Y) < 11) + np.random.default_rng(0).normal(0, 0.15, X.shape)
    start = (np.abs(X - 2) < 10) & (np.abs(Y) < 10)
    expected = segmentation.chan_vese(source, mu=0.1, init_level_set=start - 0.5)
    found = chan_vese(source, start, DISTANCE < 30)
    assert 2 * (found & expected).sum() / (found.sum() + expected.sum()) > 0.95


def test_isocontours_of_a_cone_are_circles_until_they_leave_the_picture():
    areas = contour_areas(1 - DISTANCE / 80, (32, 32))
    closed = DROPS * 80 < 31
    np.testing.assert_array_equal(np.isfinite(areas), closed)
    np.testing.assert_allclose(areas[closed], np.pi * (80 * DROPS[closed]) ** 2, rtol=0.05, atol=5)


def test_gradients_converge_on_a_hill_and_not_on_a_slope():
    hill, slope = (margin_features(source, 32, 32, 12) for source in (1 - DISTANCE / 50, X / 50))
    assert hill["fine_convergence_edge"] == pytest.approx(1, abs=0.02)
    assert slope["fine_convergence_edge"] == pytest.approx(0, abs=0.02)
