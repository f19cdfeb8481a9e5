"""What `score --out` writes for one image. It runs in the worker that scored the image, on the pixels decoded there."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from mammocad.core.errors import UserError
from mammocad.core.records import Finding
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import atomic
from mammocad.imaging.errors import failing_as, naming
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.quiet import quietly
from mammocad.imaging.formats.source import Source
from mammocad.imaging.read import read_with_picture
from mammocad.reporting.drawing import displayed, encode_png, for_screen
from mammocad.reporting.results.dicom_results import dicom_results
from mammocad.reporting.results.dicom_source import ExamPlace, reference_to
from mammocad.reporting.results.outputs import HEAT_MAP, OVERLAY, Outputs
from mammocad.reporting.results.overlays import overlay
from mammocad.reporting.review.pictures import ViewPicture, is_upside_down, write_picture
from mammocad.scoring.bundle import Answer
from mammocad.scoring.grouping import Placement

UNFIT_HEADER = "has a header that no DICOM result can refer to"


@dataclass(frozen=True, slots=True)
class ImageWriter:
    outputs: Outputs
    top: str
    """The folder that holds all the scored files."""
    pixel_mm: float | None

    def __call__(self, answer: Answer, at: Placement) -> Answer:
        """The answer without its arrays. If a file cannot be written, the answer says so."""
        if not answer["error"]:
            try:
                self._write(Path(answer["file"]), answer, at)
            except (UserError, OSError) as error:
                cause = f"{answer['file']}: scored, but its outputs were not written: {error}"
                answer |= {"error": cause, "error_kind": "output"}
        return answer

    def _write(self, file: Path, answer: Answer, at: Placement) -> None:
        heat, decoded = answer.pop("heat_map", None), answer.pop("picture", None)
        if decoded is None:  # An earlier release's model does not hand on what it decoded.
            mammogram, pixels = read_with_picture(file, PrepareSettings(), pixel_mm=self.pixel_mm)
            decoded = pixels, mammogram.box
        grey, box = displayed(*decoded), decoded[1]
        screen, shrink = for_screen(grey)
        place = ExamPlace(self.outputs.run, at.exam, at.number)
        image = _reference(file, place)
        turned = is_upside_down(image.PatientOrientation if image else None, at.side, at.view)
        shown = ViewPicture(screen, shrink, box, answer["pixel_mm"], answer["findings"], heat=heat, upside_down=turned)
        write_picture(self.outputs.folder, self.outputs.picture_name(answer["file"]), shown)

        base = self.outputs.base(file, self.top)
        note = "trained on synthetic phantoms" if answer["synthetic"] else ""
        pictures = {OVERLAY: overlay(grey, answer, note)}
        if self.outputs.heat_maps:
            pictures[HEAT_MAP] = (heat * 255 + 0.5).astype(np.uint8)
        for ending, picture in pictures.items():
            with atomic(base.with_name(base.name + ending)) as partial:
                partial.write_bytes(encode_png(picture))
        if image is None:
            return
        marked = [finding for finding in answer["findings"] if finding["marked"]]
        findings = [Finding(each["kind"], each["score"], tuple(map(tuple, each["outline"]))) for each in marked]
        drawn = overlay(screen, answer | {"findings": marked}, note, shrink)
        model = f"{answer['model']}, {note}" if note else answer["model"]
        with naming(str(file)), failing_as(UNFIT_HEADER):
            results = dicom_results(image, findings, answer["score"], model, drawn, place)
        for kind, result in results.items():
            with atomic(base.with_name(f"{base.name}.{kind}.dcm")) as partial, quietly():
                result.save_as(partial)


def _reference(file: Path, place: ExamPlace) -> Dataset | None:
    source = Source(file)
    with naming(source.name), failing_as(UNFIT_HEADER):
        return reference_to(*open_dicom(source), place) if source.format() == "dicom" else None
