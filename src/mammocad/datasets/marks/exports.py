"""Copies of a public set at another size than its marks were drawn at.

Marks and spacing follow a resized copy. Where it was cropped or padded, nothing says by how much.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.special import bdtr, bdtrc

from mammocad.core.arrays import Floats
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Box, Case
from mammocad.datasets.dataset import Collector
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.masks import Size, image_size, same_shape
from mammocad.imaging.read import decode_image

FILLS = 0.95
"""A breast that spans this share of both height and width was cropped to."""
LARGE_BREASTS = 0.15
"""Up to this share of whole pictures are filled all the same."""
MOST_TRIED = 60
SIGNIFICANCE = 0.01
BY_CHANCE = 0.4
"""At most this share of misplaced marks lie on a bright spot all the same."""
LABEL_ALONE = "it keeps its label without marks, and is not in the FROC"


@dataclass(frozen=True, slots=True)
class _Export:
    case: Case
    """With the marks and spacing of the original."""
    file: Path
    size: Size
    original: Size

    @property
    def factors(self) -> tuple[float, float]:
        """In x and in y."""
        return self.size[1] / self.original[1], self.size[0] / self.original[0]

    def followed(self) -> Case:
        lesions = (replace(one, outline=shapes.rescaled(one.outline, *self.factors)) for one in self.case.lesions)
        pixel_mm = self.case.hints.pixel_mm and round(self.case.hints.pixel_mm / math.sqrt(math.prod(self.factors)), 5)
        return replace(self.case, lesions=tuple(lesions), hints=replace(self.case.hints, pixel_mm=pixel_mm))

    def unmarked(self) -> Case:
        """A side that kept its length shows that the pixels kept their size."""
        hints = self.case.hints if 1 in self.factors else replace(self.case.hints, pixel_mm=None)
        unlocated = {*self.case.unlocated, *(self.case.annotated if self.case.lesions else ())}
        return replace(self.case, lesions=(), unlocated=tuple(sorted(unlocated)), hints=hints)


def follow_exports(
    collector: Collector,
    root: Path,
    originals: Mapping[str, Size],
    *,
    has_air: bool = True,
    may_be_squeezed: bool = True,
) -> None:
    """Bring the cases' marks and spacing onto their files, or drop them with a warning.

    `originals` gives, by image, the rows and columns that they hold for. `has_air` says that the originals show air
    around the breast, so that a picture which the breast fills is a crop even if it has their shape. `may_be_squeezed`
    lets marks follow a copy of another shape where its masses bear that out.
    """
    wanted = (case for case in collector.cases if case.image in originals and (case.lesions or case.hints.pixel_mm))
    exports = [
        _Export(case, root / case.path, size, originals[case.image])
        for case, size in _sized(wanted, root)
        if size != originals[case.image]
    ]
    changed = {}
    for (_, keeps_shape), group in grouped(exports, lambda one: (one.size, same_shape(one.size, one.original))).items():
        if keeps_shape:
            whole = _uncropped(group, collector.progress) if has_air else [True] * len(group)
        else:
            whole = [may_be_squeezed and _were_squeezed(group)] * len(group)
        for export, is_whole in zip(group, whole, strict=True):
            changed[export.case] = export.followed() if is_whole else export.unmarked()
            if export.case.lesions and not is_whole:
                (rows, columns), (height, width) = export.size, export.original
                collector.warn(
                    export.case.path,
                    f"its {columns} × {rows} pixels may be cropped or padded from the {width} × {height} that its "
                    f"marks were drawn on; {LABEL_ALONE}",
                )
    _replace_cases(collector, changed)


def drop_misplaced_marks(collector: Collector, root: Path, images: Collection[str]) -> None:
    """For `images` whose marks may be their own or the original's: drop, with a warning, those that do not fit.

    A mark does not fit where it lies outside the file. None is trusted if many do, or if the masses miss their spots.
    """
    wanted = (case for case in collector.cases if case.image in images and case.lesions)
    exports = [_Export(case, root / case.path, size, size) for case, size in _sized(wanted, root)]
    misplaced = [export for export in exports if _is_marked_outside(export)]
    if 4 * len(misplaced) > len(exports) or bdtr(*_on_spots(exports), BY_CHANCE) < SIGNIFICANCE:
        misplaced = exports
    for export in misplaced:
        collector.warn(export.case.path, f"its marks do not fit, as on a cropped or resized copy; {LABEL_ALONE}")
    _replace_cases(collector, {export.case: export.unmarked() for export in misplaced})


def _sized(cases: Iterable[Case], root: Path) -> Iterator[tuple[Case, Size]]:
    for case in cases:
        with suppress(UserError):  # reported with the other files that are missing or unreadable
            yield case, image_size(root / case.path)


def _replace_cases(collector: Collector, changed: Mapping[Case, Case]) -> None:
    had_marks = any(case.lesions for case in collector.cases)
    collector.cases = [changed.get(case, case) for case in collector.cases]
    # The normal images alone would teach that nothing is ever a lesion.
    if had_marks and not any(case.lesions for case in collector.cases):
        collector.cases = [replace(case, annotated=()) for case in collector.cases]


def _uncropped(exports: Sequence[_Export], progress: Progress) -> list[bool]:
    """For pictures of one size that have their originals' shape, which a crop may have been given again."""
    marked = [export for export in exports if export.case.lesions]
    verdicts = parallel_map(_is_filled, marked, "Placing marks", progress, prefer="threads") if marked else ()
    filled = {export for export, verdict in zip(marked, verdicts, strict=True) if verdict}
    if 2 * len(filled) > len(marked) or bdtr(*_on_spots(marked), BY_CHANCE) < SIGNIFICANCE:
        return [False] * len(exports)
    return [export not in filled or len(filled) <= LARGE_BREASTS * len(marked) for export in exports]


