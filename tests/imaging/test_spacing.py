import numpy as np
import pytest
from support.images import SETTINGS, SPOT, breast, dicom, encoded, plain, read, saved

from mammocad.core.errors import UserError
from mammocad.core.records import ReadHints
from mammocad.imaging.header import read_header
from mammocad.imaging.pitch import estimate_pixel_mm
from mammocad.imaging.spacing import choose_spacing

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
        *[(4084, 3328, 0.07), (3328, 2560, 0.07), (1024, 1024, 0.2), (2294, 1914, 0.094), (3518, 2800, 0.085)],
        *[(4484, 3728, 0.07), (3528, 2760, 0.07), (3328, 2860, 0.07)],  # with margins
        *[(4664, 3064, 0.046), (2336, 1308, 0.1), (2042, 1664, 0.14)],  # a film, and two of half size
        *[(3062, 2394, 0.094), (2776, 2082, 0.085), (2790, 2082, 0.085), (2812, 2012, 0.085), (5355, 4915, 0.05)],
        *[(3580, 2531, 0.083), (3518, 1400, 0.085), (3528, 2560, 0.07), (256, 256, 1.12), (640, 640, 0.4)],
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


def test_every_film_of_ddsm_is_within_a_tenth_of_its_digitisers_pitch():
    rng = np.random.default_rng(0)
    for _ in range(500):
        mm = rng.choice([0.042, 0.0435, 0.05])
        rows = round(rng.uniform(190, 303) / mm)
        assert estimate_pixel_mm(rows, round(rows / rng.uniform(1.5, 3))) == pytest.approx(mm, rel=0.1)


def test_a_film_that_says_it_is_of_ddsm_is_no_detector_of_its_size(tmp_path):
    film = dicom(np.zeros((2, 2), np.uint16), Rows=4096, Columns=3000, PixelSpacing=None, StudyID="DDSM")
    (tmp_path / "a.dcm").write_bytes(saved(film))
    assert choose_spacing(read_header(tmp_path / "a.dcm"), None, None).mm == 0.046


@pytest.mark.parametrize("rows", [1000, 2336, 3100, 3580, 4432, 5900])
def test_the_views_of_an_exam_get_one_estimate_however_wide_they_were_cut(rows):
    assert len({estimate_pixel_mm(rows, round(rows * share)) for share in (0.4, 0.55, 0.68, 0.72)}) == 1


DISTANCES = {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 440}


@pytest.mark.parametrize(
    ("elements", "mm"),
    [
        (IMAGER | {"PixelSpacing": [0.45, 0.45]}, 0.3),
        (DISTANCES | {"PixelSpacing": None, "ImagerPixelSpacing": [0.45, 0.45]}, 0.3),
        (DISTANCES | {"ImagerPixelSpacing": [0.25, 0.25]}, 0.25 / 1.5),
        (DISTANCES | {"ImagerPixelSpacing": [0.25, 0.25], "DistanceSourceToPatient": 0}, 0.25),
        (DISTANCES | {"ImagerPixelSpacing": [0.375, 0.375]}, 0.25),
        (DISTANCES | {"PixelSpacing": None}, 0.4 / 1.5),
    ],
)
def test_magnification_is_taken_out_once(elements, mm):
    assert read(dicom(**elements)).acquisition.pixel_mm == pytest.approx(mm)


@pytest.mark.parametrize(("mm", "size"), [(0.025, "small"), (1.5, "large")])
def test_an_impossible_spacing_is_refused_before_decoding_wherever_it_came_from(mm, size):
    for stated, options in (([mm, mm], {}), (None, {"pixel_mm": mm}), (None, {"hints": ReadHints(mm)})):
        with pytest.raises(UserError, match=f"{mm} mm .* impossibly {size}"):
            read(dicom(PixelSpacing=stated, PixelData=b"cut short!"), **options)


@pytest.mark.parametrize(("mm", "size"), [(0.067, "small"), (0.8, "large")])
def test_an_impossible_breast_in_a_possible_picture(mm, size):
    with pytest.raises(UserError, match=f"makes the breast .* impossibly {size}"):
        read(encoded(breast()), pixel_mm=mm)


def test_a_data_sets_spacing_replaces_an_impossible_one_in_the_header():
    acquisition = read(dicom(PixelSpacing=[2.5, 2.5]), hints=ReadHints(0.25)).acquisition
    assert (acquisition.pixel_mm, acquisition.pixel_mm_source) == (0.25, "data set")
