"""A hash of the code that a module runs, for cache keys and DVC dependencies."""

import re
from functools import cache
from pathlib import Path

from mammocad.core.storage import digest

PACKAGE = Path(__file__).parents[1]
IMPORT = re.compile(rf"^\s*from {PACKAGE.name}\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def source_files(*modules: str) -> list[Path]:
    """The files of these modules, named within the package ("cascade.sifting"), and of all that they import.

    Settings classes are left out: their values are tracked as parameters.
    """
    found: set[Path] = set()
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        path = PACKAGE.joinpath(*name.split(".")).with_suffix(".py")
        if path in found or name.startswith("core.settings.") or not path.is_file():
            continue
        found.add(path)
        for parent, names in IMPORT.findall(path.read_text(encoding="utf-8")):
            waiting += [parent, *(f"{parent}.{child}" for child in re.findall(r"\w+", names))]
    return sorted(found)


@cache
def code_fingerprint(*modules: str) -> str:
    return digest(*(path.read_text(encoding="utf-8") for path in source_files(*modules)))
