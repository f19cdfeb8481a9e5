"""A table of images to leave out, and which image each of its rows names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mammocad.core.errors import UserError
from mammocad.datasets.dataset import Exclusion
from mammocad.datasets.layouts import manifest
from mammocad.datasets.patients.clues import id_clue
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, read_table
from mammocad.imaging.formats.source import IMAGE_ENDINGS

COLUMNS = Columns(
    ("path",),
    ("dataset", "exclude"),
    {**manifest.COLUMNS.aliases, "dataset": ("set",), "exclude": ("excluded", "drop", "remove", "skip", "ignore")},
)


@dataclass(frozen=True, slots=True)
class Request:
    """One row of a list: leave this image out or, if not `exclude`, bring it back."""

    place: str
    dataset: str
    path: str
    exclude: bool

    @property
    def content(self) -> str:
        """The file's SHA-256, if the path is one of a study's own, which are named by it."""
        stem = PurePosixPath(_folded(self.path)).stem
        return stem if re.fullmatch("[0-9a-f]{64}", stem) else ""


def read_requests(path: Path) -> list[Request]:
    """The rows of a table with `path`, and perhaps `dataset` and `exclude`. A blank under `exclude` asks nothing."""
    rows = read_table(path, COLUMNS)
    has_choice = any("exclude" in row.cells for row in rows)
    requests = [
        Request(row.place, row.text("dataset").lower(), row.need("path", _unguarded), exclude)
        for row in rows
        if (exclude := row.get("exclude", cells.ticked) if has_choice else True) is not None
    ]
    if not requests:
        raise UserError(f"{path.name}: no row has anything under exclude; put 1 there for each image to leave out")
    return requests


def requests_for(requests: Sequence[Request], name: str, others: Collection[str]) -> list[Request]:
    """Those that may be about the set `name`, in a study that also has the `others`.

    A list that never says `name` may have been made while the set had another.
    """
    if any(request.dataset == name for request in requests):
        return [request for request in requests if request.dataset in ("", name)]
    return [request for request in requests if request.dataset not in others]


class NamedImages:
    """Images by the names that people know them by, each as the exclusion that would leave it out."""

    def __init__(self, images: Iterable[tuple[Exclusion, Iterable[str]]]) -> None:
        self._by_stem: dict[str, list[tuple[Exclusion, str]]] = defaultdict(list)
        self._by_hash: dict[str, list[Exclusion]] = defaultdict(list)
        for image, names in images:
            for name in map(_folded, names):
                self._by_stem[_parts(name)[-1]].append((image, name))
            for known in filter(None, (image.content, image.image)):
                self._by_hash[known].append(image)

    def find(self, request: Request) -> list[Exclusion]:
        """What the row names: by content, by its whole name, or by its end, such as the file's name alone.

        Several are returned only if they are copies of one file.
        """
        if found := self._by_hash.get(request.content):
            return found
        name = _folded(request.path)
        alike = self._by_stem.get(_parts(name)[-1], [])
        found = (
            [image for image, known in alike if known == name]
            or self._by_hash.get(id_clue(request.path))  # a name that the set keeps only as a hash
            or [image for image, known in alike if _end_alike(name, known)]
        )
        if len(found := list(dict.fromkeys(found))) > 1:
            raise UserError(
                f"{request.place}: {request.path} names {len(found)} images; give its folder too, or its path in data/"
            )
        return found


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking a name for a formula."""
    return re.sub(r"^'(?=\s*[-=+@])", "", text)


def _folded(name: str) -> str:
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/")).as_posix()


def _parts(name: str) -> list[str]:
    """Its folders and its stem, since a public set names an image without the file's ending."""
    path = PurePosixPath(name)
    return [*path.parent.parts, path.stem if path.suffix in IMAGE_ENDINGS else path.name]


def _end_alike(name: str, other: str) -> bool:
    return all(ours == theirs for ours, theirs in zip(_parts(name)[::-1], _parts(other)[::-1], strict=False))
