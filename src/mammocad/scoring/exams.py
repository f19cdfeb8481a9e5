"""Images in, answers with the scores of their breasts and exams out."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any

from mammocad.core.exam import fuse_breasts, fuse_views
from mammocad.core.grouping import grouped
from mammocad.scoring.bundle import Answer, Runtime
from mammocad.scoring.grouping import ImageInput, Placement, group_views

Job = list[tuple[ImageInput, Placement]]
Mapper = Callable[[Callable[[Job], list[Answer]], Sequence[Job]], Iterable[list[Answer]]]
WAITING_BYTES = 8 << 20
"""Of answers that wait for their turn. More go to a nameless temporary file."""


def score_images(
    runtime: Runtime,
    images: Sequence[ImageInput],
    run: Mapper = map,
    *,
    options: Mapping[str, Any] | None = None,
    finish: Callable[[Answer, Placement], Answer] = lambda answer, _: answer,
) -> Iterator[Answer]:
    """An answer for each image, in order, each as soon as its exam and all the images before it are done.

    Parameters
    ----------
    run : callable
        Works like `map`, and may use several cores.
    options : dict, optional
        Further options of `Scorer.score`, for every image. `finish` must take out the arrays that they add.
    finish : callable
        Gets each answer and its placement in the worker, before fusion, and returns the answer.
    """
    placements = group_views(images)
    exams = list(grouped(range(len(images)), lambda index: placements[index].exam).values())
    batches = exams if runtime.sees_exams else [[index] for exam in exams for index in exam]

    def score(job: Job) -> list[Answer]:
        views = [
            (
                one.source,
                {"file": one.label, "pixel_mm": one.pixel_mm, "side": at.side, "view": at.view, **(options or {})},
            )
            for one, at in job
        ]
        return [finish(answer, at) for answer, (_, at) in zip(runtime.score_views(views), job, strict=True)]

    def numbered() -> Iterator[tuple[int, Answer]]:
        jobs = [[(images[index], placements[index]) for index in batch] for batch in batches]
        exam_of, done = iter(exams), []
        exam = next(exam_of, [])
        for answers in run(score, jobs):
            done += answers
            if len(done) == len(exam):
                yield from zip(exam, fused(done, [placements[index] for index in exam]), strict=True)
                exam, done = next(exam_of, []), []

    return _in_order(numbered())


def fused(answers: Sequence[Answer], placements: Sequence[Placement]) -> list[Answer]:
    """The answers for one exam's images, with its scores: the model's own if it gave any, else the default fusion.

    A failed image adds to no score and is given none. If it leaves a side unseen, the exam has no score either.
    """
    scored = [(answer, at) for answer, at in zip(answers, placements, strict=True) if answer["score"] is not None]
    breasts = {
        number: _own(views[0][0], "breast_score", fuse_views(answer["score"] for answer, _ in views))
        for number, views in grouped(scored, lambda view: view[1].breast).items()
    }
    sides = {at.side for at in placements if at.side} | {None}
    whole = scored and sides == {at.side for _, at in scored} | {None}
    exam_score = _own(scored[0][0], "exam_score", fuse_breasts(breasts.values())) if whole else None
    threshold = scored[0][0]["breast_threshold"] if scored else None
    flagged = {} if threshold is None else {number: score > threshold for number, score in breasts.items()}
    exam_flagged = any(flagged.values()) or (False if flagged and whole else None)
    return [
        answer
        | {
            "breast": at.breast,
            "breast_side": at.side,
            "breast_score": None if answer["score"] is None else breasts[at.breast],
            "exam": at.exam,
            "exam_score": None if answer["score"] is None else exam_score,
            "exam_images": len(answers),
            "exam_failed": len(answers) - len(scored),
            "breast_flagged": None if answer["score"] is None else flagged.get(at.breast),
            "exam_flagged": None if answer["score"] is None else exam_flagged,
        }
        for answer, at in zip(answers, placements, strict=True)
    ]


def _own(answer: Answer, field: str, default: float) -> float:
    return default if answer[field] is None else answer[field]


def _in_order(numbered: Iterable[tuple[int, Answer]]) -> Iterator[Answer]:
    """With a folder for each view, most answers are ready long before their turn, and their outlines are large."""
    turn, offsets = 0, {}
    with SpooledTemporaryFile(WAITING_BYTES) as waiting:
        for index, answer in numbered:
            if index != turn:
                offsets[index] = waiting.seek(0, os.SEEK_END)
                waiting.write(json.dumps(answer).encode() + b"\n")
                continue
            yield answer
            while (turn := turn + 1) in offsets:
                waiting.seek(offsets.pop(turn))
                yield json.loads(waiting.readline())
