"""The images among files and folders."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.header import read_header


def find_images(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, and the files passed over in folders because they hold no picture.

    Links are followed, and a file that can be reached in several ways is listed once. A path that was named, a broken
    link, a closed folder and an image that is damaged or no mammogram are kept, so that reading reports them.
    """
    files: dict[str, Path] = {}
    passed_over: dict[str, Path] = {}
    for path in paths:
        if not path.is_dir():
            files.setdefault(os.path.realpath(path), path)
            continue
        for found in sorted(_files_under(path)):
            (files if _holds_picture(found) else passed_over).setdefault(os.path.realpath(found), found)
    return list(files.values()), list(passed_over.values())


def _files_under(top: Path) -> Iterator[Path]:
    """Links wait until last, so that whatever also lies in the folder goes by its own name."""
    waiting, seen = deque([top]), set[str]()
    while waiting:
        path = waiting.popleft()
        real = os.path.realpath(path)
        if real in seen or _leads_back(path, top):
            continue
        seen.add(real)
        try:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        except OSError:  # No folder, or none that can be listed.
            yield path
            continue
        for child in children:
            (waiting.append if os.path.islink(child) else waiting.appendleft)(child)  # noqa: PTH114


def _leads_back(path: Path, top: Path) -> bool:
    """Whether this is a link to a folder above it, which would bring in all the folders beside those asked for."""
    if path == top or not os.path.islink(path):  # noqa: PTH114
        return False
    return any(Path(os.path.realpath(below)).is_relative_to(os.path.realpath(path)) for below in (top, path.parent))


def _holds_picture(path: Path) -> bool:
    if os.path.exists(path) and not path.is_file() and not path.is_dir():  # noqa: PTH110
        return False  # Opening a pipe would wait for ever.
    try:
        read_header(path)
    except UserError as error:
        return not isinstance(error, NotAnImage)
    return True
