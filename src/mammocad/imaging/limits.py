"""Limits on one image, checked as early as they can be."""

from mammocad.core.errors import UserError

MAX_FILE_BYTES = 400 * 2**20
MAX_PIXELS = 80_000_000
MIN_SIDE = 32
MIN_PIXEL_MM = 0.01
MAX_PIXEL_MM = 2.0
MAX_HEADER_ELEMENTS = 15_000
"""With the items of sequences. A mammogram has a few hundred."""
MIN_BREAST_MM = 45
"""A breast's longer extent. Even a magnified spot view shows more."""
MAX_BREAST_MM = 400
"""The largest detectors and films are about 300 mm long."""
MAX_PICTURE_MM = 650
"""Leaves room for margins around the largest breast."""


def check_bytes(size: int) -> None:
    """Raise `UserError` for a file of more than `MAX_FILE_BYTES`."""
    if size > MAX_FILE_BYTES:
        raise UserError(f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")


def check_size(rows: int, columns: int) -> None:
    """Raise `UserError` for an image with too many pixels, or too few for a mammogram."""
    if rows * columns > MAX_PIXELS:
        raise UserError(f"has {columns} × {rows} pixels, more than the limit of {MAX_PIXELS // 10**6} million")
    if min(rows, columns) < MIN_SIDE:
        raise UserError(f"has {columns} × {rows} pixels, too few for a mammogram")
