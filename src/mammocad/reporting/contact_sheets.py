"""A data set's images side by side with their breast masks and marks, to be checked before training."""

import glob
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Case, Lesion
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import atomic
from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.drafting.patients import original_name
from mammocad.imaging.preview import OUTLINE_BGR, breast_outlines
from mammocad.imaging.read import decode_image, read_mammogram
from mammocad.reporting.drawing import TRUTH, Colour, draw_outline, drawable
from mammocad.reporting.results.out_of_git import keep_out_of_git

Pixels = NDArray[np.uint8]

COLUMNS, ROWS = 6, 3
TILE, LINE, GAP = (320, 400), 18, 4
"""In pixels: the width and height that a picture fits into, a line of its caption, and the space between tiles."""
SHEET_NAME = "contact-sheet-{:04d}.png"
SHEET_NAMES = "contact-sheet-[0-9]*.png"
COARSEST_MM = 0.4
MARK_COLOURS: dict[bool | None, Colour] = {True: (70, 70, 255), False: TRUTH, None: (60, 230, 255)}
WHITE: Colour = (235, 235, 235)
LEGEND = {
    "breast mask": OUTLINE_BGR,
    "malignant mark": MARK_COLOURS[True],
    "benign mark": MARK_COLOURS[False],
    "mark without a label": MARK_COLOURS[None],
}
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


@dataclass(frozen=True, slots=True)
class ContactSheets:
    """The files that were written, and what was noticed in drawing them."""

    files: list[Path]
    problems: list[Problem]


