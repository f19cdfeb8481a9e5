"""DICOM's JPEG family, through imagecodecs.

pydicom's own choice, GDCM, aborts the whole process on some damaged files, and it has no decoder for 12-bit JPEG.
"""

from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import get_frame

DECODERS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
"""By name, since imagecodecs loads a codec only when it is first used."""
END_OF_IMAGE = b"\xff\xd9"


def decode_frame(dataset: Dataset, syntax: uid.UID) -> NDArray[Any]:
    """The stored values of the one compressed frame. A frame that is cut short is an error."""
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if END_OF_IMAGE not in frame.rstrip(b"\0")[-16:]:
        raise ValueError("The decoder would fill in the missing rows without a word.")
    # With its room given, a frame that claims to be larger than the header says fails before it is decoded.
    room = bytearray(dataset.Rows * dataset.Columns * min(dataset.get("SamplesPerPixel", 1), 3) * 2)
    pixels = getattr(imagecodecs, DECODERS[syntax])(frame, out=room)
    if pixels.shape[:2] != (dataset.Rows, dataset.Columns):
        raise ValueError("The frame's size is not the header's.")
    if dataset.get("PixelRepresentation") and pixels.dtype.kind == "u":  # JPEG knows no sign.
        unused = max(0, 8 * pixels.itemsize - int(dataset.BitsStored))
        return np.left_shift(pixels, unused).view(f"i{pixels.itemsize}") >> unused
    return pixels
