"""The tables of `score --out`: a row an image, and a row a breast."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.reporting.csv_files import write_csv

Scored = Mapping[str, Any]
"""An object of `score --json`."""

TABLES = ("images.csv", "breasts.csv")
COPIED = ("score", "laterality", "view", "pixel_mm", "pixel_mm_source")
MARKED = {"mass": "marked_masses", "calcification": "marked_calcifications"}
BEST = ("best_kind", "best_score", "best_x0", "best_y0", "best_x1", "best_y1")
NOTES = ("implant", "synthetic_2d", "warning")
EXAM = ("exam", "exam_score", "exam_failed")
IMAGE_COLUMNS = (
    "file",
    "breast",
    *COPIED,
    *MARKED.values(),
    *BEST,
    "error",
    "best_malignancy",
    *NOTES,
    "breast_score",
    *EXAM,
)
BREAST_COLUMNS = ("breast", "laterality", "score", "images", "failed", *MARKED.values(), "files", *EXAM)


def check_tables_are_ours(folder: Path) -> None:
    """Refuse a folder in which the tables would replace a user's own files of the same names."""
    for name, columns in zip(TABLES, (IMAGE_COLUMNS, BREAST_COLUMNS), strict=True):
        if (path := folder / name).is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if not file.readline().startswith(",".join(columns[:6])):
                    raise UserError(f"{path}: is not a table of scores, and would be replaced; choose another --out")


class ScoreTables:
    """Gathers a row for each answer, without its findings' outlines."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []

    def add(self, result: Scored) -> None:
        """Take the next answer. A failure has blank counts, so that it does not read as a clear breast."""
        row = {name: result.get(name) for name in (*IMAGE_COLUMNS, "breast_side")}
        if result["score"] is not None:
            kinds = [finding["kind"] for finding in result["findings"] if finding["marked"]]
            row |= {column: kinds.count(kind) for kind, column in MARKED.items()}
        if result["findings"]:
            best = result["findings"][0]
            row |= zip(BEST, (best["kind"], best["score"], *best["box"]), strict=True)
            row["best_malignancy"] = best.get("malignancy")
        self._rows.append(row)

    def write(self, folder: Path) -> list[Path]:
        """Write both tables, and return their paths."""
        by_image, by_breast = (folder / name for name in TABLES)
        write_csv(by_image, IMAGE_COLUMNS, ([row[name] for name in IMAGE_COLUMNS] for row in self._rows))
        breasts = grouped(self._rows, lambda row: row["breast"]).values()
        write_csv(by_breast, BREAST_COLUMNS, map(_breast_row, breasts))
        return [by_image, by_breast]


def _breast_row(views: Sequence[Scored]) -> list[object]:
    scored = [view for view in views if view["score"] is not None]
    first = (scored or views)[0]
    score = round(first["breast_score"], 6) if scored else None
    marked = (sum(view[column] for view in scored) if scored else None for column in MARKED.values())
    files, exam = " | ".join(view["file"] for view in views), (first[name] for name in EXAM)
    return [first["breast"], first["breast_side"], score, len(views), len(views) - len(scored), *marked, files, *exam]
