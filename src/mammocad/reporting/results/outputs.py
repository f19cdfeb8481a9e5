"""The folder that `score --out` writes, and the names in it."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mammocad.core.storage import digest
from mammocad.reporting.results.out_of_git import keep_out_of_git
from mammocad.reporting.results.score_tables import TABLES, check_tables_are_ours
from mammocad.reporting.review.page import PAGE, PAGE_FILES, check_page_is_ours

OVERLAY, HEAT_MAP = ".overlay.png", ".heat.png"
ENDINGS = (OVERLAY, HEAT_MAP, ".seg.dcm", ".sr.dcm", ".sc.dcm")


@dataclass(frozen=True, slots=True)
class Outputs:
    folder: Path
    heat_maps: bool = False
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def base(self, file: Path, top: str) -> Path:
        """A file's outputs, less their endings. They mirror the folders under `top`, so equal names cannot collide."""
        return self.folder / os.path.relpath(file, top)

    def picture_name(self, file: str) -> str:
        """It differs from run to run, so the page that a broken-off run leaves never shows that run's findings."""
        return digest(self.run, os.fsencode(file).hex())

    def prepare(self, files: Sequence[Path]) -> None:
        """Make the folder ready for these files' outputs, which git must not see."""
        check_tables_are_ours(self.folder)
        check_page_is_ours(self.folder)
        top = top_folder(files)
        written = [Path(f"{self.base(file, top)}{ending}") for file in files for ending in ENDINGS]
        written += [self.folder / name for name in (*TABLES, PAGE, f"{PAGE_FILES}/0.jpg", f"{PAGE_FILES}/0.js")]
        patterns = [*(f"*{ending}" for ending in ENDINGS), *(f"/{name}" for name in (*TABLES, PAGE, PAGE_FILES))]
        keep_out_of_git(self.folder, patterns, written)


def top_folder(files: Sequence[Path]) -> str:
    """The innermost folder that holds all these files."""
    return os.path.commonpath([os.path.dirname(os.path.abspath(file)) for file in files])  # noqa: PTH100, PTH120


def is_result(path: Path, out: Path | None) -> bool:
    """Whether an earlier run drew this picture, in `out` or another results folder, so that it is not to be scored."""
    if not (path.name.endswith((OVERLAY, HEAT_MAP)) or path.parent.name == PAGE_FILES):
        return False
    return any((out and above == out.resolve()) or (above / PAGE_FILES).is_dir() for above in path.resolve().parents)
