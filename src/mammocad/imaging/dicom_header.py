"""A DICOM header: whether it is a processed mammogram, and its side, view and spacing."""

import logging
import re
import warnings
import zlib
from typing import Any, BinaryIO

import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset
from pydicom.multival import MultiValue

from mammocad.core.errors import UserError
from mammocad.core.records import Side
from mammocad.imaging.errors import NotAnImage, failing_as
from mammocad.imaging.limits import MIN_PIXEL_MM, check_bytes, check_size
from mammocad.imaging.picture import Header, Spacing
from mammocad.imaging.source import Source

# pydicom quotes any value that it finds irregular, be it a patient's name.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").propagate = False

DAMAGED = "has a damaged DICOM header"
DEFERRED_BYTES = 2**18
RADIOGRAPHS = {"CR", "DX", "RG"}
MAMMOGRAPHIC = {"MG", "OT", "SC", ""}
VIEW_CODES = {  # SNOMED CT, then the retired SNOMED RT code
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "FB": ("399196006", "R-10244"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
    "XCC": ("399265009", "R-102CF"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
}
MODIFIER_CODES = {"spot": ("399055006", "R-102D7"), "magnified": ("399163009", "R-102D6")}


def open_dicom(source: Source) -> tuple[Dataset, Header]:
    """Parse a mammogram's header, leaving its pixels unread. Anything else is refused."""
    with failing_as(DAMAGED), source.open() as file:
        _check_inflated_size(file)
        dataset = pydicom.dcmread(file, defer_size=DEFERRED_BYTES, force=True)
        _check_is_image(dataset)
        _check_is_mammogram(dataset)
        rows, columns = int(dataset.Rows), int(dataset.Columns)
        check_size(rows, columns)
        series = str(dataset.get("SeriesInstanceUID") or "") or None
        return dataset, Header(rows, columns, _side(dataset), _view(dataset), _spacing(dataset), series)


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An element's values; none if it is absent, empty or not numeric."""
    try:
        value: Any = dataset.get(keyword)
        return [float(item) for item in (value if isinstance(value, MultiValue | list) else [value])]
    except (TypeError, ValueError):
        return []


def code_string(dataset: Dataset, keyword: str) -> str:
    return re.sub(r"[^A-Z0-9]+", " ", str(dataset.get(keyword) or "").upper()).strip()


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, so the size limit is applied first, piece by piece."""
    if file.read(132).endswith(b"DICM"):
        meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
            while piece := file.read(2**14):
                size += len(inflater.decompress(piece))
                check_bytes(size)
    file.seek(0)


def _sop_class(dataset: Dataset) -> str:
    """The standard's name for the kind of object, or nothing for a private one."""
    sop_class = uid.UID(str(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or ""))
    return sop_class.name if sop_class.keyword else ""


def _check_is_image(dataset: Dataset) -> None:
    sop_class = _sop_class(dataset)
    if sop_class and "Image" not in sop_class:
        raise NotAnImage(f"is a DICOM object of class {sop_class}, not an image")
    if "PixelData" not in dataset:
        if sop_class or "Rows" in dataset or not dataset:
            raise UserError("is a DICOM image without pixel data; it may be cut short")
        raise NotAnImage("is a DICOM object without an image")


def _check_is_mammogram(dataset: Dataset) -> None:
    sop_class, modality = _sop_class(dataset), code_string(dataset, "Modality")[:16]
    body_part = code_string(dataset, "BodyPartExamined")[:16]
    is_breast = "BREAST" in body_part or "MAMM" in body_part
    if modality not in MAMMOGRAPHIC | RADIOGRAPHS:
        raise UserError(f"is not a mammogram: its modality is {modality}")
    if body_part and not is_breast:
        raise UserError(f"is not a mammogram: its body part is {body_part}")
    if modality in RADIOGRAPHS and not (is_breast or _view(dataset)):
        raise UserError(f"is not a mammogram: its modality is {modality}, and it names no breast")
    if "Tomosynthesis" in sop_class or "Breast Projection" in sop_class:
        raise UserError("is a tomosynthesis image; only 2-D mammograms can be read")
    if (frames := max(numbers(dataset, "NumberOfFrames"), default=1)) > 1:
        raise UserError(f"is a multi-frame image ({frames:g} frames), as in tomosynthesis; only 2-D ones can be read")
    if "For Processing" in sop_class or code_string(dataset, "PresentationIntentType") == "FOR PROCESSING":
        raise UserError("is a raw image (FOR PROCESSING); the models need its FOR PRESENTATION version")


def _side(dataset: Dataset) -> Side | None:
    sides: dict[str, Side] = {"L": "L", "R": "R", "LEFT": "L", "RIGHT": "R"}
    named = [code_string(dataset, "ImageLaterality"), code_string(dataset, "Laterality")]
    named += re.findall(r"LEFT|RIGHT|^[LR](?= ?(?:CC|MLO)\b)", code_string(dataset, "ViewPosition"))
    return next((sides[name] for name in named if name in sides), None)


def _view(dataset: Dataset) -> str | None:
    coded = (dataset.get("ViewCodeSequence") or [Dataset()])[0]
    views = [view for view, codes in VIEW_CODES.items() if coded.get("CodeValue") in codes]
    position = re.sub(r"LEFT|RIGHT|^[LR](?=CC|MLO)", " ", code_string(dataset, "ViewPosition"))
    views += [word for word in position.split() if word in VIEW_CODES]
    if not views:
        return None
    modifiers = [item.get("CodeValue") for item in coded.get("ViewModifierCodeSequence") or ()]
    return " ".join([views[0], *(name for name, codes in MODIFIER_CODES.items() if set(codes) & set(modifiers))])


def _spacing(dataset: Dataset) -> Spacing | None:
    magnification = max([1, *numbers(dataset, "EstimatedRadiographicMagnificationFactor")])
    for keyword, factor in ("PixelSpacing", 1), ("ImagerPixelSpacing", magnification):
        values = numbers(dataset, keyword)
        # Converters write 0 or 1 mm when they don't know.
        if values and all(MIN_PIXEL_MM * factor <= value < 1 for value in values):
            return Spacing(values[-1] / factor, values[0] / factor, keyword)
    return None
