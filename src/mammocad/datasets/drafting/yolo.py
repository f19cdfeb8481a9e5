"""YOLO labels, as Ultralytics, Roboflow, CVAT and LabelImg write them: a text file for each image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from ruamel.yaml import YAML

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.datasets.dataset import Problem
from mammocad.datasets.drafting.annotations import Annotation, Annotations
from mammocad.datasets.drafting.classes import split_of
from mammocad.datasets.drafting.images import ImageFile, only_best, shared_folders
from mammocad.datasets.folder import Folder, read_text
from mammocad.datasets.marks.masks import Size
from mammocad.datasets.tables import cells
from mammocad.imaging.errors import failing_as

CLASS_FILES = r".*\.(ya?ml|names|labels)|_?(classes|labels)\.txt"
OVERHANG = 0.5
"""Coordinates are shares of the picture. Tools let a mark reach past its edge, but not by this much."""


@dataclass(frozen=True, slots=True)
class _Classes:
    names: Mapping[int, str]
    has_keypoints: bool = False


def read_yolo(folder: Folder, images: Sequence[ImageFile]) -> Annotations | None:
    """The marks of the `images`; None if no text file of theirs holds any. As in YOLO, no file means no mark."""
    texts = grouped(folder.matching(r".*\.txt"), lambda file: file.stem.casefold())
    labels = {image.file: _label_file(image.file, texts.get(image.file.stem.casefold(), [])) for image in images}
    if not any(labels.values()):
        return None
    # Someone who points at train/ has its data.yaml one folder up.
    above = [PurePosixPath("..", path.name) for path in sorted(folder.root.resolve().parent.glob("data*.y*ml"))]
    lists = _class_lists(folder.root, folder.matching(CLASS_FILES)) or _class_lists(folder.root, above)
    found = Annotations("YOLO")
    for image in images:
        if not (label := labels[image.file]):
            found.by_image[image.file] = []
        elif image.header:
            classes = _classes_for(label, lists)
            try:
                size = image.header.rows, image.header.columns
                found.by_image[image.file] = _annotations(read_text(folder.root / label), label, classes, size)
                found.classes |= {each.class_name for each in found.by_image[image.file]}
            except UserError as error:
                found.faults[image.file] = str(error)
    if not found.classes and not (lists and found.faults):
        return None  # such as a report beside each image
    used = set(labels.values())
    homes = {label.parent for label in used if label}
    others = {file for files in texts.values() for file in files if file.parent in homes} - used - lists.keys()
    found.problems += [Problem(str(file), "has no image") for file in sorted(others)]
    if missing := sum(label is None for label in labels.values()):
        found.problems.append(Problem(f"{missing} images", "have no label file, which in YOLO means no mark"))
    return found


def _label_file(image: PurePosixPath, texts: Sequence[PurePosixPath]) -> PurePosixPath | None:
    """It lies beside its image, or where `labels` stands for `images` in the path, or in some folder of labels."""
    folders = ["labels" if name.casefold() == "images" else name.casefold() for name in image.parent.parts]
    for text in texts:
        if text.parent == image.parent or [name.casefold() for name in text.parent.parts] == folders:
            return text
    split = split_of(image.parent.parts)
    apart = (
        text
        for text in texts
        if {"labels", "annotations"} & {name.casefold() for name in text.parent.parts}
        and split_of(text.parent.parts) in ("", split)
        and "labels" not in set(folders) & {name.casefold() for name in text.parent.parts}
    )
    return only_best(apart, partial(shared_folders, image))


def _class_lists(root: Path, files: Sequence[PurePosixPath]) -> dict[PurePosixPath, _Classes]:
    lists = {}
    for file in files:
        text = read_text(root / file)
        if file.suffix.lower() not in (".yaml", ".yml"):
            lists[file] = _Classes(dict(enumerate(line.strip() for line in text.strip().splitlines())))
        elif "names" in text:
            with failing_as(f"{file}: its class names cannot be read"):
                settings = YAML(typ="safe").load(text)
                if names := settings.get("names"):
                    numbered = names.items() if isinstance(names, dict) else enumerate(names)
                    lists[file] = _Classes({int(key): str(name) for key, name in numbered}, "kpt_shape" in settings)
    return lists


def _classes_for(label: PurePosixPath, lists: Mapping[PurePosixPath, _Classes]) -> _Classes:
    """Those of the nearest list. If two as near disagree, the numbers stay unnamed."""
    by_nearness = grouped(lists, lambda file: len(set(file.parents) & set(label.parents)))
    nearest = [lists[file] for file in by_nearness[max(by_nearness)]] if lists else []
    return nearest[0] if nearest and all(each.names == nearest[0].names for each in nearest) else _Classes({})


def _annotations(text: str, file: PurePosixPath, classes: _Classes, size: Size) -> list[Annotation]:
    """A line is a class, then a box's centre and size or a polygon's corners, and perhaps a confidence."""
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, *values = map(cells.number, line.split())
            points = np.reshape(values[: 4 if classes.has_keypoints else len(values) // 2 * 2], (-1, 2))
            if len(points) < 2 or not index.is_integer() or np.abs(points - 0.5).max() > 0.5 + OVERHANG:
                raise ValueError
        except ValueError:
            expected = "a class number and then coordinates from 0 to 1"
            raise UserError(f"{file}, line {number}: expected {expected}") from None
        if len(points) == 2:
            points = np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])
        found.append(Annotation.around(classes.names.get(int(index), f"class {index:g}"), points * size[::-1]))
    return found