def write_contact_sheets(
    dataset: Dataset,
    out: Path,
    settings: PrepareSettings,
    labels: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> ContactSheets:
    """Draw every case, in order, on PNG sheets that git does not see.

    Parameters
    ----------
    out : Path
        A folder, whose earlier sheets are replaced. Or a PNG file, which further sheets follow as NAME-2.png.
    settings : PrepareSettings
        How the study reads its images.
    labels : mapping, optional
        By image, the words to show in place of positive or negative.
    """
    per_sheet = COLUMNS * ROWS
    files = _sheet_files(out, -(-len(dataset.cases) // per_sheet), dataset)
    coarse = settings.model_copy(update={"pixel_mm": max(settings.pixel_mm, COARSEST_MM)})
    draw = partial(_tile, dataset.root, coarse, labels or {})
    tiles, problems = parallel_map(draw, dataset.cases, "Drawing", progress, prefer="threads"), []
    for number, file in enumerate(files, 1):
        drawn = list(islice(tiles, per_sheet if number < len(files) else None))
        problems += [problem for _, problem in drawn if problem]
        with atomic(file) as unfinished:
            sheet = _sheet([tile for tile, _ in drawn], f"sheet {number} of {len(files)}")
            unfinished.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
    for stale in set(out.glob(SHEET_NAMES)) - set(files):
        stale.unlink()
    return ContactSheets(files, problems)


def _sheet_files(out: Path, count: int, dataset: Dataset) -> list[Path]:
    if out.suffix.lower() != ".png" or out.is_dir():
        files = [out / SHEET_NAME.format(number) for number in range(1, count + 1)]
        keep_out_of_git(out, [f"/{SHEET_NAMES}"], files)
        return files
    files = [out, *(out.with_stem(f"{out.stem}-{number}") for number in range(2, count + 1))]
    if taken := {file.resolve() for file in files} & {(dataset.root / case.path).resolve() for case in dataset.cases}:
        raise UserError(f"{min(taken)}: is one of the images; give a folder for the sheets")
    keep_out_of_git(out.parent, [f"/{glob.escape(file.name)}" for file in files], files)
    return files


def _tile(
    root: Path, settings: PrepareSettings, labels: Mapping[str, str], case: Case
) -> tuple[Pixels, Problem | None]:
    """The whole file as it was marked, so that a mark beside the breast shows too."""
    tile, problem = np.zeros((TILE[1] + 3 * LINE, TILE[0], 3), np.uint8), None
    try:
        pixels = decode_image(root / case.path, case.hints).pixels
        zoom = min(TILE[0] / pixels.shape[1], TILE[1] / pixels.shape[0])
        size = np.maximum(np.rint(zoom * np.array(pixels.shape[::-1])).astype(int), 1)
        small = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
        picture = drawable(small, float(small.min()), float(np.percentile(small, 99.9)))
        try:
            mammogram = read_mammogram(root / case.path, settings, case.hints)
            for outline in breast_outlines(mammogram):
                draw_outline(picture, (mammogram.frame.to_file(outline) + 0.5) * zoom - 0.5, OUTLINE_BGR, 1)
            if not all(_touches(lesion, mammogram) for lesion in case.lesions):
                problem = Problem(case.image, "a mark lies outside the breast")
        finally:
            for lesion in case.lesions:
                _draw_mark(picture, lesion, zoom)
            tile[TILE[1] - size[1] : TILE[1], : size[0]] = picture
    except UserError as error:
        problem = Problem(case.image, str(error).removeprefix(f"{root / case.path}: "), left_out=True)
    label = labels.get(case.image, "positive" if case.malignant else "negative")
    kinds = [*dict.fromkeys(lesion.kind for lesion in case.lesions), *["unmarked finding"] * bool(case.unlocated)]
    facts = ", ".join(filter(None, [label, " ".join(filter(None, (case.laterality, case.view))), *kinds]))
    _write(tile, _fitted(original_name(PurePosixPath(case.image)), keep_end=True), (2, TILE[1] + LINE - 5), WHITE)
    _write(tile, _fitted(facts), (2, TILE[1] + 2 * LINE - 5), MARK_COLOURS[True] if case.malignant else WHITE)
    _write(tile, _fitted(problem.cause if problem else ""), (2, TILE[1] + 3 * LINE - 5), MARK_COLOURS[None])
    return tile, problem


def _touches(lesion: Lesion, mammogram: Mammogram) -> bool:
    """Whether the mark's box holds any of the breast."""
    corners = mammogram.frame.from_file(np.reshape(lesion.box, (2, 2)))
    (x0, y0), (x1, y1) = np.maximum([np.floor(corners.min(0)), np.ceil(corners.max(0)) + 1], 0).astype(int)
    return bool(mammogram.pixels[y0:y1, x0:x1].any())


def _draw_mark(picture: Pixels, lesion: Lesion, zoom: float) -> None:
    points, colour = (np.array(lesion.outline) + 0.5) * zoom - 0.5, MARK_COLOURS[lesion.malignant]
    if np.ptp(points, axis=0).max() < 4:  # A speck would vanish.
        cv2.circle(picture, np.rint(points.mean(0)).astype(int).tolist(), 3, colour, 1, cv2.LINE_AA)
    else:
        draw_outline(picture, points, colour, 1)


def _sheet(tiles: Sequence[Pixels], title: str) -> Pixels:
    height, width = np.add(tiles[0].shape[:2], GAP)
    top = 2 * LINE
    sheet = np.full((top + height * -(-len(tiles) // COLUMNS), GAP + width * COLUMNS, 3), 45, np.uint8)
    for index, (text, colour) in enumerate(({title: WHITE} | LEGEND).items()):
        _write(sheet, text, (GAP + 180 * index, LINE + 5), colour)
    for index, tile in enumerate(tiles):
        y, x = top + height * (index // COLUMNS), GAP + width * (index % COLUMNS)
        sheet[y : y + tile.shape[0], x : x + tile.shape[1]] = tile
    return sheet


def _fitted(text: str, keep_end: bool = False) -> str:
    """In the letters that OpenCV's font has, and no wider than a tile. A long text loses its start or its end."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    shown = text = "".join(letters).replace("×", "x").encode("ascii", "replace").decode()
    length = min(len(text), 80)
    while cv2.getTextSize(shown, FONT, FONT_SCALE, 1)[0][0] > TILE[0] - 4:
        length -= 1
        shown = f"...{text[-length:]}" if keep_end else f"{text[:length]}..."
    return shown


def _write(picture: Pixels, text: str, at: tuple[int, int], colour: Colour) -> None:
    cv2.putText(picture, text, at, FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)
