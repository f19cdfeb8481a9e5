import cv2
import numpy as np
from scipy import ndimage
from skimage import segmentation
from sklearn.metrics import adjusted_rand_score

from mammocad.models.cascade.candidates.superpixels import bright_regions, slic


def test_clusters_agree_with_scikit_image():
    source = cv2.GaussianBlur(np.random.default_rng(0).random((120, 96), np.float32), (0, 0), 4)
    source = (source - source.min()) / np.ptp(source)
    expected = segmentation.slic(source, 80, 0.153, channel_axis=None, enforce_connectivity=False)
    assert adjusted_rand_score(expected.ravel(), slic(source, 12, 0.153).ravel()) > 0.8


def test_regions_are_the_connected_parts():
    clusters = np.random.default_rng(0).integers(0, 3, (30, 40), np.int32)
    regions = bright_regions(clusters, clusters > 0, np.ones((30, 40)), 1, 0)
    parts = [ndimage.label(clusters == cluster)[0] for cluster in (1, 2)]
    assert adjusted_rand_score((parts[0] - parts[1]).ravel(), regions.ravel()) == 1
    np.testing.assert_array_equal(regions > 0, clusters > 0)


def test_dark_regions_are_pruned():
    clusters = np.arange(3, dtype=np.int32).repeat(4)[None].repeat(4, axis=0)
    regions = bright_regions(clusters, clusters >= 0, np.where(clusters == 1, 0.1, 1), 4, 2)
    assert regions[0, ::4].tolist() == [1, 0, 2]
