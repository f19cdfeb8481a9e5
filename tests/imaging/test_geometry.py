import numpy as np
import pytest
from scipy import ndimage
from shapely import Polygon

from mammocad.core.mammogram import Acquisition, Frame, Mammogram
from mammocad.imaging.geometry import rasterise, resample, trace

MIRRORED = Frame(900.5, 40.5, -2, 2, 1000, 1000)


@pytest.mark.parametrize("pixel_mm", [0.1, 0.28, 0.45, 0.56])
def test_resampling_keeps_a_spot_at_its_place_in_the_file(pixel_mm):
    y, x = np.mgrid[:301, :203]
    pixels = (60000 * np.exp(-((x - 150) ** 2 + (y - 240) ** 2) / 200)).astype(np.uint16)
    resampled = resample(Mammogram(pixels, 0.14, MIRRORED, Acquisition(0.07, "given")), pixel_mm)
    centre = resampled.frame.to_file(ndimage.center_of_mass(resampled.pixels)[::-1])
    np.testing.assert_allclose(centre, (900.5 - 300, 40.5 + 480), atol=0.3)


def test_an_outline_survives_the_way_to_a_mask_and_back():
    shape = Polygon([(700, 100), (800, 140), (760, 260), (640, 200)])
    mask = rasterise(tuple(shape.exterior.coords), MIRRORED, (200, 200))
    traced = Polygon(trace(mask[10:, 20:], MIRRORED, offset=(20, 10)))
    assert traced.intersection(shape).area / traced.union(shape).area > 0.94
