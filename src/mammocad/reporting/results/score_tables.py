"""The tables of `score --out`: a row an image, a row a breast, and a row an exam."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.reporting.csv_files import write_csv

Scored = Mapping[str, Any]
"""An object of `score --json`, or the row that `ScoreTables` keeps of it."""

COPIED = ("score", "laterality", "view", "pixel_mm", "pixel_mm_source")
MARKED = {"mass": "marked_masses", "calcification": "marked_calcifications"}
BEST = ("best_kind", "best_score", "best_x0", "best_y0", "best_x1", "best_y1")
NOTES = ("implant", "synthetic_2d", "warning")
EXAM = ("exam", "exam_score", "exam_failed")
IMAGE_COLUMNS = (
    *("file", "breast", *COPIED, *MARKED.values(), *BEST, "error", "best_malignancy", *NOTES),
    *("breast_score", *EXAM, "breast_threshold", "breast_flagged", "exam_flagged"),
)
BREAST_COLUMNS = (
    *("breast", "laterality", "score", "images", "failed", *MARKED.values(), "files", *EXAM),
    *("threshold", "flagged"),
)
EXAM_COLUMNS = (
    *("rank", "exam", "score", "flagged", "right_score", "left_score"),
    *("images", "failed", *MARKED.values(), "files"),
)
TABLES = {"images.csv": IMAGE_COLUMNS, "breasts.csv": BREAST_COLUMNS, "exams.csv": EXAM_COLUMNS}


def check_tables_are_ours(folder: Path) -> None:
    """Refuse a folder in which the tables would replace a user's own files of the same names."""
    for name, columns in TABLES.items():
        if (path := folder / name).is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if not file.readline().startswith(",".join(columns[:6])):
                    raise UserError(f"{path}: is not a table of scores, and would be replaced; choose another --out")


class ScoreTables:
    """Gathers a row for each answer, without its findings' outlines."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []

    def add(self, result: Scored, hung_view: str | None = None) -> None:
        """Take the next answer. A failure has blank counts, so that it does not read as a clear breast."""
        row = {name: result.get(name) for name in (*IMAGE_COLUMNS, "breast_side", "model")} | {"hung_view": hung_view}
        if result["score"] is not None:
            kinds = [finding["kind"] for finding in result["findings"] if finding["marked"]]
            row |= {column: kinds.count(kind) for kind, column in MARKED.items()}
        if result["findings"]:
            best = result["findings"][0]
            row |= zip(BEST, (best["kind"], best["score"], *best["box"]), strict=True)
            row["best_malignancy"] = best.get("malignancy")
        self._rows.append(row)

    def ranked_exams(self) -> list[Sequence[Scored]]:
        """Each exam's rows, the most suspicious exam first. Those without a score follow, by the side that has one."""

        def suspicion(views: Sequence[Scored]) -> tuple[bool, float]:
            score = first_scored(views)["exam_score"]
            return (False, max(view["breast_score"] or 0 for view in views)) if score is None else (True, score)

        return [*sorted(grouped(self._rows, lambda row: row["exam"]).values(), key=suspicion, reverse=True)]

    def write(self, folder: Path) -> list[Path]:
        """Write the three tables, and return their paths."""
        rows = (
            ([row[name] for name in IMAGE_COLUMNS] for row in self._rows),
            map(_breast_row, grouped(self._rows, lambda row: row["breast"]).values()),
            (_exam_row(rank, views) for rank, views in enumerate(self.ranked_exams(), 1)),
        )
        for (name, columns), table in zip(TABLES.items(), rows, strict=True):
            write_csv(folder / name, columns, table)
        return [folder / name for name in TABLES]


def first_scored(views: Sequence[Scored]) -> Scored:
    """The view that speaks for a breast or an exam, since a failed one carries none of their scores."""
    return next((view for view in views if view["score"] is not None), views[0])


def _breast_row(views: Sequence[Scored]) -> list[object]:
    first = first_scored(views)
    own = first["breast"], first["breast_side"], _rounded(first["breast_score"])
    return [*own, *_counts_and_files(views), *(first[name] for name in (*EXAM, "breast_threshold", "breast_flagged"))]


def _exam_row(rank: int, views: Sequence[Scored]) -> list[object]:
    first = first_scored(views)
    score = _rounded(first["exam_score"])
    sides = {view["breast_side"]: view["breast_score"] for view in views if view["score"] is not None}
    own = None if score is None else rank, first["exam"], score, first["exam_flagged"]
    return [*own, *(_rounded(sides.get(side)) for side in "RL"), *_counts_and_files(views)]


def _counts_and_files(views: Sequence[Scored]) -> list[object]:
    scored = [view for view in views if view["score"] is not None]
    marked = (sum(view[column] for view in scored) if scored else None for column in MARKED.values())
    return [len(views), len(views) - len(scored), *marked, " | ".join(view["file"] for view in views)]


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 6)
