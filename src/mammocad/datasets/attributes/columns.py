"""A table's further columns as attributes, without those that identify somebody or are free text."""

import re
from collections.abc import Mapping, Sequence

from mammocad.core.records import Attributes
from mammocad.datasets.attributes.names import AGE, IMPLANT, attribute_name, is_quantity, is_unfit
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import TableRow

LONGEST = 64
"""Characters, as for a machine's name in DICOM. A longer value is prose."""
FEW = 8
"""So many different values may be categories even in a table of as few patients."""
OLDEST = 120
IDENTIFYING = re.compile(r"\S@\S|\d{1,4}([-/.])(\d\d?|[a-z]{3})\1\d{2,4}\b|^(19|20)\d\d[01]\d[0-3]\d$", re.IGNORECASE)
"""An e-mail address or a date."""
UNKNOWN = frozenset({"unknown", "?", "missing", "not given", "removed"})


def attribute_columns(rows: Sequence[TableRow], patients: int) -> dict[str, str]:
    """The further columns that can make subgroups, as the attribute's name by the column's heading.

    Parameters
    ----------
    rows : sequence of TableRow
        A whole table.
    patients : int
        How many it lists. A column with a value of its own for most of them is an id, whatever its heading.
    """
    kept: dict[str, str] = {}
    headings = dict.fromkeys(heading for row in rows for heading in row.further)
    for heading in headings:
        name = attribute_name(heading)
        if name in kept.values():  # such as site_id beside site_name
            name = heading.casefold()
        texts = {row.further.get(heading, "") for row in rows} - {""}
        if texts and not is_unfit(name) and _are_categories_or_measures(name, texts, patients):
            kept[heading] = name
    return kept


def attributes_of(rows: Sequence[TableRow], columns: Mapping[str, str]) -> Attributes:
    """What the rows of one image agree on. A column that differs between its lesions is not the image's."""
    found = {
        name: {attribute_value(name, row.further.get(heading, "")) for row in rows} - {""}
        for heading, name in columns.items()
    }
    return tuple(sorted((name, min(values)) for name, values in found.items() if len(values) == 1))


def attribute_value(name: str, text: str) -> str:
    """A number in one spelling, an age in years, any other text tidied; empty if it says nothing."""
    text = "".join(filter(str.isprintable, cells.name(text)))
    if name == AGE and (years := re.fullmatch(r"(\d+([.,]\d+)?) ?(y|yrs?|years?|\+)", text, re.IGNORECASE)):
        text = years[1]
    if (number := _number(text)) is None:
        return "" if text.casefold() in UNKNOWN else text
    if name == AGE and not 0 < number <= OLDEST:  # how tables and anonymisers write "unknown"
        return ""
    return ("no", "yes")[int(number)] if name == IMPLANT and number in (0, 1) else f"{number:.12g}"


def _number(text: str) -> float | None:
    try:
        return cells.number(text)
    except ValueError:
        return None


def _are_categories_or_measures(name: str, texts: set[str], patients: int) -> bool:
    if any(len(text) > LONGEST or IDENTIFYING.search(text) for text in texts):
        return False
    numbers = {text: number for text in texts if (number := _number(attribute_value(name, text))) is not None}
    categories = texts - numbers.keys() if is_quantity(name, numbers.values()) else texts
    return len({text.casefold() for text in categories}) <= max(FEW, patients / 2)
