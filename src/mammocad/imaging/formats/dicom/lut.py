"""Modality and VOI look-up tables. pydicom's own functions wrap around when the entries have 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset


def looked_up(levels: NDArray[Any], lut: Dataset, little_endian: bool) -> NDArray[np.float64]:
    """`levels` through one item of a LUT sequence. Those beyond the table take its first or last entry."""
    count, first, _ = (int(number) for number in lut.LUTDescriptor)
    if first >= 2**15 and levels.min() < 0:  # A negative start, written as unsigned.
        first -= 2**16
    entries = _entries(lut.LUTData, count % 2**16 or 2**16, little_endian)
    return entries[np.clip(np.rint(levels.astype(np.float64)) - first, 0, len(entries) - 1).astype(np.intp)]


def _entries(data: Any, count: int, little_endian: bool) -> NDArray[np.float64]:
    """Entries of 8 bits come one or two to a word, and only the data's length tells which (PS3.3 C.11.1.1.1)."""
    words = (
        np.frombuffer(data, "<u2" if little_endian else ">u2") if isinstance(data, bytes) else np.array(data, ndmin=1)
    )
    words = words.astype("<u2")
    entries = words.view(np.uint8) if len(words) == (count + 1) // 2 < count else words
    if len(entries) < count:
        raise ValueError("The table is shorter than its descriptor says.")
    return entries[:count].astype(np.float64)
