"""Files through a loaded model, with or without the results folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mammocad.core.progress import Progress, silent
from mammocad.reporting.results.outputs import Outputs, top_folder
from mammocad.reporting.results.score_tables import ScoreTables
from mammocad.reporting.results.worklist import worklist
from mammocad.reporting.review.page import write_page
from mammocad.reporting.review.pictures import HEAT_SIDE
from mammocad.scoring.batch import in_parallel
from mammocad.scoring.bundle import Answer, Request, Runtime
from mammocad.scoring.exams import score_images
from mammocad.scoring.grouping import ImageInput, Placement

HUNG_VIEW = "hung_view"
"""The view by the header or else by the file's name, on its way from the worker to the worklist."""


@dataclass(frozen=True, slots=True)
class _HeatIfAny:
    """Some stored models can score but cannot give a heat map, and the page's wish for one must not cost the score."""

    runtime: Runtime

    @property
    def sees_exams(self) -> bool:
        return self.runtime.sees_exams

    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer:
        return self.score_views([(source, options)])[0]

    def score_views(self, views: Sequence[Request]) -> list[Answer]:
        answers = self.runtime.score_views(views)
        if any(answer["error_kind"] == "model_failed" for answer in answers):
            return self.runtime.score_views([(source, options | {"heat_map": False}) for source, options in views])
        return answers


def score_files(
    runtime: Runtime,
    files: Sequence[Path],
    pixel_mm: float | None = None,
    outputs: Outputs | None = None,
    progress: Progress = silent,
) -> Iterator[Answer]:
    """An answer for each file, in order, with its breast's and exam's scores.

    `outputs` must have been prepared for the files. Its tables and page are written after the last answer.
    """
    images = [ImageInput(file, pixel_mm=pixel_mm) for file in files]
    run = partial(in_parallel, task="Scoring", progress=progress)
    if outputs is None:
        yield from score_images(runtime, images, run)
        return
    from mammocad.reporting.results.image_results import ImageWriter  # highdicom is slow to import.

    top, tables = top_folder(files), ScoreTables()
    write = ImageWriter(outputs, top, pixel_mm)

    def finish(answer: Answer, at: Placement) -> Answer:
        return write(answer, at) | {HUNG_VIEW: at.view}

    options = {"picture": True, "heat_map": True, "heat_map_side": None if outputs.heat_maps else HEAT_SIDE}
    runtime = runtime if outputs.heat_maps else _HeatIfAny(runtime)
    for answer in score_images(runtime, images, run, options=options, finish=finish):
        tables.add(answer, answer.pop(HUNG_VIEW))
        yield answer
    tables.write(outputs.folder)
    write_page(outputs.folder, worklist(tables.ranked_exams(), outputs, top))
