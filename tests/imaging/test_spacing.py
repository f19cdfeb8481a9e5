import numpy as np
import pytest
from support.images import SETTINGS, SPOT, breast, dicom, plain, read

from mammocad.core.errors import UserError
from mammocad.core.records import ReadHints
from mammocad.imaging.spacing import estimate_pixel_mm

IMAGER = {"ImagerPixelSpacing": [0.45, 0.45], "EstimatedRadiographicMagnificationFactor": 1.5}


@pytest.mark.parametrize(
    ("elements", "options", "mm", "source"),
    [
        ({}, {"pixel_mm": 0.2}, 0.2, "given"),
        (IMAGER, {"hints": ReadHints(0.2)}, 0.25, "PixelSpacing"),
        (IMAGER | {"PixelSpacing": None}, {"hints": ReadHints(0.2)}, 0.3, "ImagerPixelSpacing"),
        ({"PixelSpacing": [1, 1]}, {"hints": ReadHints(0.2)}, 0.2, "data set"),
        ({"PixelSpacing": [0, 0]}, {}, 0.4, "estimated from size"),
    ],
)
def test_sources_in_order(elements, options, mm, source):
    acquisition = read(dicom(**elements), **options).acquisition
    assert (acquisition.pixel_mm, acquisition.pixel_mm_source) == (pytest.approx(mm), source)


@pytest.mark.parametrize(
    ("rows", "columns", "mm"),
    [
        *[(4084, 3328, 0.07), (3328, 2560, 0.07), (1024, 1024, 0.2), (2294, 1914, 0.1), (3518, 2800, 0.085)],
        *[(4484, 3728, 0.07), (3528, 2760, 0.07), (3328, 2860, 0.07)],  # with margins
        *[(4664, 3064, 0.05), (2336, 1308, 0.1), (2042, 1664, 0.14)],  # a film, and two of half size
    ],
)
def test_estimates(rows, columns, mm):
    assert estimate_pixel_mm(rows, columns) == mm


@pytest.mark.parametrize("mm", [0, -1, 70, float("nan")])
def test_impossible_sizes(mm):
    with pytest.raises(UserError, match="pixel size"):
        read(dicom(), pixel_mm=mm)


def test_a_coarse_file_keeps_its_spacing():
    assert (plain().pixel_mm, read(dicom(), pixel_mm=0.6).pixel_mm) == (SETTINGS.pixel_mm, 0.6)


def test_oblong_pixels_become_square():
    mammogram = read(dicom(breast()[::2], PixelSpacing=[0.5, 0.25]))
    assert mammogram.mask.sum() == pytest.approx(plain().mask.sum(), rel=0.01)
    y, x = np.argwhere(mammogram.pixels == 65535).mean(0)
    assert mammogram.frame.to_file((x, y)) == pytest.approx((SPOT[0], SPOT[1] / 2), abs=2)
