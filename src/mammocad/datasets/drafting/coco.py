"""COCO files, as Roboflow, CVAT and Label Studio export them: boxes, polygons and run-length masks."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.datasets.dataset import Problem
from mammocad.datasets.drafting.annotations import Annotation, Annotations
from mammocad.datasets.drafting.classes import BENIGN, MALIGNANT, label_of, split_of
from mammocad.datasets.drafting.images import ImageFile, only_best, shared_folders
from mammocad.datasets.folder import read_bytes
from mammocad.datasets.marks.masks import Size, same_shape
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import plain
from mammocad.imaging.errors import failing_as
from mammocad.imaging.limits import check_size

Json = dict[str, Any]
VERDICTS = ("label", "malignant", "malignancy", "cancer", "pathology")
"""The attributes in which CVAT's users put a mark's diagnosis."""


def read_coco(root: Path, files: Sequence[PurePosixPath], images: Sequence[ImageFile]) -> Annotations | None:
    """The marks that these JSON files give the `images`; None if none of them is a COCO file."""
    documents = {file: document for file in files if (document := _document(root / file))}
    if not documents:
        return None
    found, by_stem = Annotations("COCO"), grouped(images, lambda image: image.file.stem.casefold())
    holding = {folder for image in images for folder in image.file.parents}
    for file, document in documents.items():
        home = next(folder for folder in file.parents if folder in holding)
        with failing_as(f"{file}: a COCO file, but its images, annotations or categories lack an id or a name"):
            classes = {str(each["id"]): str(each["name"]) for each in document.get("categories", ())}
            marks = grouped(document["annotations"], lambda mark: str(mark["image_id"]))
            entries = [
                (PurePosixPath(each["file_name"].replace("\\", "/")), str(each["id"]), each)
                for each in document["images"]
            ]
        for name, number, entry in entries:
            candidates = [each for each in by_stem.get(name.stem.casefold(), ()) if home in each.file.parents]
            if not (image := _file_of(name, file, candidates)):
                found.problems.append(
                    Problem(
                        str(name),
                        f"named in {file}, but {'in several folders' if len(candidates) > 1 else 'not found'}",
                    )
                )
            elif image.header:
                try:
                    size = image.header.rows, image.header.columns
                    read = _annotations(entry, marks.get(number, []), classes, size)
                    found.by_image[image.file] = list(dict.fromkeys([*found.by_image.get(image.file, ()), *read]))
                    found.classes |= {each.class_name for each in read}
                except UserError as error:
                    found.faults[image.file] = f"{file}: {error}"
        if orphans := marks.keys() - {number for _, number, _ in entries}:
            found.problems.append(Problem(str(file), f"has marks on {len(orphans)} image ids that it does not list"))
    unlisted = {image.file for image in images} - found.by_image.keys() - found.faults.keys()
    found.faults |= dict.fromkeys(unlisted, "no COCO file lists it")
    return found


def _document(path: Path) -> Json | None:
    content = read_bytes(path)
    if b'"images"' not in content or b'"file_name"' not in content:
        return None
    with failing_as(f"{path.name}: looks like a COCO file, but is no valid JSON; it may be cut short"):
        document = json.loads(content)
    return document if isinstance(document, dict) and {"images", "annotations"} <= document.keys() else None


def _file_of(name: PurePosixPath, document: PurePosixPath, candidates: Sequence[ImageFile]) -> ImageFile | None:
    """Tools write a name relative to various folders, or to their own server, and splits may reuse names."""
    split = split_of(document.with_suffix("").parts)

    def merit(image: ImageFile) -> tuple[int, ...]:
        return *shared_folders(name, image.file), image.file.name == name.name, *shared_folders(document, image.file)

    return only_best(
        (each for each in candidates if not split or split_of(each.file.parent.parts) in ("", split)), merit
    )


def _annotations(entry: Json, marks: Sequence[Json], classes: Mapping[str, str], size: Size) -> list[Annotation]:
    """In the pixels of a file of `size`, which may be a scaled copy of the picture that was marked."""
    with failing_as("one of its marks cannot be read"):
        drawn_on = int(entry.get("height") or size[0]), int(entry.get("width") or size[1])
        if marks and not same_shape(drawn_on, size):
            raise UserError(f"its marks are for {drawn_on[1]} × {drawn_on[0]} pixels, and it has {size[1]} × {size[0]}")
        scale, found = (size[1] / drawn_on[1], size[0] / drawn_on[0]), []
        for mark in (mark for mark in marks if "category_id" in mark):  # Captions have none.
            name = _with_verdict(classes.get(str(mark["category_id"]), f"class {mark['category_id']}"), mark)
            points = _points(mark)
            found.append(Annotation.around(name, points * scale) if len(points) else Annotation(name))
        return found


def _with_verdict(name: str, mark: Json) -> str:
    for key, value in (mark.get("attributes") or {}).items():
        if plain(key) in VERDICTS and not label_of(name):
            with suppress(ValueError):
                return f"{MALIGNANT if cells.malignant(str(value)) else BENIGN} {name}"
    return name


def _points(mark: Json) -> NDArray[Any]:
    """Its outline or the corners of its box, of shape (n, 2). One lesion in several pieces gets their convex hull."""
    drawn = mark.get("segmentation") or []
    pieces = _mask_contours(drawn) if isinstance(drawn, dict) else drawn
    pieces = [
        np.asarray(piece, np.float32).reshape(-1, 2)
        for piece in ([pieces] if pieces and np.isscalar(pieces[0]) else pieces)
    ]
    if pieces := [piece for piece in pieces if len(piece) > 2]:
        return pieces[0] if len(pieces) == 1 else cv2.convexHull(np.concatenate(pieces)).reshape(-1, 2)
    if not any(box := [float(value) for value in mark.get("bbox") or ()]):
        return np.empty((0, 2), np.float32)
    x, y, width, height = box
    return np.array([(x, y), (x + width, y + height)], np.float32)


def _mask_contours(encoded: Json) -> list[Any]:
    """Runs of background and lesion take turns down the columns."""
    rows, columns = encoded["size"]
    check_size(rows, columns)
    runs = _unpacked(encoded["counts"]) if isinstance(encoded["counts"], str) else encoded["counts"]
    if sum(runs) != rows * columns:
        raise ValueError
    mask = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(columns, rows).T
    return list(cv2.findContours(np.ascontiguousarray(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _unpacked(text: str) -> list[int]:
    """A letter holds five bits of a signed number and one for "more follow". From the fourth on, it is a change."""
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - ord("0")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            runs.append(value - (bool(bits & 16) << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
