"""The values of DICOM elements, however loosely they were written."""

import re
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An element's values; none if it is absent, empty or not numeric."""
    try:
        return [float(item) for item in _values(dataset, keyword)]
    except (TypeError, ValueError):
        return []


def code_strings(dataset: Dataset, keyword: str) -> list[str]:
    """Each of an element's values, in capitals and with single spaces between its words."""
    return [re.sub(r"[^A-Z0-9]+", " ", str(item or "").upper()).strip() for item in _values(dataset, keyword)]


def code_string(dataset: Dataset, keyword: str) -> str:
    """The element's values as one text; empty if it is absent."""
    return " ".join(code_strings(dataset, keyword)).strip()


def first_item(dataset: Dataset, keyword: str) -> Dataset:
    """A sequence's first item, or an empty one."""
    return (dataset.get(keyword) or [Dataset()])[0]


def _values(dataset: Dataset, keyword: str) -> list[Any]:
    value = dataset.get(keyword)
    return list(value) if isinstance(value, MultiValue | list) else [value]
