import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.images import PIXEL_MM, SETTINGS, breast, dicom, difference, encoded, film, plain, radius, read

from mammocad.core.errors import UserError


def in_file(mammogram):
    """The mask in the file's coordinates."""
    frame = mammogram.frame
    matrix = np.array([[frame.step_x, 0, frame.origin_x], [0, frame.step_y, frame.origin_y]], float)
    size = frame.file_columns, frame.file_rows
    return cv2.warpAffine(mammogram.mask.astype(np.uint8), matrix, size, flags=cv2.INTER_NEAREST) > 0


def test_the_mask_is_the_breast():
    mask, truth = in_file(plain()), breast() > 0
    assert (mask & truth).sum() / (mask | truth).sum() > 0.99


@pytest.mark.parametrize("pixel_mm", [0.25, 0.37, 0.5])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_frame_leads_back_to_the_file(pixel_mm, mirrored):
    pixels = np.where(breast() > 0, 2000, 0).astype(np.uint16)
    pixels[300:340, 100:140] = 2400
    settings = SETTINGS.model_copy(update={"pixel_mm": pixel_mm})
    mammogram = read(dicom(pixels[:, ::-1] if mirrored else pixels), settings=settings)
    moments = cv2.moments(np.maximum(mammogram.pixels - np.median(mammogram.pixels[mammogram.mask]), 0))
    centre = mammogram.frame.to_file((moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]))
    assert centre == pytest.approx((559 - 119.5 if mirrored else 119.5, 319.5), abs=0.1)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(margins=st.lists(st.integers(0, 90), min_size=4, max_size=4), mirrored=st.booleans(), base=st.integers(0, 900))
def test_margins_mirroring_and_a_raised_black_change_no_pixel(margins, mirrored, base):
    pixels = np.pad(breast(), (margins[:2], margins[2:])) + np.uint16(base)
    np.testing.assert_array_equal(read(dicom(pixels[:, ::-1] if mirrored else pixels)).pixels, plain().pixels)


def test_labels_change_no_pixel():
    pixels = breast().copy()
    pixels[10:90, 400:550] = 4095
    pixels[cv2.putText(np.zeros(pixels.shape, np.uint8), "L CC", (280, 650), 0, 2, (255,), 5) > 0] = 60000
    np.testing.assert_array_equal(read(dicom(pixels)).pixels, plain().pixels)


def test_a_noisy_grey_background():
    noise = np.random.default_rng(0).integers(250, 350, breast().shape, np.uint16)
    assert difference(read(dicom(np.where(breast() > 0, breast(), noise)))) < 0.003


def test_a_film_keeps_its_rim_and_loses_its_label_tape_and_borders():
    pixels = film()
    pixels[30:130, 400:520] = 240
    pixels[100:120, 150:400] = 200  # tape from the breast to the label
    pixels[:12] = pixels[-12:] = pixels[:, -12:] = 255
    pixels[600:660, 420:500] = 0  # a name, blacked out
    mask = in_file(read(encoded(np.pad(pixels, ((0, 0), (200, 200)))), pixel_mm=PIXEL_MM))[:, 200:-200]
    assert mask[radius() < 0.98].all()
    assert not mask[radius() > 1.1].any()


def test_a_clear_border_at_the_chest_wall_is_cut_off():
    mask = in_file(read(encoded(np.pad(film(), ((0, 0), (16, 0)), constant_values=255)), pixel_mm=PIXEL_MM))
    assert not mask[:, :16].any()
    assert mask[360, 28:360].all()


@pytest.mark.parametrize("inverted", [False, True])
def test_a_breast_that_nearly_fills_its_film(inverted):
    shape = {"depth": 590, "half_height": 420}
    mask = in_file(read(encoded(255 - film(**shape) if inverted else film(**shape)), pixel_mm=PIXEL_MM))
    assert mask[radius(**shape) < 0.95].mean() > 0.995
    assert not mask[radius(**shape) > 1.05].any()


def test_the_coarsest_pixels_still_leave_an_interior():
    pixels = np.zeros((200, 160), np.uint8)
    pixels[40:160, :8] = 150
    assert read(encoded(pixels), pixel_mm=2).mask.sum() == pytest.approx(120 * 8, rel=0.1)


@pytest.mark.parametrize("picture", ["noise", "lettering"])
def test_pictures_without_a_breast(picture):
    pixels = np.random.default_rng(0).integers(0, 256, (600, 500), np.uint8)
    if picture == "lettering":
        pixels = cv2.putText(pixels * 0, "REPORT", (20, 300), 0, 3, (255,), 4)
    with pytest.raises(UserError, match="shows no breast"):
        read(encoded(pixels))