def _were_squeezed(exports: Sequence[_Export]) -> bool:
    """For pictures of one size and another shape. Air looks like padding, so only the masses can tell."""
    if BY_CHANCE ** len(exports) > SIGNIFICANCE:
        return False
    hits, count = _on_spots(exports)
    return hits > 0 and bool(bdtrc(hits - 1, count, BY_CHANCE) < SIGNIFICANCE)


def _pixels(export: _Export) -> Floats:
    try:
        return decode_image(export.file, export.case.hints).pixels.astype(np.float32)
    except UserError:
        return np.zeros(export.size, np.float32)  # the import names the cause


def _is_filled(export: _Export) -> bool:
    small = cv2.resize(_pixels(export), (200, 200), interpolation=cv2.INTER_AREA)
    air, top = np.percentile(small, (1, 99))
    tissue = cv2.morphologyEx((small > air + 0.04 * (top - air)).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    parts = cv2.connectedComponentsWithStats(tissue)[2][1:]
    return bool((parts[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]] >= FILLS * len(small)).all(axis=1).any())


def _is_marked_outside(export: _Export) -> bool:
    """Whether an outline lies beyond the file's right or bottom edge. Single points do so in the originals too."""
    boxes = (lesion.box for lesion in export.case.lesions if lesion.shape != "point")
    return any(x0 >= export.size[1] or y0 >= export.size[0] for x0, y0, _, _ in boxes)


def _on_spots(exports: Sequence[_Export]) -> tuple[int, int]:
    """How many masses lie on a bright spot if the marks follow the pictures, and how many were tried."""
    tried = [export for export in exports if export.case.lesions_of("mass")][:MOST_TRIED]
    return sum(_on_a_spot(_pixels(one), one.followed().lesions_of("mass")[0].box) for one in tried), len(tried)


def _on_a_spot(pixels: Floats, box: Box) -> bool:
    """Whether the box stands out from its surroundings more than it does when moved by a third of its size."""
    x0, y0, x1, y1 = box
    step_x, step_y = (x1 - x0 + 1) / 12, (y1 - y0 + 1) / 12
    # The box becomes the middle 12 of 36 cells.
    to_pixels = np.array([[step_x, 0, x0 - 0.5 - 11.5 * step_x], [0, step_y, y0 - 0.5 - 11.5 * step_y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cells = cv2.warpAffine(pixels, to_pixels, (36, 36), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def contrast(x: int, y: int) -> float:
        return cells[13 + y : 23 + y, 13 + x : 23 + x].mean() - cells[9 + y : 27 + y, 9 + x : 27 + x].mean()

    return contrast(0, 0) > max(0, *(contrast(x, y) for x, y in product((-4, 0, 4), repeat=2) if x or y))
