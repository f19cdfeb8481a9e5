import cv2
import numpy as np
import pytest
from PIL import Image
from support.layouts import save_picture

from mammocad.core.errors import UserError
from mammocad.core.records import bounding_box
from mammocad.datasets.marks.masks import mask_outlines
from mammocad.datasets.phantoms.image import phantom_image

SIZE = (500, 400)
APART = [(120, 130, 56), (300, 400, 6)]
"""Discs as x, y and radius: 28 mm and 3 mm wide at 0.25 mm."""
TOUCHING = [(120, 130, 56), (205, 130, 40)]


def drawn(discs, values, dtype=np.uint8, background=0):
    mask = np.full((*SIZE, *np.shape(values[0])), background, dtype)
    y, x = np.mgrid[: SIZE[0], : SIZE[1]]
    for (centre_x, centre_y, radius), value in zip(discs, values, strict=True):
        mask[np.hypot(x - centre_x, y - centre_y) <= radius] = value
    return mask


def assert_discs(path, discs, within=0, kind="mass"):
    boxes = sorted(bounding_box(outline) for outline in mask_outlines(path, SIZE, kind))
    expected = sorted((x - radius, y - radius, x + radius, y + radius) for x, y, radius in discs)
    assert len(boxes) == len(expected)
    assert np.array(boxes) == pytest.approx(np.array(expected), abs=within + 0.5)


@pytest.mark.parametrize(
    ("name", "dtype", "step"),
    [("m.png", np.uint8, 1), ("m.png", np.uint16, 3000), ("m.tif", np.int32, 70_000), ("m.tif", np.float32, 0.01)],
)
def test_every_number_is_a_lesion(tmp_path, name, dtype, step):
    discs = [(50 + 70 * (index % 5), 60 + 110 * (index // 5), 25) for index in range(20)]
    save_picture(tmp_path / name, drawn(discs, step * np.arange(1, 21), dtype))
    assert_discs(tmp_path / name, discs)


PAINTS = {
    "numbers": ([1, 2], 0),
    "far numbers": ([1, 255], 0),
    "on white": ([0, 128], 255),
    "red and blue": ([(0, 0, 255), (255, 0, 0)], 0),
    "red and green on white": ([(0, 0, 255), (0, 255, 0)], 255),
    "black and red on a layer": ([(0, 0, 0, 255), (0, 0, 255, 255)], 0),
    "pale paint on a layer": ([(255, 255, 255, 90), (0, 0, 0, 90)], (255, 255, 255, 0)),
    "opaque layer": ([(0, 0, 1, 255), (0, 0, 2, 255)], (0, 0, 0, 255)),
}


@pytest.mark.parametrize("paint", PAINTS)
def test_small_and_touching_lesions_in_any_paint(tmp_path, paint):
    values, background = PAINTS[paint]
    save_picture(tmp_path / "m.png", drawn(APART, values, background=background))
    assert_discs(tmp_path / "m.png", APART)
    save_picture(tmp_path / "m.png", drawn(TOUCHING, values, background=background))
    large, small = (bounding_box(outline) for outline in mask_outlines(tmp_path / "m.png", SIZE))
    assert (large[:2], small) == (pytest.approx((64, 74), abs=1), pytest.approx((165, 90, 245, 170), abs=1))


@pytest.mark.parametrize("palette", [[0, 0, 0, 128, 0, 0, 0, 0, 128], [0] * 9], ids=["colours", "all black"])
def test_palette_masks(tmp_path, palette):
    image = Image.fromarray(drawn(TOUCHING, [1, 2]))
    image.putpalette(palette)
    image.save(tmp_path / "m.png")
    assert len(mask_outlines(tmp_path / "m.png", SIZE)) == 2


@pytest.mark.parametrize("quality", [20, 60, 95])
@pytest.mark.parametrize("values", [[255, 255], [90, 255], PAINTS["red and blue"][0]], ids=str)
@pytest.mark.parametrize("name", ["m.jpg", "saved again.png"])
def test_jpeg_ringing_is_no_lesion(tmp_path, name, values, quality):
    jpeg = cv2.imencode(".jpg", drawn(APART, values), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    (tmp_path / "m.jpg").write_bytes(jpeg.tobytes())
    save_picture(tmp_path / "saved again.png", cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))
    assert_discs(tmp_path / name, APART, within=3)


SOFTENED = {
    "antialiased": lambda mask: cv2.GaussianBlur(mask, (0, 0), 0.6),
    "feathered": lambda mask: cv2.GaussianBlur(mask, (0, 0), 3),
    "halved": lambda mask: cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "lanczos": lambda mask: cv2.resize(mask, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_LANCZOS4),
}


@pytest.mark.parametrize("edge", SOFTENED)
@pytest.mark.parametrize("paint", ["on white", "red and blue", "black and red on a layer"])
def test_soft_edges_are_no_lesions(tmp_path, paint, edge):
    values, background = PAINTS[paint]
    save_picture(tmp_path / "m.png", SOFTENED[edge](drawn(APART, values, background=background)))
    assert_discs(tmp_path / "m.png", APART, within=2)
    save_picture(tmp_path / "m.png", SOFTENED[edge](drawn(TOUCHING, values, background=background)))
    assert len(mask_outlines(tmp_path / "m.png", SIZE)) == 2


def test_numbers_survive_smooth_resizing(tmp_path):
    discs = [(50 + 70 * index, 200, 25) for index in range(5)]
    save_picture(tmp_path / "m.png", cv2.resize(drawn(discs, [1, 40, 2, 20, 9]), None, fx=0.7, fy=0.7))
    assert_discs(tmp_path / "m.png", discs, within=3)


def test_an_outline_and_its_fill_are_one_lesion(tmp_path):
    save_picture(tmp_path / "m.png", drawn([(120, 130, 56), (120, 130, 48)], [255, 100]))
    assert_discs(tmp_path / "m.png", APART[:1])


def test_a_number_inside_another_is_a_lesion_and_a_border_around_two_is_none(tmp_path):
    nested = [(120, 130, 56), (130, 130, 6)]
    save_picture(tmp_path / "m.png", drawn(nested, [1, 2]))
    assert_discs(tmp_path / "m.png", nested)
    discs = [(120, 130, 56), (222, 130, 40)]
    save_picture(tmp_path / "m.png", drawn([(120, 130, 62), (222, 130, 46), *discs], [255, 255, 1, 2]))
    assert_discs(tmp_path / "m.png", discs)


@pytest.mark.parametrize("name", ["m.png", "m.tif"])
def test_black_paint_on_a_grey_layer(tmp_path, name):
    Image.fromarray(drawn(APART, [(0, 255)] * 2)).save(tmp_path / name)
    assert_discs(tmp_path / name, APART)


def test_a_stray_pixel_is_no_mass_but_may_be_a_calcification(tmp_path):
    discs = [*APART, (380, 20, 0)]
    save_picture(tmp_path / "m.png", drawn(discs, [255] * 3))
    assert_discs(tmp_path / "m.png", APART)
    assert_discs(tmp_path / "m.png", discs, kind="calcification")


@pytest.mark.parametrize("name", ["m.png", "m.jpg"])
def test_a_mammogram_is_no_mask(tmp_path, name):
    save_picture(tmp_path / name, cv2.resize((phantom_image().pixels >> 4).astype(np.uint8), SIZE[::-1]))
    with pytest.raises(UserError, match="not a mask"):
        mask_outlines(tmp_path / name, SIZE)
