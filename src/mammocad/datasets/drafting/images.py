"""The pictures in a folder, what their headers say, and which are masks of others."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Attributes
from mammocad.datasets.attributes.headers import header_attributes
from mammocad.datasets.folder import Folder
from mammocad.datasets.patients.clues import stated
from mammocad.imaging.decoded import Header
from mammocad.imaging.errors import NotAnImage, failing_as, naming
from mammocad.imaging.formats.dicom.header import DAMAGED, open_dicom
from mammocad.imaging.formats.source import Source
from mammocad.imaging.header import read_header

T = TypeVar("T")

MASK_FOLDER = r"(\w+[ _-])?(masks?|segmentations?|gt|ground[ _-]?truths?)([ _-]\w+)?"
MASK_STEM = r"(.+?)[ _.-](?:mask|seg|segmentation|gt)(?:[ _-]?\d+)?"


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A picture, with what its header states. Texts are empty where it states nothing."""

    file: PurePosixPath
    header: Header | None
    """None if it cannot be read as a mammogram, and then `fault` says why."""
    fault: str = ""
    is_dicom: bool = False
    patient: str = ""
    study: str = ""
    date: str = ""
    attributes: Attributes = ()


def read_image_files(folder: Folder, progress: Progress) -> list[ImageFile]:
    """Every picture, known by its content. Only headers are read."""
    found = parallel_map(partial(_read, folder.root), folder.files, "Reading headers", progress, prefer="threads")
    return sorted(filter(None, found), key=lambda image: image.file)


def separate_masks(
    images: Sequence[ImageFile],
) -> tuple[list[ImageFile], dict[PurePosixPath | None, list[PurePosixPath]]]:
    """The mammograms, and the masks by their mammogram's file; under None, those that have none.

    A mask lies in a folder such as masks/, or is named like `scan_mask.png`.
    """
    around_all = folders_around([image.file for image in images])  # such as "scans_with_masks"
    stems = {image.file: _masked_stem(image.file, around_all) for image in images}
    mammograms = [image for image in images if not stems[image.file]]
    by_stem = grouped((image.file for image in mammograms), lambda file: file.stem.casefold())
    masks: dict[PurePosixPath | None, list[PurePosixPath]] = defaultdict(list)
    for mask, stem in stems.items():
        if stem:
            masks[only_best(by_stem.get(stem, ()), partial(shared_folders, mask))].append(mask)
    return mammograms, dict(masks)


def only_best(candidates: Iterable[T], merit: Callable[[T], tuple[int, ...]]) -> T | None:
    """The best candidate; None if there is none, or if two are as good."""
    by_merit = grouped(candidates, merit)
    best = by_merit[max(by_merit)] if by_merit else []
    return best[0] if len(best) == 1 else None


def folders_around(files: Collection[PurePosixPath]) -> set[PurePosixPath]:
    """The folders that hold all of these files, the top one included."""
    folders = {file.parent for file in files}
    return set.intersection(*({folder, *folder.parents} for folder in folders)) if folders else set()


def shared_folders(file: PurePosixPath, other: PurePosixPath) -> tuple[int, int]:
    """How near two files are: the number of folder names that they share, and of folders that both lie in."""
    return len(set(file.parent.parts) & set(other.parent.parts)), len(set(file.parents) & set(other.parents))


def _masked_stem(file: PurePosixPath, around_all: set[PurePosixPath]) -> str:
    if named := re.fullmatch(MASK_STEM, file.stem.casefold()):
        return named[1]
    folders = [name.casefold() for name in file.parent.parts[len(around_all) - 1 :]]
    inside = [name for name in folders if re.fullmatch(MASK_FOLDER, name) or name == "images"]
    return file.stem.casefold() if inside and inside[-1] != "images" else ""


def _read(root: Path, file: PurePosixPath) -> ImageFile | None:
    path = root / file
    if path.exists() and not path.is_file():
        return None  # Opening a pipe would wait for ever.
    try:
        with naming(str(path)):
            if Source(path).format() == "dicom":
                elements, header = open_dicom(Source(path))
                with failing_as(DAMAGED):
                    patient, study, date = (
                        stated(elements, key) for key in ("PatientID", "StudyInstanceUID", "StudyDate")
                    )
                    return ImageFile(file, header, "", True, patient, study, date, header_attributes(elements, header))
        return ImageFile(file, read_header(path))
    except NotAnImage:
        return None
    except UserError as error:
        return ImageFile(file, None, str(error).removeprefix(f"{path}: "))
