"""The images among files and folders."""

from collections.abc import Iterable
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.header import read_header


def find_images(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, and the files passed over in folders because they hold no picture.

    A path that was named, and an image that is damaged or no mammogram, are kept, so that reading reports them.
    """
    files: list[Path] = []
    passed_over: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        for found in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if not hidden and not found.is_dir():
                (files if _holds_picture(found) else passed_over).append(found)
    return list(dict.fromkeys(files)), list(dict.fromkeys(passed_over))


def _holds_picture(path: Path) -> bool:
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        return False
    try:
        read_header(path)
    except UserError as error:
        return not isinstance(error, NotAnImage)
    return True
