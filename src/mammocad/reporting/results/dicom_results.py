"""Findings as a DICOM Segmentation, a Structured Report (TID 1500) and a Secondary Capture of the source image."""

from collections.abc import Sequence
from copy import deepcopy
from importlib.metadata import version
from typing import Any

import cv2
import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import DataElement, Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.sr.coding import Code

from mammocad.core.mammogram import Frame
from mammocad.core.records import FINDING_KINDS, Finding
from mammocad.imaging.geometry import rasterise
from mammocad.reporting.results.dicom_source import LOSSY, ExamPlace, copy_elements

PRODUCT = "mammocad"
NOTICE = "RESEARCH USE ONLY, not for diagnosis"

ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
KINDS = {"mass": Code("4147007", "SCT", "Mass"), "calcification": Code("18115005", "SCT", "Pathologic calcification")}
MAMMOGRAPHY = Code("71651007", "SCT", "Mammography")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
DEVICE = hd.sr.CodedConcept("121007", "DCM", "Device")
CERTAINTY = Code("111012", "DCM", "Certainty of Finding")
IMAGE_SCORE = Code("image-score", "99MAMMOCAD", "Research score of the whole image")
PERCENT = Code("%", "UCUM", "Percent")
SERIES = {"seg": (9001, "outlines"), "sr": (9002, "findings"), "sc": (9003, "marked pictures")}
"""By a result's ending, the number and content of its series."""


def dicom_results(
    image: Dataset,
    findings: Sequence[Finding],
    score: float,
    model_name: str,
    drawn: NDArray[np.uint8],
    place: ExamPlace,
) -> dict[str, Dataset]:
    """A Segmentation, a Structured Report and a Secondary Capture, by their keys in `SERIES`.

    Parameters
    ----------
    image : Dataset
        What `reference_to` keeps of the source.
    findings : sequence of Finding
        The marked ones.
    drawn : (rows, columns, 3) array
        The picture with its findings, in OpenCV's order of colours.
    """

    def series(ending: str) -> dict[str, Any]:
        number, content = SERIES[ending]
        return {
            "series_instance_uid": place.uid(ending, image.StudyInstanceUID, image.PatientID),
            "series_number": number,
            "series_description": f"{NOTICE}: {PRODUCT} {content}",
            "sop_instance_uid": hd.UID(),
            "instance_number": place.number,
            "manufacturer": PRODUCT,
            "manufacturer_model_name": model_name.replace("\\", "/")[:64],
            "software_versions": version(PRODUCT),
        }

    results = {
        "seg": _segmentation(image, findings, series("seg")),
        "sr": _report(image, findings, score, model_name, series("sr")),
        "sc": _capture(image, drawn, series("sc")),
    }
    for result in results.values():
        result.ContentQualification = "RESEARCH"
        result.SpecificCharacterSet = image.SpecificCharacterSet
    return results


