import io

import numpy as np
import pytest
from PIL import Image
from support.images import breast
from support.results import found

from mammocad.reporting.drawing import MARKED, UNMARKED, displayed, encode_png, for_screen
from mammocad.reporting.results.overlays import overlay


@pytest.mark.parametrize("zoom", [1, 4])
def test_findings_are_drawn_where_they_lie_at_either_size(zoom):
    pixels = np.zeros((600 * zoom, 500 * zoom), np.uint8)
    findings = [found("mass", 0.5, x * zoom, 99 * zoom, (x + 60) * zoom, 159 * zoom, x == 50) for x in (50, 250)]
    screen, shrink = for_screen(pixels)
    picture = overlay(screen, {"score": 0.5, "findings": findings}, "synthetic", shrink)
    row = picture[130 * zoom // shrink, :: zoom // shrink]
    assert picture.shape == (600 * zoom // shrink, 500 * zoom // shrink, 3)
    assert row[50].tolist() == list(MARKED) and np.allclose(row[250], UNMARKED, atol=60) and row[80].max() == 0


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.05, 0), (4, 9000)])
def test_the_window_fits_the_breast_whatever_its_grey_scale_and_a_bright_label(gain, offset):
    pixels = (breast() * gain + offset).astype(np.uint16)
    pixels[:40, 500:] = 65535
    grey = displayed(pixels, (0, 70, 360, 650))
    low, high = np.percentile(grey[breast() > 0], (2, 98))
    assert grey[5, 400] == 0 and 10 < low < 50 and 110 < high < 240


@pytest.mark.parametrize("shape", [(7, 5), (5, 7, 3)])
def test_another_library_reads_the_png(shape):
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    read = np.asarray(Image.open(io.BytesIO(encode_png(picture))))
    np.testing.assert_array_equal(read, picture[..., ::-1] if len(shape) == 3 else picture)
