"""Crops of hits, misses, the worst false positives and the top-scoring findings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Box, Case, Finding, FindingKind, Outcome
from mammocad.imaging.geometry import scaled_frame
from mammocad.metrics.fitting import thresholds
from mammocad.metrics.matching import Target
from mammocad.metrics.summary import PLURALS
from mammocad.reporting.drawing import MARKED, TRUTH, UNMARKED, draw_outline, drawable, tissue_window
from mammocad.reporting.evaluation import DatasetEvaluation

ImageLoader = Callable[[Case], Mammogram]

CROPS_PER_ROW = 6
CROP_PIXELS = 200
SMALLEST_FIELD_MM = 30.0


@dataclass(frozen=True, slots=True)
class Crop:
    """`source` names the image by side, view and hash: ids and file names may name a patient, and reports travel."""

    jpeg: bytes
    source: str
    caption: str


@dataclass(frozen=True, slots=True)
class GalleryRow:
    title: str
    crops: list[Crop]


@dataclass(frozen=True, slots=True)
class Example:
    """A place worth showing: a lesion, a finding, or a lesion with the finding that hit it."""

    outcome: Outcome
    box: Box
    finding: Finding | None
    target: Target | None = None

    @property
    def score(self) -> float:
        return self.finding.score if self.finding else 0.0


def gallery_of(result: DatasetEvaluation, load: ImageLoader) -> list[GalleryRow]:
    """Judged at the data set's own operating point."""
    settings, rows = result.settings, []
    for kind in result.kinds:
        (threshold,) = thresholds(result.cohort.outcomes, kind, [settings.operating_fpi], settings.min_dice)
        for title, examples in _chosen(result, kind, threshold).items():
            if examples:
                rows.append(
                    GalleryRow(title, [_crop(example, threshold, load(example.outcome.case)) for example in examples])
                )
    return rows


def _chosen(result: DatasetEvaluation, kind: FindingKind, threshold: float) -> dict[str, list[Example]]:
    lesions, false = [], []
    for outcome, matches in result.cohort.matches(kind):
        lesions += [Example(outcome, target.region.bounds, finding, target) for target, finding in matches.pairs]
        false += [Example(outcome, finding.box, finding) for finding in matches.false_positives]
    hits = _best_first([example for example in lesions if example.score > threshold])
    misses = sorted((example for example in lesions if example.score <= threshold), key=_size_mm, reverse=True)
    name = PLURALS[kind].capitalize()
    chosen = {
        f"{name}: hits, from the surest to the least sure ({len(hits)} of {len(lesions)})": _spread(hits),
        f"{name}: misses, from the largest to the smallest ({len(misses)} of {len(lesions)})": _spread(misses),
        f"{name}: worst false positives": _best_first(false)[:CROPS_PER_ROW],
    }
    if len(result.kinds) > 1:
        unjudged = [
            Example(outcome, finding.box, finding)
            for outcome in result.cohort.outcomes
            for finding in outcome.prediction.findings
            if finding.kind == kind and not outcome.case.is_marked(kind)
        ]
        found = [example for example in lesions if example.finding]
        chosen[f"{name}: top-scoring patches, whatever their truth"] = _best_first(found + false + unjudged)[
            :CROPS_PER_ROW
        ]
    return chosen


def _best_first(examples: Sequence[Example]) -> list[Example]:
    return sorted(examples, key=lambda example: -example.score)


def _spread(examples: Sequence[Example]) -> list[Example]:
    """Evenly through the list, so that a row shows what is typical and not only what is best."""
    return [examples[round(index)] for index in np.linspace(0, len(examples) - 1, min(CROPS_PER_ROW, len(examples)))]


def _size_mm(example: Example) -> float:
    return example.target.diameter_mm(example.outcome.pixel_mm) if example.target else 0.0


def _caption(example: Example) -> str:
    case = example.outcome.case
    if example.target:
        truth = f"{_size_mm(example):.0f} mm lesion"
    else:
        truth = "false positive" if example.finding and case.is_marked(example.finding.kind) else "truth not located"
    score = f"score {example.score:.2f}" if example.finding else "no finding"
    return f"{score} · {truth} · {'positive' if case.malignant else 'negative'} breast"


def _crop(example: Example, threshold: float, mammogram: Mammogram) -> Crop:
    corners = mammogram.frame.from_file([example.box[:2], example.box[2:]])
    field = max(SMALLEST_FIELD_MM / mammogram.pixel_mm, 1.8 * np.ptp(corners, axis=0).max())
    left, top = np.rint(corners.mean(axis=0) - field / 2).astype(int).tolist()
    side = round(field)
    crop = np.zeros((side, side), np.uint16)
    inside = mammogram.pixels[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    crop[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    method = cv2.INTER_AREA if side > CROP_PIXELS else cv2.INTER_LINEAR
    pixels = cv2.resize(crop, (CROP_PIXELS, CROP_PIXELS), interpolation=method).astype(np.uint16, copy=False)
    picture = drawable(pixels, *tissue_window(pixels[pixels > 0]))

    x, y = mammogram.frame.to_file((left, top)).tolist()
    frame = scaled_frame(replace(mammogram.frame, origin_x=x, origin_y=y), side / CROP_PIXELS, side / CROP_PIXELS)
    for lesion in example.outcome.case.lesions:
        draw_outline(picture, frame.from_file(lesion.outline), TRUTH, 3 if lesion.shape == "point" else 1)
    if example.finding:
        draw_outline(
            picture, frame.from_file(example.finding.outline), MARKED if example.score > threshold else UNMARKED, 1
        )
    options = cv2.IMWRITE_JPEG_QUALITY, 85, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    case = example.outcome.case
    source = " ".join(filter(None, (case.laterality, case.view, case.content[:10])))
    return Crop(cv2.imencode(".jpg", picture, options)[1].tobytes(), source, _caption(example))
