import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.images import ics, ljpeg

from mammocad.core.errors import UserError
from mammocad.core.records import ReadHints
from mammocad.imaging.formats.ljpeg import decode_rows
from mammocad.imaging.formats.ljpeg_header import parse_scan
from mammocad.imaging.header import read_header
from mammocad.imaging.read import decode_image

QUICK = settings(max_examples=30, derandomize=True, deadline=None)
GREY = np.arange(32 * 40, dtype=np.uint16).reshape(40, 32) * 3


def decoded(content):
    return decode_rows(content, parse_scan(content))


@QUICK
@given(arrays(np.uint16, (32, 33)), st.integers(1, 7))
def test_round_trip(pixels, predictor):
    np.testing.assert_array_equal(decoded(ljpeg(pixels, predictor)), pixels)


def test_the_first_row_is_predicted_against_a_virtual_row():
    # Worked out on paper: with every difference 0 but the first, each pixel is the mean of its left one and 32768.
    first = "01111" + f"{32767 - 32668:015b}"
    stream = np.packbits([bit == "1" for bit in first + "00000" * (GREY.size - 1)]).tobytes()
    header = ljpeg(GREY)[: parse_scan(ljpeg(GREY)).start]
    assert decoded(header + stream)[:2, :3].tolist() == [[100, 16434, 24601], [100, 8267, 16434]]


@settings(QUICK, max_examples=150)
@given(st.lists(st.tuples(st.integers(2, 120), st.integers(0, 255)), max_size=3), st.integers(4, 2000))
def test_damage_is_refused_or_gives_fewer_rows(changes, length):
    content = bytearray(ljpeg(GREY))
    for position, value in changes:
        content[position] = value
    with contextlib.suppress(UserError):
        assert len(decoded(bytes(content[:length]))) <= parse_scan(content).rows


@pytest.mark.parametrize(
    ("digitiser", "grey", "density"),
    [("DBA", 1000, 1.67975), ("HOWTEK-A", 2000, 1.89764), ("LUMISYS", 2000, 2.07826), ("HOWTEK-D", 2000, 1.98492)],
)
def test_optical_density_is_clipped_and_inverted(digitiser, grey, density):
    pixels = GREY.copy()
    pixels[0, :3] = grey, 0, 65535
    shown = decode_image(ljpeg(pixels), ReadHints(digitiser=digitiser)).pixels[0, :3]
    assert shown.tolist() == pytest.approx([65535 * (3 - density) / 2.95, 0, 65535], abs=1)


def test_a_film_finds_its_ics_and_takes_its_shape(tmp_path):
    path = tmp_path / "C_0001_1.LEFT_CC.LJPEG"
    path.write_bytes(ljpeg(GREY.reshape(32, 40)))
    with pytest.raises(UserError, match=r"needs its case's \.ics"):
        decode_image(path)
    (tmp_path / "C-0001-1.ics").write_text(ics(40, 32))
    expected = decode_image(ljpeg(GREY), ReadHints(digitiser="LUMISYS")).pixels
    np.testing.assert_array_equal(decode_image(path).pixels, expected)
    assert read_header(path).spacing.mm == 0.05
    (tmp_path / "C-0001-1.ics").write_text(ics(41, 32))
    with pytest.raises(UserError, match="says 32 × 41"):
        read_header(path)


def test_a_segment_that_runs_past_the_end():
    with pytest.raises(UserError, match="damaged lossless JPEG header"):
        decoded(ljpeg(GREY).replace(b"\xff\xda\x00", b"\xff\xda\x7f", 1))


def test_a_film_cut_short():
    with pytest.raises(UserError, match=r"cut short after \d+ of 40 rows"):
        decode_image(ljpeg(GREY)[:-200], ReadHints(digitiser="DBA"))
