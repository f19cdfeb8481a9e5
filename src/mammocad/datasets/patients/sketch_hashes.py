"""Hashes of sketches, for a model that is published. They know a re-saved picture again, and show nothing of it.

Each bit says on which side of a fixed random plane a sketch lies, so alike sketches share most bits (Charikar 2002).
"""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mammocad.datasets.patients.duplicates import BLOCK, Plane
from mammocad.datasets.patients.sketches import cells_of, mirrored

BITS = 512
ALIKE = 0.36
"""The least correlation of two copies' bits. Between different pictures that is eight standard deviations."""


def sketch_hashes(sketches: Sequence[str]) -> list[str]:
    """A short text for each sketch."""
    if not sketches:
        return []
    bits = np.hstack([_bits(grid) for grid in cells_of(sketches)]) > 0
    return [base64.b64encode(row.tobytes()).decode() for row in np.packbits(bits, axis=1)]


def recognised_by_hash(sketches: Sequence[str], hashes: Sequence[str]) -> set[int]:
    """The positions of those `sketches` that show a picture with one of these hashes."""
    if not hashes:
        return set()
    packed = np.array([np.frombuffer(base64.b64decode(text), np.uint8) for text in hashes])
    on_frame, on_breast = np.split(2 * np.unpackbits(packed, axis=1).astype(np.float32) - 1, 2, axis=1)
    found: set[int] = set()
    for top in range(0, len(sketches), BLOCK):
        frame, breast = cells_of(sketches[top : top + BLOCK])
        for cells, known in (frame, on_frame), (mirrored(frame), on_frame), (breast, on_breast):
            found.update((top + np.flatnonzero((_bits(cells) @ known.T).max(1) >= ALIKE * BITS)).tolist())
    return found


def _bits(cells: Plane) -> Plane:
    """(N, BITS) of ±1. The sums are of small whole numbers, so they are exact on any machine."""
    return np.where(cells @ _planes(cells.shape[1]) > 0, np.float32(1), np.float32(-1))


@cache
def _planes(cells: int) -> NDArray[np.float32]:
    """Stored hashes depend on these, so they come from a hash function and from no library's random numbers."""
    stream = np.frombuffer(hashlib.shake_256(b"mammocad sketch").digest(cells * BITS // 8), np.uint8)
    return 2 * np.unpackbits(stream).reshape(cells, BITS).astype(np.float32) - 1
