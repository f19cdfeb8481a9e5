"""Scored exams as the review page lists them."""

import os
from collections.abc import Sequence
from urllib.parse import quote

from mammocad.reporting.results.outputs import OVERLAY, Outputs
from mammocad.reporting.results.score_tables import MARKED, Scored, first_scored
from mammocad.reporting.review.page import Entry, Listing, Page, View, counted, shared_name

NOTES = {"implant": "implant", "synthetic_2d": "synthetic 2-D"}
FLAGGED, FAILED = "Flagged", "Failed images"
MARKED_TAGS = {"mass": "Mass marked", "calcification": "Calcification marked"}


def worklist(exams: Sequence[Sequence[Scored]], outputs: Outputs, top: str) -> Page:
    """`exams` are those of `ScoreTables.ranked_exams`, and `top` is the folder that holds all their files."""
    first = first_scored([view for views in exams for view in views])
    threshold = first["breast_threshold"]
    hung = [[_view(row, outputs, top) for row in rows] for rows in exams]
    entries = [_entry(index, rows, hung[index]) for index, rows in enumerate(exams)]
    note = "The most suspicious come first."
    if threshold is not None:
        note += f" A breast is flagged above {threshold:.3g}."
    return Page(
        title="Worklist",
        subtitle=f"{counted(len(exams), 'exam')}, {counted(sum(map(len, exams)), 'image')} · {first['model']}",
        warning=first["warning"],
        listings=[Listing("Exams", note, entries)],
        exams=hung,
        tags=[FLAGGED, *MARKED_TAGS.values(), FAILED],
    )


def notes_of(answer: Scored) -> list[str]:
    """What a reader should know of the image."""
    return [note for field, note in NOTES.items() if answer[field]]


def _view(row: Scored, outputs: Outputs, top: str) -> View:
    name, scored = os.path.relpath(row["file"], top), row["score"] is not None
    return View(
        file=name,
        side=row["breast_side"],
        view=row["hung_view"],
        picture=outputs.picture_name(row["file"]) if scored else None,
        score=row["score"],
        breast_score=row["breast_score"],
        flagged=bool(row["breast_flagged"]),
        notes=notes_of(row),
        error=row["error"],
        link=quote(os.fsencode(name + OVERLAY)) if scored else None,
    )


def _entry(index: int, rows: Sequence[Scored], views: Sequence[View]) -> Entry:
    first = first_scored(rows)
    marks = {kind: sum(row[column] or 0 for row in rows) for kind, column in MARKED.items()}
    failed = sum(row["error"] is not None for row in rows)
    summary = f"{failed} of {len(rows)} failed" if failed else counted(sum(marks.values()), "mark")
    tags = [FLAGGED] * bool(first["exam_flagged"]) + [FAILED] * bool(failed)
    tags += [MARKED_TAGS[kind] for kind, count in marks.items() if count]
    name = shared_name([view.file for view in views])
    return Entry(
        index, name, f"Exam {first['exam']} · {summary}", first["exam_score"], bool(first["exam_flagged"]), tags
    )
