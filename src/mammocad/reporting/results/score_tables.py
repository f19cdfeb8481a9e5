"""The tables of `score --out`: a row an image, and a row a breast."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from mammocad.core.errors import UserError
from mammocad.reporting.csv_files import write_csv

Scored = Mapping[str, Any]
"""An object of `score --json`."""

TABLES = ("images.csv", "breasts.csv")
COPIED = ("score", "laterality", "view", "pixel_mm", "pixel_mm_source")
MARKED = {"mass": "marked_masses", "calcification": "marked_calcifications"}
BEST = ("best_kind", "best_score", "best_x0", "best_y0", "best_x1", "best_y1")
NOTES = ("implant", "synthetic_2d", "warning")
IMAGE_COLUMNS = ("file", "breast", *COPIED, *MARKED.values(), *BEST, "error", "best_malignancy", *NOTES)
BREAST_COLUMNS = ("breast", "laterality", "score", "images", "failed", *MARKED.values(), "files")


def check_tables_are_ours(folder: Path) -> None:
    """Refuse a folder in which the tables would replace a user's own files of the same names."""
    for name, columns in zip(TABLES, (IMAGE_COLUMNS, BREAST_COLUMNS), strict=True):
        if (path := folder / name).is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if not file.readline().startswith(",".join(columns[:6])):
                    raise UserError(f"{path}: is not a table of scores, and would be replaced; choose another --out")


def write_score_tables(folder: Path, results: Sequence[Scored], breasts: Sequence[Hashable | None]) -> list[Path]:
    """`breasts` has a key for each result, or None for an image that is a breast of its own.

    Keys come from headers, so they are never written: breasts are numbered as they first appear.
    """
    numbers: dict[Hashable, int] = {}
    views: dict[int, list[Scored]] = {}
    image_rows = []
    for result, key in zip(results, breasts, strict=True):
        number = numbers.setdefault(object() if key is None else key, len(numbers) + 1)
        views.setdefault(number, []).append(result)
        image_rows.append(_image_row(number, result))
    by_image, by_breast = (folder / name for name in TABLES)
    write_csv(by_image, IMAGE_COLUMNS, image_rows)
    write_csv(by_breast, BREAST_COLUMNS, (_breast_row(number, own) for number, own in views.items()))
    return [by_image, by_breast]


def _marked(scored: Sequence[Scored]) -> list[int | None]:
    """Blank without a scored image: a failure must not read as a clear breast."""
    kinds = [finding["kind"] for result in scored for finding in result["findings"] if finding["marked"]]
    return [kinds.count(kind) if scored else None for kind in MARKED]


def _image_row(breast: int, result: Scored) -> list[object]:
    scored = [] if result["error"] else [result]
    best = result["findings"][0] if scored and result["findings"] else {}
    described = [best["kind"], best["score"], *best["box"]] if best else [None] * len(BEST)
    copied = (result.get(name) for name in COPIED)
    last = (result["error"], best.get("malignancy"), *(result.get(name) for name in NOTES))
    return [result["file"], breast, *copied, *_marked(scored), *described, *last]


def _breast_row(breast: int, views: Sequence[Scored]) -> list[object]:
    scored = [view for view in views if not view["error"]]
    side = scored[0]["laterality"] if scored else None
    score = round(fmean(view["score"] for view in scored), 6) if scored else None
    files = " | ".join(view["file"] for view in views)
    return [breast, side, score, len(views), len(views) - len(scored), *_marked(scored), files]
