"""What an exam's views say about each other: a mass seen in two views, and a breast unlike the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from mammocad.core.arrays import Floats
from mammocad.core.exam import Exam, ExamPrediction, fuse_breasts, fuse_views
from mammocad.core.mammogram import Mammogram
from mammocad.core.records import Finding, Prediction
from mammocad.models.dense.settings import ExamSettings
from mammocad.training.regions import best_first

AXIS_DEGREES = {"CC": 0, "MLO": 20}
"""The views that are compared, and how far the line from chest wall to nipple points downward in each."""
NIPPLE_MM = 2.0


def combined(exam: Exam, predictions: Sequence[Prediction], settings: ExamSettings) -> ExamPrediction:
    """From each view's own prediction, in the order of `exam.images`. A lone view keeps its scores."""
    images = list(predictions)
    for views in exam.breasts:
        paired = [view for view in views if exam.images[view].acquisition.view in AXIS_DEGREES]
        for view in paired:
            others = [
                (exam.images[other], predictions[other].findings)
                for other in paired
                if exam.images[other].acquisition.view != exam.images[view].acquisition.view
            ]
            if others and settings.agreement:
                findings = _with_agreement(exam.images[view], predictions[view].findings, others, settings)
                images[view] = replace(predictions[view], findings=findings)
    own = [fuse_views(predictions[view].score for view in views) for views in exam.breasts]
    sides = {exam.images[views[0]].acquisition.laterality: index for index, views in enumerate(exam.breasts)}
    breasts = list(own)
    if {"L", "R"} <= sides.keys():
        for one, other in ((sides["L"], sides["R"]), (sides["R"], sides["L"])):
            breasts[one] = _shifted(own[one], settings.asymmetry * (_logit(own[one]) - _logit(own[other])))
    return ExamPrediction(tuple(images), tuple(breasts), fuse_breasts(breasts))


def _with_agreement(
    image: Mammogram,
    findings: Sequence[Finding],
    others: Sequence[tuple[Mammogram, Sequence[Finding]]],
    settings: ExamSettings,
) -> tuple[Finding, ...]:
    """A mass lies as far from the nipple in either view, and is as wide (van Engeland et al., Med Phys 2006)."""
    masses = [finding for finding in findings if finding.kind == "mass"]
    own = _described(image, masses)[:, None]
    partners = np.concatenate([_described(view, [f for f in found if f.kind == "mass"]) for view, found in others])
    apart = (own[..., :2] - partners[:, :2]) / (settings.distance_mm, settings.log_size)
    support = (partners[:, 2] * np.exp(-0.5 * (apart**2).sum(2))).max(1, initial=0)
    shifts = settings.agreement * (support - settings.usual_support)
    moved = [replace(mass, score=_shifted(mass.score, shift)) for mass, shift in zip(masses, shifts, strict=True)]
    return best_first([*moved, *(finding for finding in findings if finding.kind != "mass")])


def _described(image: Mammogram, findings: Sequence[Finding]) -> Floats:
    """(N, 3): each finding's distance from the nipple in mm, the logarithm of its width, and its score."""
    corners = image.frame.from_file(np.reshape([finding.box for finding in findings], (-1, 2, 2))) * image.pixel_mm
    distances = np.linalg.norm(corners.mean(1) - nipple_mm(image), axis=1)
    widths = np.abs(corners[:, 1] - corners[:, 0]).mean(1)
    return np.stack([distances, np.log1p(widths), [finding.score for finding in findings]], axis=1)


def nipple_mm(image: Mammogram) -> Floats:
    """x and y of the breast's farthest part from the chest wall, which is where the nipple usually is."""
    step = max(1, round(1 / image.pixel_mm))
    points = np.argwhere(image.pixels[::step, ::step])[:, ::-1] * step * image.pixel_mm
    angle = np.radians(AXIS_DEGREES.get(image.acquisition.view or "", 0))
    depth = points @ (np.cos(angle), np.sin(angle))
    return points[depth >= depth.max() - NIPPLE_MM].mean(0)


def _logit(score: float) -> float:
    return float(logit(np.clip(score, 1e-9, 1 - 1e-9)))


def _shifted(score: float, shift: float) -> float:
    return float(expit(_logit(score) + shift))
