"""A draft as the cells of a manifest, and what is left for its user to do."""

from collections import Counter
from pathlib import Path, PurePosixPath

from mammocad.datasets.drafting.classes import BENIGN, MALIGNANT, NORMAL
from mammocad.datasets.drafting.draft import Draft, DraftRow
from mammocad.datasets.layouts.manifest import CORNERS

ALWAYS = ("path", "patient", "label", "laterality", "view")


def manifest_cells(draft: Draft, table: Path) -> tuple[list[str], list[list[str]]]:
    """The header and rows of a manifest that is to be saved as `table`.

    Paths are relative to the table if the images lie in or below its folder, and absolute otherwise.
    """
    root, home = draft.root.resolve(), table.absolute().parent.resolve()
    prefix = PurePosixPath((root.relative_to(home) if root.is_relative_to(home) else root).as_posix())
    rows = [_cells(row, prefix) for row in draft.rows]
    names = dict.fromkeys(name for row in rows for name in row)
    header = [name for name in names if name in ALWAYS or any(row.get(name) for row in rows)]
    if any(row.image.header and not row.image.header.spacing for row in draft.rows):
        header.insert(len(ALWAYS), "pixel_mm")
    header = [name for name in header if name not in ("exclude", "note")] + ["exclude"] + ["note"] * ("note" in header)
    return header, [[row.get(name, "") for name in header] for row in rows]


def image_labels(draft: Draft) -> dict[PurePosixPath, str]:
    """The label of each image that is not excluded; empty while one of its rows could still make it malignant."""
    said: dict[PurePosixPath, set[str]] = {}
    for row in draft.rows:
        if not row.exclude:
            said.setdefault(row.image.file, set()).add(row.label)
    return {file: min(labels, key=(MALIGNANT, "", BENIGN, NORMAL).index) for file, labels in said.items()}


def summary(draft: Draft, table: Path) -> str:
    """What the draft holds, and the next step."""
    rows = [row for row in draft.rows if not row.exclude]
    labels = Counter(image_labels(draft).values())
    counts = [f"{labels[label]} {label}" for label in (MALIGNANT, BENIGN, NORMAL) if labels[label]]
    patients = {row.patient for row in rows} - {""}
    marks = sum(bool(row.mark or row.mask) for row in rows)
    lines = [
        f"{table}: {labels.total()} images ({', '.join([draft.format, *counts])})"
        + (f" of {len(patients)} patients" if all(row.patient for row in rows) else "")
        + (f", {marks} marks" if marks else "")
        + (f"; {len(draft.rows) - len(rows)} excluded" if len(rows) < len(draft.rows) else "")
    ]
    if missing := sum(not row.patient for row in rows):
        lines.append(f"Fill in the patient on {missing} rows, or draft again with --patient-pattern.")
    if missing := sum(not row.label for row in rows):
        notes = [note for note, _ in Counter(row.note for row in rows if row.note).most_common(5)]
        classes = f" These classes give none: {', '.join(notes)}." if notes else ""
        lines.append(f"Fill in the label on {missing} rows: malignant, benign or normal.{classes}")
    return "\n".join([*lines, f"{'Then' if lines[1:] else 'Check it, and'} run `mammocad import {table}`."])


def _cells(row: DraftRow, prefix: PurePosixPath) -> dict[str, str]:
    box, polygon = (row.mark.box, row.mark.polygon) if row.mark else (None, ())
    return {
        "path": _written(prefix / row.image.file),
        "patient": row.patient,
        "label": row.label,
        "laterality": row.laterality or "",
        "view": row.view,
        "exam": row.exam,
        "split": row.split,
        "kind": row.kind or "",
        **{corner: _number(box[index]) if box else "" for index, corner in enumerate(CORNERS)},
        "polygon": " ".join(_number(value) for point in polygon for value in point),
        "mask": _written(prefix / row.mask) if row.mask else "",
        "exclude": "1" * row.exclude,
        "note": row.note,
        **dict(row.image.attributes),
    }


def _number(value: float) -> str:
    """A mark that reaches past the top or left edge ends there."""
    return f"{max(value, 0):.2f}".rstrip("0").rstrip(".")


def _written(path: PurePosixPath) -> str:
    """With ./ before a name that a spreadsheet would take for a number or a formula."""
    text = str(path)
    return text if text[0] == "/" or (text[0].isalnum() and (path.suffix[1:].isalpha() or "/" in text)) else f"./{text}"
