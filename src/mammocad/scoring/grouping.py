"""Which images are one exam, and which one breast. The command line, the API and the server all ask here.

Where the evidence could fit two women, the images stay apart.
"""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Side
from mammocad.datasets.patients.file_names import NameClues, read_name
from mammocad.imaging.formats.dicom.view import SIDES
from mammocad.scoring.header_clues import HeaderClues, read_header_clues

MOST_OF_A_VIEW, MOST_OF_AN_EXAM = 4, 32
"""Images. Retakes and the tiles of a large breast repeat a view, but a study with more than this is several women's."""
SCREENING_VIEWS = 4


@dataclass(frozen=True, slots=True)
class ImageInput:
    """An image to score, with what the caller knows of it. The fields are the columns of a request to the server.

    Attributes
    ----------
    image : path or bytes
    file : str, optional
        A label to return, by default the path. It is read as a file's name, and never opened.
    exam : str, optional
        Images with the same text are one exam, whatever their headers and names say. It is never returned.
    laterality : str, optional
        L, R, left or right, in place of the side in the header or the name.
    pixel_mm : float, optional
        The size of a pixel, in place of the file's own.
    """

    image: str | os.PathLike[str] | bytes
    file: str | None = None
    exam: str | None = None
    laterality: str | None = None
    pixel_mm: float | None = None

    def __post_init__(self) -> None:
        if _text(self.laterality) and self.side is None:
            raise UserError(f"{self.label or 'image'}: `laterality` must be L, R, left or right")

    @property
    def source(self) -> Path | bytes:
        return self.image if isinstance(self.image, bytes) else Path(self.image)

    @property
    def label(self) -> str | None:
        return str(self.source) if self.file is None and not isinstance(self.image, bytes) else self.file

    @property
    def side(self) -> Side | None:
        return SIDES.get(_text(self.laterality).upper())


@dataclass(frozen=True, slots=True)
class Placement:
    """Where an image belongs. Exams and breasts are numbered from 1 as they first appear, so no id is given away."""

    exam: int
    breast: int
    side: Side | None
    view: str | None
    number: int = 1
    """Of the image within its exam."""


@dataclass(frozen=True, slots=True, eq=False)
class _Clues:
    given: str
    path: str
    name: NameClues
    header: HeaderClues
    side: Side | None
    view: str | None

    @property
    def folder(self) -> str:
        return str(PurePosixPath(self.path).parent)

    @property
    def view_key(self) -> tuple[Side | None, str | None, bool | None]:
        return self.side, self.view, self.header.synthetic_2d


def group_views(images: Iterable[ImageInput]) -> list[Placement]:
    """A placement for each image, in order. Only names and headers are read.

    The first of these that an image has decides its exam: the caller's `exam`; a published set's name; a DICOM study
    and patient that are no placeholders; a name that differs from others in its folder only by side and view. Any
    other image is an exam of its own. Within an exam, the images of one side are one breast.
    """
    files = [_read(image) for image in images]
    keys = _stated(files)
    keys |= _by_study([file for file in files if file not in keys])
    keys |= _by_name([file for file in files if file not in keys])
    keys |= _damaged(files, keys)
    exams: dict[Hashable, int] = {}
    breasts: dict[Hashable, int] = {}
    placements, counts = [], Counter[int]()
    for file in files:
        exam = exams.setdefault(keys.get(file, file), len(exams) + 1)
        breast = breasts.setdefault((exam, file.side or file), len(breasts) + 1)
        counts[exam] += 1
        placements.append(Placement(exam, breast, file.side, file.view, counts[exam]))
    return placements


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _read(image: ImageInput) -> _Clues:
    path = image.file or ""
    if not path and isinstance(image.source, Path):
        path = os.path.abspath(image.source)  # noqa: PTH100
    path, header = path.replace("\\", "/"), read_header_clues(image.source)
    name = header.film or read_name(path)
    side = image.side or header.side or name.side
    return _Clues(_text(image.exam), path, name, header, side, header.view or name.view)


def _stated(files: Sequence[_Clues]) -> dict[_Clues, Hashable]:
    """The published sets come before headers, because theirs were anonymised image by image."""
    published: dict[_Clues, Hashable] = {file: ("published", file.name.woman) for file in files if file.name.published}
    return published | {file: ("given", file.given) for file in files if file.given}


def _by_study(files: Sequence[_Clues]) -> dict[_Clues, Hashable]:
    keys: dict[_Clues, Hashable] = {}
    for study, sharing in grouped((file for file in files if file.header.study), lambda f: f.header.study).items():
        patients = grouped((file for file in sharing if not file.header.refused), lambda file: file.header.patient)
        # A study that several patients share is a placeholder, and then only her id holds a woman together.
        women = {
            patient
            for patient, views in patients.items()
            if (views[0].header.has_patient_id or len(patients) == 1) and _is_one_woman(views)
        }
        keys |= {file: ("study", study, file.header.patient) for file in sharing if file.header.patient in women}
    return keys


def _is_one_woman(files: Sequence[_Clues]) -> bool:
    """An anonymiser may write one study and patient into every file. Repeated views and other names give it away."""
    if not files[0].header.has_patient_id:
        names = {(file.name.folder, file.name.woman) for file in files if file.name.woman}
        return len({file.view_key for file in files}) == len(files) and len(names) <= 1
    if len(files) > MOST_OF_AN_EXAM:
        return False
    distinct = {(file.header.instance or file, file.view_key): file for file in files}.values()  # A copy is no repeat.
    repeated = {key: count for key, count in Counter(file.view_key for file in distinct).items() if count > 1}
    if any(count > MOST_OF_A_VIEW * (1 if side and view else 2) for (side, view, _), count in repeated.items()):
        return False
    # Retakes repeat a view or two. A second woman brings a whole set, or one under her own name or in her own folder.
    sets = (
        grouped((file for file in distinct if file.name.woman), lambda file: file.name.woman).values(),
        grouped(distinct, lambda file: file.folder).values(),
    )
    return len({key[:2] for key in repeated}) < SCREENING_VIEWS and not any(
        sum(len({file.view_key for file in views} & repeated.keys()) > 1 for views in each) > 1 for each in sets
    )


def _by_name(files: Sequence[_Clues]) -> dict[_Clues, Hashable]:
    """One name for two images, as when a client labels every woman's files alike, says nothing."""
    named = grouped(
        (f for f in files if f.name.woman), lambda f: ("name", f.name.folder, f.name.woman, f.header.patient)
    )
    return {file: key for key, views in named.items() if len({v.path for v in views}) == len(views) for file in views}


def _damaged(files: Sequence[_Clues], keys: dict[_Clues, Hashable]) -> dict[_Clues, Hashable]:
    """A file whose header is lost counts as a failure of the one exam that has its name or, without one, its folder."""
    exams: dict[Hashable, set[Hashable]] = {}
    for file in files:
        if file.header.patient and not file.header.refused:
            for place in (file.folder, (file.name.folder, file.name.woman)):
                exams.setdefault(place, set()).add(keys.get(file, file))
    joined: dict[_Clues, Hashable] = {}
    for file in files:
        lost = file.header.refused and not (file.given or file.name.published or file.header.study)
        if lost and (file.name.woman or "/" in file.path):
            found = exams.get((file.name.folder, file.name.woman) if file.name.woman else file.folder, set())
            if len(found) == 1 and isinstance(key := next(iter(found)), tuple):
                joined[file] = key
    return joined
