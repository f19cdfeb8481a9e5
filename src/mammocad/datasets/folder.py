"""A download's files, found by name whatever their letter case and however deep they were unpacked."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from mammocad.core.errors import UserError
from mammocad.core.storage import file_digest
from mammocad.imaging.formats.source import IMAGE_ENDINGS

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_ENDINGS = (".csv", ".tsv", *WORKBOOK_ENDINGS)
ANNOTATION_ENDINGS = (".json", ".yaml", ".yml")
"""A COCO file, or YOLO's data.yaml."""


class Folder:
    """`files` are relative to `root`, the shallowest first. Hidden files and archive litter are passed over."""

    def __init__(self, root: Path, files: Iterable[PurePosixPath] | None = None) -> None:
        self.root = root
        self.files = sorted(_walk(root) if files is None else files, key=lambda file: (len(file.parts), str(file)))
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        for file in self.files:
            self._by_name[file.name.lower()].append(file)

    def named(self, name: str) -> list[PurePosixPath]:
        """The files of this name, in any letter case."""
        return self._by_name.get(name.lower(), [])

    def matching(self, pattern: str) -> list[PurePosixPath]:
        """The files whose whole name fits a regular expression."""
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        return [file for file in self.files if fits(file.name)]

    def tables(self, stem: str) -> list[PurePosixPath]:
        """The tables whose name before the ending fits a regular expression: the shallowest first, then text first."""
        files = self.matching(f"({stem})({'|'.join(map(re.escape, TABLE_ENDINGS))})")
        return sorted(files, key=lambda file: (len(file.parts), TABLE_ENDINGS.index(file.suffix.lower())))

    def image(self, *stems: str, parent: str | None = None) -> PurePosixPath | None:
        """The picture with one of these names, under any usual ending, in a folder called `parent` if one is given."""
        files = (file for ending in IMAGE_ENDINGS for stem in stems for file in self.named(stem + ending))
        return next((file for file in files if parent in (None, file.parent.name)), None)


def _walk(root: Path) -> Iterable[PurePosixPath]:
    """Linked folders are followed, except those that lead back or up, and so to every other download."""
    seen = set(root.resolve().parents)
    for parent, folders, names in os.walk(root, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(parent, name).resolve() not in seen
        )
        inside = PurePosixPath(Path(parent).relative_to(root).as_posix())
        yield from (inside / name for name in names if not name.startswith((".", "~$")))


def read_bytes(path: Path) -> bytes:
    """A file's content, or a UserError that names the file."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path.name}: {error.strerror}") from error


def content_of(path: Path) -> str:
    """A file's SHA-256; empty if it cannot be read."""
    try:
        return file_digest(path)
    except OSError:
        return ""


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path.name}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from error
