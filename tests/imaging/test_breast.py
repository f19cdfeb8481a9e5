import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.images import PIXEL_MM, SETTINGS, breast, dicom, difference, encoded, film, plain, radius, read, texture

from mammocad.core.errors import UserError
from mammocad.imaging.breast.levels import Levels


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


def fatty(fat=45, muscle=0, implant=False, depth=360, half_height=290):
    """8 bits: even fat on flat black, and whatever is far brighter than it."""
    y, x = np.indices(radius().shape)
    grey = fat * (1 + 0.12 * texture(x.shape)) + muscle * np.clip(6 * (1 - x / 260 - y / 500), 0, 1)
    grey[implant & (radius(depth=300, half_height=240) < 1)] = 255
    return (np.clip(grey, 2, 255) * (radius(depth=depth, half_height=half_height) < 1)).astype(np.uint8)


def kept_and_added(pixels, truth, ending=".png"):
    mammogram = read(encoded(np.ascontiguousarray(pixels), ending), pixel_mm=PIXEL_MM)
    mask = in_file(mammogram)
    return mask[truth].mean(), (mask & ~truth).sum() / truth.sum(), mammogram.frame.step_x < 0


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    fat=st.integers(8, 120),
    muscle=st.sampled_from([0, 130, 250]),
    implant=st.booleans(),
    air=st.integers(0, 20),
    cropped=st.booleans(),
    mirrored=st.booleans(),
    inverted=st.booleans(),
    ending=st.sampled_from([".png", ".jpg"]),
)
def test_fat_is_kept_beside_anything_brighter(fat, muscle, implant, air, cropped, mirrored, inverted, ending):
    pixels = fatty(fat, muscle, implant)[np.s_[70:650, :360] if cropped else np.s_[:]]
    pixels = pixels[:, ::-1] if mirrored else pixels
    truth, pixels = pixels > 0, np.clip(pixels.astype(int) + air, 0, 255).astype(np.uint8)
    kept, added, was_turned = kept_and_added(255 - pixels if inverted else pixels, truth, ending)
    assert kept > 0.97
    assert added < 0.03
    assert was_turned == mirrored


@pytest.mark.parametrize("gamma", [0.5, 2])
def test_a_contrast_curve_keeps_a_films_breast(gamma):
    pixels = np.rint(255 * (film() / 255) ** gamma).astype(np.uint8)
    assert kept_and_added(np.pad(pixels, ((0, 0), (100, 100))), np.pad(radius() < 0.95, ((0, 0), (100, 100))))[0] == 1


def test_a_dark_halo_does_not_make_the_air_a_breast():
    pixels = fatty(60, depth=200)
    halo = cv2.dilate(pixels, np.ones((25, 25), np.uint8)) > 0
    kept, added, _ = kept_and_added(np.where(halo, pixels, 2).astype(np.uint8), pixels > 0)
    assert kept > 0.99
    assert added < 0.02


def test_fog_does_not_bring_a_label_into_the_mask():
    y, x = np.indices(radius().shape)
    pixels = film() - 20 + np.rint(9 * np.exp(-(((x - 400) / 220) ** 2) - ((y - 60) / 150) ** 2)).astype(np.uint8)
    pixels[20:110, 420:520] = 240
    mask = in_file(read(encoded(np.pad(pixels, ((0, 0), (200, 200)))), pixel_mm=PIXEL_MM))[:, 200:-200]
    assert mask[radius() < 0.97].all()
    assert not mask[20:110, 420:520].any()


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_muscle_tells_the_chest_wall_of_a_breast_that_is_tall_at_both_ends(mirrored):
    y, x = np.indices(radius().shape)
    inside = (y > 0.6 * x - 180) & (y < 520 + x)  # air above the nipple, and below the fold
    pixels = (inside * (150 + 6 * texture(x.shape) + 30 * (x / 90 + y / 400 < 1))).astype(np.uint8)
    flip = np.s_[:, ::-1] if mirrored else np.s_[:]
    assert kept_and_added(pixels[flip], inside[flip])[2] == mirrored


def test_a_bright_breast_at_the_chest_wall_is_no_film_border():
    inside = radius(half_height=500) < 1
    assert kept_and_added((inside * (245 + 2 * texture(inside.shape))).astype(np.uint8), inside)[0] > 0.995


def test_a_mask_that_leaves_fat_out_is_widened_on_the_evidence_of_texture(monkeypatch):
    pixels = fatty() + np.uint8(150) * (radius(depth=200, half_height=180) < 1)
    monkeypatch.setattr("mammocad.imaging.breast.mask.measure_levels", lambda *_: Levels(45, 195, 120, 120))
    assert kept_and_added(pixels, pixels > 0)[0] > 0.99


def test_tissue_that_is_clipped_to_specks_is_refused():
    specks = np.clip(40 * (texture(radius().shape, 1) - 0.3), 0, 255) * (radius() < 1)
    pixels = np.where(radius(depth=170, half_height=170) < 1, 150 + 20 * texture(specks.shape), specks)
    with pytest.raises(UserError, match="too dark to tell from the background"):
        read(encoded(pixels.astype(np.uint8)), pixel_mm=PIXEL_MM)


def test_two_views_in_one_picture_are_refused():
    with pytest.raises(UserError, match="two separate regions"):
        read(dicom(np.hstack([breast(), breast()[:, ::-1]])))
