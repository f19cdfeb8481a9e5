"""DDSM's lossless JPEG, which standard decoders turn into garbage without an error.

Its encoder uses the signalled predictor on the first row too, against a virtual row of 2^(P−1). Column 0 is predicted
from above, and sums wrap modulo 65536.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.imaging.formats.ljpeg_header import Scan


def decode_rows(content: bytes | memoryview, scan: Scan) -> NDArray[np.uint16]:
    """The rows that the file holds in full: fewer than `scan.rows` if it is damaged or cut short."""
    pixels = np.empty((scan.rows + 1, scan.columns), np.uint16)
    pixels[0] = 2 ** (scan.precision - 1)
    coded = np.frombuffer(content, np.uint8, offset=scan.start)
    return pixels[1 : 1 + _decode(coded, _code_table(scan), scan.predictor, pixels)]


def _code_table(scan: Scan) -> NDArray[np.uint16]:
    """For each 16 bits that may come next: 256 × the code's length + its category, or 0 where no code starts so."""
    lengths = np.repeat(np.arange(1, 17), list(scan.code_counts))
    spans = 2 ** (16 - lengths)
    if len(lengths) != len(scan.categories) or spans.sum() > 2**16 or max(scan.categories, default=17) > 16:
        raise UserError("has a damaged Huffman table")
    table = np.zeros(2**16, np.uint16)
    table[: spans.sum()] = np.repeat(256 * lengths + list(scan.categories), spans)
    return table


@numba.njit(cache=True, nogil=True)
def _decode(coded: NDArray[np.uint8], table: NDArray[np.uint16], predictor: int, pixels: NDArray[np.uint16]) -> int:
    bits = held = np.int64(0)
    position = invented = 0
    for row in range(1, pixels.shape[0]):
        above, here = pixels[row - 1], pixels[row]
        a = c = np.int64(0)
        for column in range(pixels.shape[1]):
            while held < 32:
                byte = np.int64(coded[position]) if position < len(coded) else np.int64(-1)
                if byte == 0xFF and position + 1 < len(coded) and coded[position + 1] == 0:
                    position += 2
                elif 0 <= byte < 0xFF:
                    position += 1
                else:  # A marker or the end: look ahead into zeros, which must never be used.
                    byte = np.int64(0)
                    invented += 8
                bits = (bits << 8) | byte
                held += 8
            entry = np.int64(table[(bits >> (held - 16)) & 0xFFFF])
            held -= entry >> 8
            category = entry & 0xFF
            difference = np.int64(32768)
            if category < 16:
                held -= category
                span = (1 << category) - 1
                difference = (bits >> held) & span
                difference -= span if 2 * difference < span else 0
            if entry == 0 or held < invented:
                return row - 1
            b = np.int64(above[column])
            if column == 0 or predictor == 2:
                predicted = b
            elif predictor == 7:
                predicted = (a + b) >> 1
            else:
                predicted = (a, b, c, a + b - c, a + ((b - c) >> 1), b + ((a - c) >> 1))[predictor - 1]
            a, c = (predicted + difference) & 0xFFFF, b
            here[column] = a
    return pixels.shape[0] - 1
