"""The marker segments of a lossless JPEG file."""

import struct
from dataclasses import dataclass

from mammocad.core.errors import UserError
from mammocad.imaging.limits import check_size

FRAME, HUFFMAN_TABLE, SCAN = 0xFFC3, 0xFFC4, 0xFFDA
DAMAGED = "has a damaged lossless JPEG header"


@dataclass(frozen=True, slots=True)
class Scan:
    """The size, predictor and Huffman table of a lossless JPEG, and where its coded data starts."""

    rows: int
    columns: int
    precision: int
    predictor: int
    code_counts: bytes
    """How many Huffman codes have 1, 2, … 16 bits."""
    categories: bytes
    start: int


def parse_scan(content: bytes | memoryview) -> Scan:
    """Read the segments before the coded data (ITU-T T.81, annexes B and H)."""
    segments: dict[int, bytes] = {}
    position = 2
    try:
        while SCAN not in segments:
            marker, length = struct.unpack_from(">HH", content, position)
            if marker < 0xFF00 or position + 2 + length > len(content):
                raise UserError(DAMAGED)
            segments[marker] = bytes(content[position + 4 : position + 2 + length])
            position += 2 + length
        precision, rows, columns, components = struct.unpack_from(">BHHB", segments[FRAME])
        (counts,) = struct.unpack_from("x16s", segments[HUFFMAN_TABLE])
        predictor, point_transform = struct.unpack_from("3xBxB", segments[SCAN])
    except (struct.error, KeyError):
        raise UserError(DAMAGED) from None
    if components != 1 or point_transform or not (2 <= precision <= 16 and 1 <= predictor <= 7):
        raise UserError("is a kind of lossless JPEG that DDSM does not use")
    check_size(rows, columns)
    return Scan(rows, columns, precision, predictor, counts, segments[HUFFMAN_TABLE][17:], position)
