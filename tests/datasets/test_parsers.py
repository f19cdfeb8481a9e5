import contextlib
import csv
import io
import plistlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.layouts import mask_of, overlay_text

from mammocad.core.errors import UserError
from mammocad.core.records import Lesion
from mammocad.datasets.layouts.inbreast import parse_outlines
from mammocad.datasets.layouts.mias import film_case, parse_info
from mammocad.datasets.layouts.overlay import parse_overlay
from mammocad.datasets.marks import shapes
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import SEPARATORS, Columns, parse_table

quick = settings(derandomize=True, max_examples=60, deadline=None)
COLUMNS = Columns(("first", "second"))
OVERLAY = """TOTAL_ABNORMALITIES 2
ABNORMALITY 1
LESION_TYPE CALCIFICATION TYPE PLEOMORPHIC DISTRIBUTION CLUSTERED
LESION_TYPE MASS SHAPE OVAL MARGINS OBSCURED
PATHOLOGY MALIGNANT
TOTAL_OUTLINES 1
BOUNDARY
10 20 2 2 2 2 4 4 4 6 6 6 6 0 0 #
CORE
11 21 2 4 6 #
ABNORMALITY 2
LESION_TYPE OTHER
PATHOLOGY UNPROVEN
TOTAL_OUTLINES 3
BOUNDARY
1 2 7 7 1 1 3 3 5 #
"""
PARSERS = [
    (OVERLAY, lambda text: parse_overlay(text, "x")),
    ("mdb001 G CIRC B 535 425 197", lambda text: [film_case([row], "x") for row in parse_info(text)]),
    ('first;second\n1,5;"2"', lambda text: [row.get("first", cells.number) for row in parse_table(text, "x", COLUMNS)]),
    (
        plistlib.dumps({"Images": [{"ROIs": [{"Name": "Mass", "Point_px": ["(1.5, 2)"]}]}]}).decode(),
        lambda text: parse_outlines(text.encode(), "x", True),
    ),
]


def test_overlay_with_cores_several_types_and_wrong_totals():
    assert [(lesion.kind, lesion.malignant, lesion.box) for lesion in parse_overlay(OVERLAY, "x")] == [
        ("calcification", True, (10, 20, 14, 23)),
        ("mass", True, (10, 20, 14, 23)),
        ("other", None, (-1, -2, 3, 2)),
    ]


@pytest.mark.parametrize("length", [0, 200, len(OVERLAY) - 5])
def test_an_overlay_cut_short_is_refused(length):
    with pytest.raises(UserError):
        parse_overlay(OVERLAY[:length], "x")


@quick
@given(st.integers(30, 70), st.integers(30, 70), st.integers(8, 25))
def test_chain_codes_give_back_the_region_that_opencv_traced(x, y, radius):
    drawn = Lesion("mass", "circle", shapes.circle(x, y, radius), True)
    (read,) = parse_overlay(overlay_text([drawn], (100, 100), 1), "x")
    rim = cv2.morphologyEx(mask_of(drawn, (100, 100)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    assert read.box == drawn.box
    assert (mask_of(read, (100, 100)) == mask_of(drawn, (100, 100)))[~rim].all()


@quick
@given(st.lists(st.tuples(*[st.text('ab1,;|\t" é\n').map("x{}x".format)] * 2), min_size=1), st.sampled_from(SEPARATORS))
def test_tables_give_back_what_was_written(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["A title, with; marks"], [], ["First", " SECOND "], *rows])
    assert [(row.text("first"), row.text("second")) for row in parse_table(text.getvalue(), "x", COLUMNS)] == rows


@quick
@given(st.floats(-1e6, 1e6).map(lambda value: round(value, 4)))
def test_either_decimal_mark(value):
    assert cells.number(str(value)) == cells.number(str(value).replace(".", ",")) == value


@pytest.mark.parametrize(("sample", "parse"), PARSERS, ids=["overlay", "info", "table", "plist"])
@quick
@given(start=st.floats(0, 1), length=st.integers(0, 9), insert=st.text(max_size=4) | st.text('09-e.,"#\n ', max_size=6))
def test_damage_is_read_or_refused_cleanly(sample, parse, start, length, insert):
    at = int(start * len(sample))
    assert parse(sample)
    with contextlib.suppress(UserError):
        parse(sample[:at] + insert + sample[at + length :])
