"""The one-pass features against the same features taken region by region."""

import cv2
import numpy as np
import pytest
from scipy import ndimage, stats
from skimage import feature, measure, morphology

from mammocad.models.cascade.features.rings import zone_means
from mammocad.models.cascade.features.shape import shape_features
from mammocad.models.cascade.features.texture import glcm_features, histogram_features, quantise

PICTURE = np.random.default_rng(0).random((70, 90), np.float32) ** 2
LABELS = np.zeros((70, 90), np.int32)
cv2.ellipse(LABELS, (25, 30), (22, 12), 30, 0, 360, 1, -1)
LABELS[20:70, 40:60] = LABELS[50:70, 60:90] = 2
each_region = pytest.mark.parametrize("index", [0, 1])


@each_region
def test_shape_agrees_with_scikit_image(index):
    region, found = measure.regionprops(LABELS)[index], shape_features(LABELS, 0.5)
    assert np.exp(found["area"][index]) == pytest.approx(region.area / 4)
    assert np.exp(found["perimeter"][index]) == pytest.approx(region.perimeter / 2, rel=0.05)
    assert np.exp(found["radius"][index]) == pytest.approx(region.feret_diameter_max / 4, rel=0.05)
    for name, tolerance in (("extent", 1e-6), ("eccentricity", 1e-6), ("solidity", 0.04)):
        assert found[name][index] == pytest.approx(region[name], abs=tolerance)


@each_region
def test_histogram_agrees_with_scipy(index):
    values, found = PICTURE[index + 1 == LABELS], histogram_features(LABELS, PICTURE)
    entropy = stats.entropy(np.bincount(quantise(values)), base=2)
    expected = [values.mean(), stats.skew(values), stats.kurtosis(values, fisher=False), entropy]
    assert [found[name][index] for name in ("mean", "skew", "kurtosis", "entropy")] == pytest.approx(expected, rel=1e-4)


@each_region
def test_glcm_agrees_with_scikit_image(index):
    levels = np.where(index + 1 == LABELS, quantise(PICTURE), 32)
    matrix = feature.graycomatrix(levels, [3], [0, np.pi / 2], 33, symmetric=True)[:32, :32].sum(3, keepdims=True)
    for name, values in glcm_features(LABELS, PICTURE, 3).items():
        known_as = {"glcm_variance": "variance", "angular_moment": "ASM"}.get(name, name)
        assert values[index] == pytest.approx(feature.graycoprops(matrix, known_as).item())


@each_region
def test_zones_agree_with_erosion_and_dilation(index):
    mask, disc = index + 1 == LABELS, morphology.disk(3)
    core = ndimage.binary_erosion(mask, disc, border_value=1)
    zones = mask, core, mask & ~core, ndimage.binary_dilation(mask, disc) & ~mask
    found = zone_means(LABELS, LABELS >= 0, PICTURE[..., None].copy(), 3)
    assert [means[index, 0] for means in found] == pytest.approx([PICTURE[zone].mean() for zone in zones], rel=1e-5)
