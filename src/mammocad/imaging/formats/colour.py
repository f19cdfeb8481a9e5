"""Grey pictures that were saved with colour channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError

TINT = 0.06
COLOURED_SHARE = 0.1
"""Coloured lettering and marks cover less of a picture than this."""


def without_colour(pixels: NDArray[Any]) -> NDArray[Any]:
    """One channel of a rows × columns × channels array; alpha is ignored."""
    if pixels.shape[2] < 3:
        return np.ascontiguousarray(pixels[..., 0])
    sample = pixels[::8, ::8, :3].astype(np.float32)
    if (np.ptp(sample, axis=2) > TINT * sample.max()).mean() > COLOURED_SHARE:
        raise UserError("is a colour picture, not a mammogram")
    return np.ascontiguousarray(pixels[..., 1])
