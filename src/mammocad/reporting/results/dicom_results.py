"""Findings as a DICOM Segmentation and a Structured Report (TID 1500) that refer to the source image."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from mammocad.core.mammogram import Frame
from mammocad.core.records import FINDING_KINDS, Finding
from mammocad.core.storage import atomic
from mammocad.imaging.errors import failing_as, naming
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.quiet import quietly
from mammocad.imaging.formats.source import Source
from mammocad.imaging.geometry import rasterise
from mammocad.reporting.results.dicom_source import reference_to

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


def write_dicom_results(
    source: Path, findings: Sequence[Finding], score: float, model_name: str, folder: Path, stem: str
) -> list[Path]:
    """Write STEM.seg.dcm and STEM.sr.dcm, or nothing if the source is not DICOM."""
    file = Source(source)
    with naming(file.name):
        if file.format() != "dicom":
            return []
        with failing_as("has a header that no DICOM result can refer to"):
            image = reference_to(*open_dicom(file))
            results = {
                folder / f"{stem}.seg.dcm": _segmentation(image, findings, model_name),
                folder / f"{stem}.sr.dcm": _report(image, findings, score, model_name),
            }
    for path, result in results.items():
        result.ContentQualification = "RESEARCH"
        result.SpecificCharacterSet = image.SpecificCharacterSet
        with atomic(path) as partial, quietly():
            result.save_as(partial)
    return list(results)


def _series(number: int, content: str) -> dict[str, Any]:
    return {
        "series_instance_uid": hd.UID(),
        "series_number": number,
        "series_description": f"{NOTICE}: {PRODUCT} {content}",
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
    }


def _segmentation(image: Dataset, findings: Sequence[Finding], model_name: str) -> Dataset:
    """A segment for each kind, empty if nothing of that kind was found. The report tells the findings apart."""
    shape = image.Rows, image.Columns
    masks = np.zeros((len(FINDING_KINDS), *shape), np.bool_)
    for finding in findings:
        masks[FINDING_KINDS.index(finding.kind)] |= rasterise(finding.outline, Frame(0, 0, 1, 1, *shape[::-1]), shape)
    name = model_name.replace("\\", "/")[:64]
    algorithm = hd.AlgorithmIdentificationSequence(name, ARTIFICIAL_INTELLIGENCE, version(PRODUCT))
    segments = [
        hd.seg.SegmentDescription(number, kind, ALTERED_STRUCTURE, KINDS[kind], "AUTOMATIC", algorithm)
        for number, kind in enumerate(FINDING_KINDS, 1)
    ]
    return hd.seg.Segmentation(
        [image],
        np.moveaxis(masks, 0, -1)[None],
        "BINARY",
        segments,
        manufacturer_model_name=name,
        software_versions=version(PRODUCT),
        device_serial_number="0",
        content_label="RESEARCH",
        content_description=NOTICE,
        omit_empty_frames=bool(findings),
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **_series(9001, "outlines"),
    )


def _report(image: Dataset, findings: Sequence[Finding], score: float, model_name: str) -> Dataset:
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
    return hd.sr.ComprehensiveSR([image], content[0], is_complete=True, **_series(9002, "findings"))
