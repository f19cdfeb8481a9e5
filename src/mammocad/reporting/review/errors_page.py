"""The review page of a study's errors."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import digest
from mammocad.datasets.marks.shapes import SPECK_MM
from mammocad.experiments.card import ModelCard
from mammocad.imaging.read import read_with_picture
from mammocad.metrics.calibration import Calibration, fit_calibration
from mammocad.metrics.cohort import breast_score
from mammocad.reporting.drawing import displayed, for_screen
from mammocad.reporting.review.errors import Disagreement, error_lists, lesion_name
from mammocad.reporting.review.page import Entry, Listing, Page, View, counted, shared_name, write_page
from mammocad.reporting.review.pictures import ViewPicture, write_picture
from mammocad.scoring.bundle import SYNTHETIC_WARNING

EXCLUDE_COMMAND = "mammocad exclude ~/Downloads/exclusions.csv"


def write_errors_page(
    folder: Path,
    card: ModelCard,
    outcomes: Sequence[Outcome],
    data_folder: Path,
    settings: EvaluateSettings,
    top: int,
    progress: Progress = silent,
) -> Page:
    """Write the page, with the pictures of every exam that it lists.

    Parameters
    ----------
    outcomes : sequence of Outcome
        Out of fold, with the cases as `data_folder` stores them.
    top : int
        The most lines in each list.
    """
    calibration = fit_calibration(outcomes, settings)
    lists = error_lists(outcomes, calibration, settings.min_dice)
    every_exam = grouped(outcomes, lambda outcome: outcome.case.exam_key)
    exams = {(key := one.views[0].case.exam_key): every_exam[key] for each in lists for one in each.found[:top]}
    positions, datasets = {key: index for index, key in enumerate(exams)}, [info.name for info in card.datasets]
    draw = _ExamDrawer(folder, data_folder, card, calibration, uuid.uuid4().hex)

    def entry(found: Disagreement) -> Entry:
        case = found.views[0].case
        focus = [index for index, view in enumerate(exams[case.exam_key]) if view in found.views]
        name = shared_name(sorted(view.case.image for view in found.views))
        flagged = draw.is_flagged(found.score)
        return Entry(positions[case.exam_key], name, found.reason, found.score, flagged, [case.dataset], focus)

    listings = []
    for each in lists:
        cut = f" These are the first {top} of {len(each.found):,}." if len(each.found) > top else ""
        listings.append(Listing(each.name, each.note + cut, [entry(found) for found in each.found[:top]]))
    page = Page(
        title=f"Errors of {card.model}",
        subtitle=f"{counted(len(outcomes), 'image')} of {' + '.join(datasets)}, each scored by a model that never saw "
        "its patient",
        warning=SYNTHETIC_WARNING if card.synthetic else None,
        listings=listings,
        exams=list(parallel_map(draw, list(exams.values()), "Drawing exams", progress, prefer="threads")),
        tags=datasets if len(datasets) > 1 else [],
        exclude_command=EXCLUDE_COMMAND,
    )
    write_page(folder, page)
    return page


@dataclass(frozen=True, slots=True)
class _ExamDrawer:
    folder: Path
    data_folder: Path
    card: ModelCard
    calibration: Calibration
    run: str

    def is_flagged(self, score: float) -> bool:
        return self.calibration.breast_threshold is not None and score > self.calibration.breast_threshold

    def __call__(self, exam: Sequence[Outcome]) -> list[View]:
        breasts = grouped(exam, lambda outcome: outcome.case.breast_key)
        return [self._view(one, breast_score(breasts[one.case.breast_key], self.calibration)) for one in exam]

    def _view(self, outcome: Outcome, breast: float) -> View:
        case = outcome.case
        view = View(
            file=case.image,
            side=case.laterality,
            view=case.view,
            picture=digest(self.run, case.dataset, case.image),
            score=self.calibration.probability(outcome.prediction.score),
            breast_score=breast,
            flagged=self.is_flagged(breast),
            notes=["cancer only by another view's label"] * case.inherited,
            cancer=case.malignant,
            exclusion=(case.dataset, case.path),
        )
        file = self.data_folder / case.dataset / case.path
        if not file.is_file():
            return replace(view, picture=None, error="Not in data/: excluded since training, or not yet pulled.")
        try:
            write_picture(self.folder, str(view.picture), self._picture(outcome, file))
        except UserError as error:
            return replace(view, picture=None, error=str(error))
        return view

    def _picture(self, outcome: Outcome, file: Path) -> ViewPicture:
        mammogram, pixels = read_with_picture(file, self.card.prepare, outcome.case.hints)
        findings = [
            {name: getattr(finding, name) for name in ("kind", "score", "malignancy", "outline")}
            | {"marked": bool(self.calibration.is_marked(finding))}
            for finding in self.calibration.apply(outcome.prediction).findings
        ]
        lesions = []
        for lesion in outcome.case.lesions:
            x0, y0, x1, y1 = lesion.box
            is_speck = lesion.kind == "calcification" and max(x1 - x0, y1 - y0) * outcome.pixel_mm < SPECK_MM
            label = None if is_speck else lesion_name(lesion.kind, lesion.malignant)
            lesions.append({"label": label, "outline": lesion.outline})
        screen, shrink = for_screen(displayed(pixels, mammogram.box))
        return ViewPicture(screen, shrink, mammogram.box, outcome.pixel_mm, findings, lesions)
