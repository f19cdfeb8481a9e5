import cv2
import numpy as np
import pytest
from skimage import draw

from mammocad.models.cascade.candidates.sifting import sift


def plain_sift(source, short, long, angles):
    def opening(image, length, angle):
        dy, dx = (round(length // 2 * f(angle)) for f in (np.sin, np.cos))
        line = np.zeros((2 * abs(dy) + 1, 2 * abs(dx) + 1), np.uint8)
        line[draw.line(abs(dy) - dy, abs(dx) - dx, abs(dy) + dy, abs(dx) + dx)] = 1
        return cv2.morphologyEx(image, cv2.MORPH_OPEN, line)

    turns = np.arange(angles) * np.pi / angles
    return np.array([opening(source - opening(source, long, angle), short, angle) for angle in turns])


def texture(shape, sigma):
    smooth = cv2.GaussianBlur(np.random.default_rng(0).random(shape, np.float32), (0, 0), sigma)
    return (smooth - smooth.min()) / np.ptp(smooth)


@pytest.mark.parametrize("shape", [(60, 45), (7, 90), (3, 3)])
def test_equals_opencv_along_axes_and_diagonals(shape):
    source = texture(shape, 1)
    mean, least = sift(source, 5, 17, 4)
    expected = plain_sift(source, 5, 17, 4)
    np.testing.assert_allclose(mean, expected.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(least, expected.min(axis=0), atol=1e-4)


def test_follows_opencv_at_all_angles():
    source = texture((120, 90), 4)
    expected = plain_sift(source, 9, 31, 18).mean(axis=0)
    # The two draw oblique lines with different pixels.
    assert np.abs(sift(source, 9, 31, 18)[0] - expected).mean() < 0.07 * expected.mean()


def test_keeps_only_discs_between_the_two_lengths():
    source = np.zeros((100, 200), np.float32)
    for x, radius in ((20, 2), (60, 10), (140, 30)):
        cv2.circle(source, (x, 50), radius, 1, -1)
    assert sift(source, 9, 31, 18)[0][50, [20, 60, 140]].tolist() == [0, 1, 0]
