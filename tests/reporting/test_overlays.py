import cv2
import numpy as np
import pytest
from support.outcomes import square

from mammocad.reporting.drawing import MARKED, UNMARKED
from mammocad.reporting.results.overlays import write_overlay


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_findings_are_drawn_in_the_files_own_pixels(tmp_path, dtype):
    pixels = np.zeros((600, 500), dtype)
    pixels[:, 450:] = 200
    findings = [
        {"kind": "mass", "score": 0.5, "marked": marked, "box": [x, 99, x + 60, 159], "outline": square(x, 99, 60)}
        for x, marked in ((50, True), (250, False))
    ]
    write_overlay(tmp_path / "é.png", pixels, {"score": 0.5, "findings": findings}, "synthetic")
    picture = cv2.imdecode(np.fromfile(tmp_path / "é.png", np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape == (600, 500, 3)
    assert picture[130, 50].tolist() == list(MARKED)
    assert np.allclose(picture[130, 250], UNMARKED, atol=30)
    assert (picture[130, 80].max(), picture[130, 480].min()) == (0, 255)
