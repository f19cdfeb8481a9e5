"""Files and folders through a registered model, and what `score --out` writes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Finding
from mammocad.core.storage import atomic
from mammocad.reporting.results.out_of_git import keep_out_of_git
from mammocad.reporting.results.score_tables import TABLES, ScoreTables, check_tables_are_ours
from mammocad.scoring.batch import in_parallel
from mammocad.scoring.bundle import Answer, Runtime
from mammocad.scoring.exams import score_images
from mammocad.scoring.grouping import ImageInput

OVERLAY, HEAT_MAP = ".overlay.png", ".heat.png"
ENDINGS = (OVERLAY, HEAT_MAP, ".seg.dcm", ".sr.dcm")


@dataclass(frozen=True, slots=True)
class Outputs:
    folder: Path
    heat_maps: bool = False

    def made(self, path: Path) -> bool:
        """Whether an earlier run wrote this picture, so that scoring a folder twice does not score its overlays."""
        return path.name.endswith((OVERLAY, HEAT_MAP)) and path.resolve().is_relative_to(self.folder.resolve())

    def bases(self, files: Sequence[Path]) -> dict[Path, Path]:
        """Each file's outputs, less their endings. They mirror the files' folders, so equal names cannot collide."""
        top = os.path.commonpath([os.path.dirname(os.path.abspath(file)) for file in files])  # noqa: PTH100, PTH120
        return {file: self.folder / os.path.relpath(file, top) for file in files}

    def prepare(self, files: Sequence[Path]) -> None:
        """Make the folder ready for these files' outputs, which git must not see."""
        check_tables_are_ours(self.folder)
        written = [Path(f"{base}{ending}") for base in self.bases(files).values() for ending in ENDINGS]
        patterns = [*(f"*{ending}" for ending in ENDINGS), *(f"/{table}" for table in TABLES)]
        keep_out_of_git(self.folder, patterns, [*written, *(self.folder / table for table in TABLES)])


def score_files(
    runtime: Runtime,
    files: Sequence[Path],
    pixel_mm: float | None = None,
    outputs: Outputs | None = None,
    progress: Progress = silent,
) -> Iterator[Answer]:
    """An answer for each file, in order, with its breast's and exam's scores.

    `outputs` must have been prepared for the files. Its tables are written after the last answer.
    """
    images = [ImageInput(file, pixel_mm=pixel_mm) for file in files]
    run = partial(in_parallel, task="Scoring", progress=progress)
    if outputs is None:
        yield from score_images(runtime, images, run)
        return
    bases, tables = {str(file): base for file, base in outputs.bases(files).items()}, ScoreTables()

    def write(answer: Answer, _: object) -> Answer:
        if not answer["error"]:
            try:
                _write_pictures(Path(answer["file"]), answer, bases[answer["file"]])
            except (UserError, OSError) as error:
                cause = f"{answer['file']}: scored, but its outputs were not written: {error}"
                answer |= {"error": cause, "error_kind": "output"}
        return answer

    for answer in score_images(runtime, images, run, options={"heat_map": outputs.heat_maps}, finish=write):
        tables.add(answer)
        yield answer
    tables.write(outputs.folder)


def _write_pictures(file: Path, answer: Answer, base: Path) -> None:
    from mammocad.imaging.read import decode_image
    from mammocad.reporting.results.dicom_results import write_dicom_results
    from mammocad.reporting.results.overlays import write_overlay

    if (heat := answer.pop("heat_map", None)) is not None:
        with atomic(base.with_name(base.name + HEAT_MAP)) as unfinished:
            unfinished.write_bytes(cv2.imencode(".png", np.rint(heat * 255).astype(np.uint8))[1].tobytes())
    note = "trained on synthetic phantoms" if answer["synthetic"] else ""
    write_overlay(base.with_name(base.name + OVERLAY), decode_image(file).pixels, answer, note)
    marked = [
        Finding(finding["kind"], finding["score"], tuple(map(tuple, finding["outline"])))
        for finding in answer["findings"]
        if finding["marked"]
    ]
    model = f"{answer['model']}, {note}" if note else answer["model"]
    write_dicom_results(file, marked, answer["score"], model, base.parent, base.name)
