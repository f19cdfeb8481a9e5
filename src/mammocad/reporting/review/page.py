"""What the review page lists, and writing it. Pictures and outlines lie beside it, and load when an exam is opened."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from mammocad.core.errors import UserError
from mammocad.core.records import Side
from mammocad.core.storage import DIGEST_PATTERN, atomic

PAGE, PAGE_FILES = "index.html", "review-files"
TEMPLATES = Path(__file__).with_name("templates")
SIGNATURE = b'<meta name="generator" content="mammocad">'


@dataclass(frozen=True, slots=True)
class View:
    """One image of an exam."""

    file: str
    side: Side | None
    view: str | None
    picture: str | None
    """The name that `write_picture` was given; None if there is no picture."""
    score: float | None
    breast_score: float | None
    flagged: bool = False
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    link: str | None = None
    """The URL of a full-size picture, relative to the page."""
    cancer: bool | None = None
    """The breast's label, where there is one."""
    exclusion: tuple[str, str] | None = None
    """Its data set and stored path. Only an image that has them can be ticked."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A line of a list, which opens `Page.exams[exam]`."""

    exam: int
    name: str
    detail: str
    score: float | None
    flagged: bool = False
    tags: list[str] = field(default_factory=list)
    focus: list[int] = field(default_factory=list)
    """The positions in the exam of the images that the line is about, if it is not about them all."""


@dataclass(frozen=True, slots=True)
class Listing:
    name: str
    note: str
    entries: list[Entry]


@dataclass(frozen=True, slots=True)
class Page:
    title: str
    subtitle: str
    warning: str | None
    listings: list[Listing]
    exams: list[list[View]]
    tags: list[str]
    """The filters, in order."""
    exclude_command: str | None = None
    """What to run on the saved list of ticked images; None on a page without labels."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shared_name(files: Sequence[str]) -> str:
    """The words or folders that these file names share, such as 0042 of 0042_L_CC.png; else the first name."""
    shared = re.fullmatch(r"(.*[^\W_])[\W_]+[^\W_]*", os.path.commonprefix(files), re.DOTALL)  # noqa: RUF071
    return shared[1] if shared and len(files) > 1 else files[0]


def check_page_is_ours(folder: Path) -> None:
    """Refuse a folder in which the page would replace a user's own."""
    if (path := folder / PAGE).is_file():
        with path.open("rb") as file:
            if SIGNATURE not in file.read(400):
                raise UserError(f"{path}: is not mammocad's page, and would be replaced; choose another --out")


def write_page(folder: Path, page: Page) -> Path:
    """Write index.html, and then delete the pictures that only an earlier page showed."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"default": _plain, "separators": (",", ":")}
    text = environment.get_template("page.html.j2").render(page=page, files=PAGE_FILES)
    with atomic(folder / PAGE) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
    shown = {view.picture for views in page.exams for view in views}
    for path in (folder / PAGE_FILES).glob(f"{DIGEST_PATTERN}.*"):
        if path.stem not in shown:
            path.unlink()
    return folder / PAGE


def _plain(record: Any) -> dict[str, Any]:
    return {each.name: value for each in fields(record) if (value := getattr(record, each.name)) is not None}
