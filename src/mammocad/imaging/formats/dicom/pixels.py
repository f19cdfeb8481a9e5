"""A DICOM image's stored values, and the grey levels that they stand for."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from mammocad.core.errors import UserError
from mammocad.core.settings.prepare import VoiPolicy
from mammocad.imaging.decoded import Grey, as_grey, stretched
from mammocad.imaging.errors import failing_as
from mammocad.imaging.formats.colour import without_colour
from mammocad.imaging.formats.dicom.codecs import DECODERS, decode_frame
from mammocad.imaging.formats.dicom.elements import code_string, first_item, numbers
from mammocad.imaging.formats.dicom.header import DAMAGED
from mammocad.imaging.formats.dicom.lut import looked_up
from mammocad.imaging.formats.source import Source

UNCOMPRESSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)


def decode_dicom(source: Source, dataset: Dataset, voi: VoiPolicy) -> Grey:
    """The pixels, of shape (rows, columns), with dense tissue bright. `voi` says which VOI transforms apply.

    References
    ----------
    DICOM PS3.3, sections C.11.1 (Modality LUT) and C.11.2 (VOI LUT).
    """
    with failing_as(DAMAGED):
        syntax = uid.UID(str(dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value))
    name = syntax.name if syntax.keyword else "a private one"
    with failing_as(f"has pixel data that is damaged, cut short or cannot be decoded (transfer syntax: {name})"):
        stored = _stored_values(source, dataset, syntax)
    with failing_as("has a damaged look-up table or window"):
        if code_string(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
            stored = apply_color_lut(stored, dataset)
        if stored.ndim == 3:
            return as_grey(without_colour(stored))
        return _displayed(stored if stored.itemsize <= 2 else as_grey(stored), dataset, voi)


def _stored_values(source: Source, dataset: Dataset, syntax: uid.UID) -> NDArray[Any]:
    element = dataset.get_item("PixelData", keep_deferred=True)
    layout = dataset.get("SamplesPerPixel", 1), dataset.BitsAllocated, dataset.get("PixelRepresentation", 0)
    if syntax in UNCOMPRESSED and layout == (1, 16, 0) and isinstance(element, RawDataElement):
        # The usual 27 MB file is used where it lies, as copying it costs as much as all that follows.
        content = source.content()[element.value_tell : element.value_tell + element.length]
        stored = np.frombuffer(content, "<u2", dataset.Rows * dataset.Columns).reshape(dataset.Rows, dataset.Columns)
        top = _highest_stored(dataset)
        return stored if top == 65535 or stored.max() <= top else stored & np.uint16(top)
    stored = decode_frame(dataset, syntax) if syntax in DECODERS else pixel_array(dataset, index=0)
    return stored.astype(stored.dtype.newbyteorder("="), copy=False)


def _highest_stored(dataset: Dataset) -> int:
    return 2 ** min(int(dataset.get("BitsStored") or 16), 16) - 1


def _displayed(stored: NDArray[Any], dataset: Dataset, voi: VoiPolicy) -> Grey:
    """Padding, modality LUT, VOI and inversion, in that order, as one table over all possible stored values."""
    inverted = code_string(dataset, "PhotometricInterpretation") == "MONOCHROME1"
    slope = next(iter(numbers(dataset, "RescaleSlope")), 1) or 1
    curve = _voi_curve(dataset) if voi == "curves" else None
    linear = curve is None and not dataset.get("ModalityLUTSequence")
    index = stored.view(f"u{stored.itemsize}")
    values = np.arange(256**stored.itemsize).astype(index.dtype).view(stored.dtype)
    padding = _is_padding(values, dataset)
    if linear and stored.dtype.kind == "u" and not padding.any():
        return stored.max() - stored if inverted != (slope < 0) else stored

    little_endian = dataset.original_encoding[1] is not False
    if modality_lut := first_item(dataset, "ModalityLUTSequence"):
        levels = looked_up(values, modality_lut, little_endian)
    else:
        levels = values * float(slope) + next(iter(numbers(dataset, "RescaleIntercept")), 0)
    if curve == "table":
        levels = looked_up(levels, first_item(dataset, "VOILUTSequence"), little_endian)
    elif curve == "sigmoid":
        centre, width = numbers(dataset, "WindowCenter")[0], numbers(dataset, "WindowWidth")[0]
        levels = np.tanh(2 * (levels - centre) / width)
    levels = -levels if inverted else levels

    present = cv2.calcHist([index], [0], None, [len(values)], [0, len(values)]).ravel() > 0
    if not (shown := levels[present & ~padding]).size:
        raise UserError("holds nothing but padding")
    low, high = shown.min(), shown.max()
    if padding.any():
        # Padding stands where the file's own black would: below every pixel, but not so far as to waste the range.
        black = levels[values.astype(np.int64) <= _highest_stored(dataset)].min()
        low -= np.clip(low - black, 0.002 * (high - low), high - low)
    table = stretched(levels, low, max(high, low + 65535 * abs(slope)) if linear else high)
    table[padding] = 0
    return table[index]


def _voi_curve(dataset: Dataset) -> str | None:
    """Linear windows don't count: scaling by the breast undoes all that they do, except the clipping."""
    if dataset.get("VOILUTSequence"):
        return "table"
    has_window = numbers(dataset, "WindowCenter") and next(iter(numbers(dataset, "WindowWidth")), 0) > 0
    return "sigmoid" if has_window and code_string(dataset, "VOILUTFunction") == "SIGMOID" else None


def _is_padding(values: NDArray[Any], dataset: Dataset) -> NDArray[np.bool_]:
    if not (limits := numbers(dataset, "PixelPaddingValue")):
        return np.zeros(len(values), np.bool_)
    # Signed limits are often written as unsigned, and the reverse.
    ends = np.array(limits + numbers(dataset, "PixelPaddingRangeLimit"), np.int64).astype(values.dtype)
    return (values >= ends.min()) & (values <= ends.max())
