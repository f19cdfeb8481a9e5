import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.images import ics

from mammocad.core.errors import UserError
from mammocad.core.records import ReadHints
from mammocad.imaging.formats.ics import parse_ics

SITES = [
    ("A", "DBA 21", "DBA"),
    ("A", "HOWTEK 43.5", "HOWTEK-A"),
    ("D", "HOWTEK", "HOWTEK-D"),
    ("B", "LUMISYS", "LUMISYS"),
]


@settings(max_examples=50, derandomize=True)
@given(st.integers(1, 9999), st.integers(1, 9999), st.sampled_from(SITES), st.sampled_from(["\n", " \r\n"]))
def test_round_trip(rows, columns, site, newline):
    letter, written, digitiser = site
    found = parse_ics(ics(rows, columns, written, f"{letter}-0001-1", 43.5).replace("\n", newline))
    assert found.views == {"LEFT_CC": ReadHints(0.0435, digitiser, rows, columns)}
    assert found.density == "3"


@pytest.mark.parametrize(("text", "cause"), [(ics(9, 9, "KODAK"), "digitisers"), (ics("many", 9), "no view")])
def test_refusals(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_ics(text)
