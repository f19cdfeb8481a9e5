"""What a mammogram's DICOM header says of it."""

import math
from dataclasses import replace

from pydicom import Dataset

from mammocad.core.errors import UserError
from mammocad.imaging.decoded import Header, Spacing
from mammocad.imaging.errors import NotAnImage, failing_as
from mammocad.imaging.formats.dicom.elements import code_string, numbers
from mammocad.imaging.formats.dicom.file import check_class_is_image, class_name, parse_dicom
from mammocad.imaging.formats.dicom.kind import check_is_mammogram, is_synthetic_2d
from mammocad.imaging.formats.dicom.view import IMPLANT_DISPLACED, MAGNIFIED, positioning
from mammocad.imaging.formats.source import Source
from mammocad.imaging.limits import check_size

DAMAGED = "has a damaged DICOM header"
MAGNIFICATION_STAND = 1.3
"""A breast on the detector's cover is magnified by up to 1.1, and one on a stand by 1.5 or more."""
MAX_DISTANCE_RATIO = 3


def open_dicom(source: Source) -> tuple[Dataset, Header]:
    """Parse a mammogram's header, leaving its pixels unread. Anything else is refused.

    The elements that identify patient, study and series can be taken from the dataset without pydicom quoting them.
    """
    with failing_as(DAMAGED):
        dataset = parse_dicom(source.content())
        sop_class = class_name(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID"))
        _check_is_image(dataset, sop_class)
        position, magnification = positioning(dataset), _magnification(dataset)
        check_is_mammogram(dataset, sop_class, position.view is not None)
        rows, columns = int(dataset.Rows), int(dataset.Columns)
        check_size(rows, columns)
        if on_stand := magnification >= MAGNIFICATION_STAND:
            position = replace(position, modifiers=position.modifiers | {MAGNIFIED})
        implant = {"YES": True, "NO": False}.get(code_string(dataset, "BreastImplantPresent"))
        return dataset, Header(
            rows,
            columns,
            position.side,
            position.name,
            _spacing(dataset, magnification),
            str(dataset.get("SeriesInstanceUID") or "") or None,
            implant=IMPLANT_DISPLACED in position.modifiers or implant,
            synthetic_2d=is_synthetic_2d(dataset),
            magnification=magnification if on_stand else 1,
            from_ddsm=code_string(dataset, "StudyID") == "DDSM",
        )


def _check_is_image(dataset: Dataset, sop_class: str) -> None:
    check_class_is_image(sop_class)
    if "PixelData" not in dataset:
        if sop_class or "Rows" in dataset or not dataset:
            raise UserError("is a DICOM image without pixel data; it may be cut short")
        raise NotAnImage("is a DICOM object without an image")
    # A study that comes back from an archive brings the Secondary Captures that `score --out` added to it.
    if (code_string(dataset, "Manufacturer"), code_string(dataset, "ConversionType")) == ("MAMMOCAD", "WSD"):
        raise NotAnImage("is a result that mammocad drew, not a mammogram")


def _magnification(dataset: Dataset) -> float:
    """The stated factor, else the detector's distance from the source over the breast's."""
    stated, to_detector, to_breast = (
        next(iter(numbers(dataset, keyword)), 0)
        for keyword in (
            "EstimatedRadiographicMagnificationFactor",
            "DistanceSourceToDetector",
            "DistanceSourceToPatient",
        )
    )
    ratio = to_detector / to_breast if 0 < to_breast <= to_detector <= MAX_DISTANCE_RATIO * to_breast else 1
    # Some machines write a factor of 1 whatever the geometry.
    return stated if stated > 1 or (stated == 1 and ratio < MAGNIFICATION_STAND) else ratio


def _spacing(dataset: Dataset, magnification: float) -> Spacing | None:
    """The spacing in the breast. A PixelSpacing that repeats the detector's was not corrected (PS3.3 10.7.1)."""
    stated, detector = _pitches(dataset, "PixelSpacing"), _pitches(dataset, "ImagerPixelSpacing")
    is_uncorrected = stated and detector and math.isclose(stated[0], detector[0], rel_tol=0.005)
    if stated and not (is_uncorrected and magnification > 1):
        return Spacing(stated[-1], stated[0], "PixelSpacing")
    if detector:
        return Spacing(detector[-1] / magnification, detector[0] / magnification, "ImagerPixelSpacing")
    return None


def _pitches(dataset: Dataset, keyword: str) -> list[float]:
    """Converters write 0 or 1 mm when they don't know."""
    values = numbers(dataset, keyword)
    return values if all(value > 0 and value != 1 for value in values) else []
