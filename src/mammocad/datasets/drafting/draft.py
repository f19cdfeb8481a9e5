"""What a folder without a table says of its images, as the rows of a manifest."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import LesionKind, Side
from mammocad.datasets.dataset import Problem
from mammocad.datasets.drafting import classes
from mammocad.datasets.drafting.annotations import Annotation, Annotations
from mammocad.datasets.drafting.coco import read_coco
from mammocad.datasets.drafting.images import ImageFile, read_image_files, separate_masks
from mammocad.datasets.drafting.patients import compile_pattern, exams_of, name_clues, original_name, patients_of
from mammocad.datasets.drafting.yolo import read_yolo
from mammocad.datasets.folder import ANNOTATION_ENDINGS, Folder
from mammocad.imaging.formats.dicom.view import VIEWS

UNLABELLED, CLASS_FOLDERS = "unlabelled", "class folders"


class NoImages(UserError):
    """A folder holds no picture at all."""


@dataclass(frozen=True, slots=True)
class DraftRow:
    """One image, or one of its marks. What nothing tells is empty."""

    image: ImageFile
    patient: str = ""
    label: str = ""
    laterality: Side | None = None
    view: str = ""
    exam: str = ""
    split: str = ""
    kind: LesionKind | None = None
    mark: Annotation | None = None
    mask: PurePosixPath | None = None
    exclude: bool = False
    note: str = ""
    """For the user: the class that gave no label, or why the row is excluded."""


@dataclass(frozen=True, slots=True)
class Draft:
    """The rows' files are relative to `root`."""

    root: Path
    format: str
    """COCO, YOLO, class folders or unlabelled."""
    rows: tuple[DraftRow, ...]
    problems: tuple[Problem, ...]
    """Those that are `left_out` are of excluded rows."""


def draft_manifest(path: Path, patient_pattern: str | None = None, progress: Progress = silent) -> Draft:
    """Read a folder's headers, folder names and annotation files. No image is decoded, and nothing is guessed.

    Parameters
    ----------
    path : Path
        A folder, a COCO file or YOLO's data.yaml.
    patient_pattern : str, optional
        A regular expression whose first group finds the patient in a file's name.
    """
    pattern = None if patient_pattern is None else compile_pattern(patient_pattern)
    folder = Folder(_root(path))
    every, masks = separate_masks(read_image_files(folder, progress))
    if not every:
        raise NoImages(f"{folder.root}: holds no DICOM, PNG, TIFF, JPEG, PGM or LJPEG image")
    documents = folder.matching(r".*\.json")
    if path.is_file():
        documents = [file for file in documents if (folder.root / file).samefile(path)]
    annotations = read_coco(folder.root, documents, every) or read_yolo(folder, every)
    faults = (annotations.faults if annotations else {}) | {image.file: image.fault for image in every if image.fault}
    images = [image for image in every if image.file not in faults]

    patients, problems = patients_of(images, pattern)
    exams, labels = exams_of(images, patients), classes.folder_labels([image.file for image in images])
    # Where cancers are what was marked, an image without a mark has none.
    marks_cancer = annotations and classes.MALIGNANT in map(classes.label_of, annotations.classes)
    rows = [DraftRow(image, exclude=True, note=faults[image.file]) for image in every if image.file in faults]
    for image in images:
        file, named, header = image.file, name_clues(image.file), image.header
        view = ((header and header.view) or named.view or "").partition(" ")[0]  # Import adds the modifiers.
        row = DraftRow(
            image,
            patient=patients[file],
            label=labels[file.parent],
            laterality=(header and header.laterality) or named.side,
            view=view if view in VIEWS else "",
            exam=exams.get(file, ""),
            split=classes.split_of(file.parent.parts),
        )
        marks = annotations.by_image.get(file, []) if annotations else []
        rows += _rows(row, marks, [] if marks else masks.get(file, []), classes.NORMAL if marks_cancer else "")

    problems += [Problem(str(file), cause, left_out=True) for file, cause in sorted(faults.items())]
    problems += [Problem(str(mask), "a mask, but of no single image") for mask in masks.get(None, ())]
    problems += _remarks(folder, images, annotations)
    source = annotations.format if annotations else CLASS_FOLDERS if any(labels.values()) else UNLABELLED
    return Draft(folder.root, source, tuple(sorted(rows, key=lambda row: row.image.file)), tuple(problems))


def _root(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if path.is_dir():
        return path
    if path.suffix.lower() not in ANNOTATION_ENDINGS:
        raise UserError(f"{path}: give a folder of images, a COCO file or YOLO's data.yaml")
    folder = path.absolute().parent
    return folder.parent if folder.name.casefold() == "annotations" else folder


def _rows(
    image: DraftRow, marks: Sequence[Annotation], masks: Sequence[PurePosixPath], unmarked: str
) -> list[DraftRow]:
    """A row for each mark of one image, whose own row has its folder's label. `unmarked` is the label without any."""
    # A class without a position is about the whole image, as its folder is.
    lesions = [mark for mark in marks if mark.box and classes.is_lesion(mark.class_name)]
    tags = [mark.class_name for mark in marks if mark not in lesions]
    said = {image.label, *map(classes.label_of, tags)}
    label = next((each for each in (classes.MALIGNANT, classes.BENIGN, classes.NORMAL) if each in said), "")
    folder_kind = classes.kind_of_class(image.image.file.parent.name)
    rows = [replace(image, label=label, kind=folder_kind or "mass", mask=mask) for mask in masks]
    for mark in lesions:
        own = classes.label_of(mark.class_name) or ("" if label == classes.NORMAL else label)
        kind = classes.kind_of_class(mark.class_name) or folder_kind or "mass"
        rows.append(replace(image, label=own, kind=kind, mark=mark, note="" if own else mark.class_name))
    if not rows or (label == classes.MALIGNANT and all(row.label != label for row in rows)):
        doubts = [tag for tag in tags if classes.is_lesion(tag)]
        label = label or ("" if doubts else unmarked)
        rows.append(replace(image, label=label, note="" if label else ", ".join(doubts)))
    return rows


def _remarks(folder: Folder, images: Sequence[ImageFile], annotations: Annotations | None) -> Iterator[Problem]:
    if annotations:
        yield from annotations.problems
        if others := sorted(name for name in annotations.classes if not classes.is_lesion(name)):
            yield Problem(", ".join(others), "taken for no lesion, so these marks are left out")
    else:
        stems = {image.file.stem for image in images}
        unread = Counter(
            file.suffix
            for file in folder.matching(r".*\.(xml|json)")
            if file.stem in stems or re.search("annot", file.stem, re.I)
        )
        for ending, count in sorted(unread.items()):
            yield Problem(f"{count} {ending} files", "not read; if they hold marks, export those as COCO or YOLO")
    if copies := len(images) - len({original_name(image.file) for image in images}):
        cause = "are Roboflow's altered copies of others, and would be tested as if real; export without augmentation"
        yield Problem(f"{copies} images", cause)