def _segmentation(image: Dataset, findings: Sequence[Finding], series: dict[str, Any]) -> Dataset:
    """A segment for each kind, empty if nothing of that kind was found. The report tells the findings apart."""
    algorithm = hd.AlgorithmIdentificationSequence(
        series["manufacturer_model_name"], ARTIFICIAL_INTELLIGENCE, version(PRODUCT)
    )
    segments = [
        hd.seg.SegmentDescription(number, kind, ALTERED_STRUCTURE, KINDS[kind], "AUTOMATIC", algorithm)
        for number, kind in enumerate(FINDING_KINDS, 1)
    ]
    # highdicom's checks of a full-size mask take as long as scoring, so it builds the header around a tiny one.
    tiny, found = deepcopy(image), [any(finding.kind == kind for finding in findings) for kind in FINDING_KINDS]
    tiny.Rows = tiny.Columns = 8
    result = hd.seg.Segmentation(
        [tiny],
        np.tile(found, (1, 8, 8, 1)),
        "BINARY",
        segments,
        device_serial_number="0",
        content_label="RESEARCH",
        content_description=NOTICE,
        omit_empty_frames=bool(findings),
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **series,
    )
    frames = [
        FINDING_KINDS[frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        for frame in result.PerFrameFunctionalGroupsSequence
    ]
    shape = result.Rows, result.Columns = image.Rows, image.Columns
    masks = np.zeros((len(frames), *shape), np.bool_)
    for finding in findings:
        masks[frames.index(finding.kind)] |= rasterise(finding.outline, Frame(0, 0, 1, 1, *shape[::-1]), shape)
    packed = np.packbits(masks, bitorder="little").tobytes()
    result.PixelData = packed + bytes(len(packed) % 2)
    result.PatientOrientation = image.PatientOrientation
    copy_elements(image, result, LOSSY)
    return result


def _capture(image: Dataset, drawn: NDArray[np.uint8], series: dict[str, Any]) -> Dataset:
    """In baseline JPEG, which every viewer opens."""
    options = cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422
    jpeg = cv2.imencode(".jpg", drawn, options)[1].tobytes()
    result = hd.SOPClass(
        image.StudyInstanceUID,
        sop_class_uid=uid.SecondaryCaptureImageStorage,
        modality="OT",
        transfer_syntax_uid=uid.JPEGBaseline8Bit,
        **series,
    )
    result.copy_patient_and_study_information(image)
    source = Dataset()
    source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID = image.SOPClassUID, image.SOPInstanceUID
    elements: dict[Any, Any] = {
        "ImageType": ["DERIVED", "SECONDARY"],
        "ConversionType": "WSD",
        "BodyPartExamined": "BREAST",
        "ImageLaterality": image.ImageLaterality,
        "PatientOrientation": image.PatientOrientation,
        "SourceImageSequence": [source],
        "Rows": drawn.shape[0],
        "Columns": drawn.shape[1],
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "YBR_FULL_422",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "LossyImageCompression": "01",
        "LossyImageCompressionRatio": round(drawn.size / len(jpeg), 1),
        "LossyImageCompressionMethod": "ISO_10918_1",
    }
    result.update(elements)
    result.add(DataElement("PixelData", "OB", encapsulate([jpeg]), is_undefined_length=True))
    return result


def _report(
    image: Dataset, findings: Sequence[Finding], score: float, model_name: str, series: dict[str, Any]
) -> Dataset:
    algorithm = hd.sr.AlgorithmIdentification(model_name, version(PRODUCT), [NOTICE])

    def measured(name: Code, value: float) -> list[hd.sr.Measurement]:
        return [hd.sr.Measurement(name, round(100 * value, 2), PERCENT, algorithm_id=algorithm)]

    groups: list[Any] = [
        hd.sr.MeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(identifier="image"),
            measurements=measured(IMAGE_SCORE, score),
            source_images=[hd.sr.SourceImageForMeasurementGroup.from_source_image(image)],
        )
    ]
    for number, finding in enumerate(findings, 1):
        # DICOM counts from the first pixel's corner, not from its centre.
        outline = np.array([*finding.outline, finding.outline[0]]) + 0.5
        groups.append(
            hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
                hd.sr.TrackingIdentifier(identifier=f"{finding.kind} {number}"),
                hd.sr.ImageRegion("POLYLINE", outline, hd.sr.SourceImageForRegion.from_source_image(image)),
                finding_type=KINDS[finding.kind],
                measurements=measured(CERTAINTY, finding.score),
            )
        )
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid.generate_uid(entropy_srcs=[PRODUCT]), name=PRODUCT)
    context = hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(DEVICE, device))
    content = hd.sr.MeasurementReport(context, MAMMOGRAPHY, groups)
    result = hd.sr.ComprehensiveSR([image], content[0], is_complete=True, **series)
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = IMAGE_SCORE.scheme_designator, PRODUCT
    result.CodingSchemeIdentificationSequence = [scheme]
    return result
