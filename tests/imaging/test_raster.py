import io

import numpy as np
import pytest
from PIL import Image
from support.images import PIXEL_MM, breast, difference, encoded, plain, read

from mammocad.core.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")

EIGHT_BITS = (breast() >> 4).astype(np.uint8)


def by_pillow(mode, kind, pixels=EIGHT_BITS, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


IDENTICAL = {
    "png": lambda: encoded(breast()),
    "tiff": lambda: encoded(breast(), ".tif"),
    "pgm": lambda: encoded(breast(), ".pgm"),
    "pgm of 12 bits": lambda: b"P5\n# scanned\n560 720\n4095\n" + breast().astype(">u2").tobytes(),
    "16-bit rgb": lambda: encoded(np.dstack([breast()] * 3)),
    "white background": lambda: encoded(65535 - breast()),
}
CLOSE = {
    "full 16 bits": lambda: encoded(breast() * 16),
    "8-bit pgm": lambda: encoded(EIGHT_BITS, ".pgm"),
    "grey with alpha": lambda: by_pillow("LA", "PNG"),
    "rgba": lambda: by_pillow("RGBA", "TIFF"),
    "palette": lambda: by_pillow("P", "PNG"),
    "float tiff": lambda: by_pillow("F", "TIFF"),
    "jpeg": lambda: by_pillow("L", "JPEG", quality=95),
    "white rgb jpeg": lambda: by_pillow("RGB", "JPEG", 255 - EIGHT_BITS, quality=95),
}


@pytest.mark.parametrize("form", IDENTICAL)
def test_forms_that_lose_nothing_give_the_same_pixels(form):
    np.testing.assert_array_equal(read(IDENTICAL[form](), pixel_mm=PIXEL_MM).pixels, plain().pixels)


@pytest.mark.parametrize("form", CLOSE)
def test_forms_that_round_give_nearly_the_same_pixels(form):
    assert difference(read(CLOSE[form](), pixel_mm=PIXEL_MM)) < 0.01


def test_a_coloured_label_does_not_make_a_colour_picture():
    pixels = np.dstack([EIGHT_BITS] * 3)
    pixels[10:60, 420:540] = (0, 255, 255)
    assert difference(read(encoded(pixels), pixel_mm=PIXEL_MM)) < 0.01


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: encoded(np.dstack([EIGHT_BITS, EIGHT_BITS // 2, 255 - EIGHT_BITS])), "colour picture"),
        (lambda: by_pillow("L", "TIFF", save_all=True, append_images=[Image.new("L", (64, 64))]), "several pages"),
        (lambda: b"P5 10000 9000 255 ", "limit of 80 million"),
        (lambda: b"P5 60000 60000 255 ", "limit of 80 million"),
        (lambda: encoded(EIGHT_BITS * 0), "blank"),
        (lambda: b"", "is empty"),
    ],
)
def test_refusals(content, cause):
    with pytest.raises(UserError, match=cause):
        read(content())


@pytest.mark.parametrize("ending", [".png", ".jpg", ".tif", ".pgm"])
def test_a_file_cut_short_is_refused_without_other_output(ending, capfd):
    content = encoded(EIGHT_BITS, ending)
    with pytest.raises(UserError, match="cut short"):
        read(content[: len(content) * 2 // 3])
    assert not capfd.readouterr().err
