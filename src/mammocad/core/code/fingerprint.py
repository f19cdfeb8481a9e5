"""A hash of what the code that a module runs means, for cache keys and DVC dependencies."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mammocad.core.code.reach import PACKAGE, Module, Reach, unused_imports
from mammocad.core.storage import digest

__all__ = ["PACKAGE", "code_fingerprint", "source_modules"]


@cache
def code_fingerprint(*modules: str) -> str:
    """A hash of these modules and of the definitions that they use, directly or not, in their packages and mammocad.

    Comments, docstrings, formatting, import order and the version of Python do not change it. It is remembered, since
    a process keeps running the code that it first loaded.

    Parameters
    ----------
    modules : str
        Full dotted names, such as "mammocad.imaging.read", or "module:name" for one top-level definition. None is
        imported.
    """
    reached = Reach(modules).modules
    return digest(*(text for name in sorted(reached) for text in _meaning(reached[name])))


def source_modules(*modules: str) -> dict[str, Path]:
    """The modules that Python loads to run these, packages' `__init__.py` too, with their files."""
    return {name: module.file for name, module in sorted(Reach(modules).modules.items()) if module.file}


def _meaning(module: Module) -> Iterator[str]:
    for statement in module.statements:
        if statement in module.reached:
            yield f"{module.name}: {statement.contents.text}"
    # Another library that is imported and never named is there for its effects, as a codec plug-in is.
    effects = {each for each in unused_imports(module) if each.target[0] != PACKAGE.name}
    for each in sorted(module.used_imports | effects):
        yield f"{module.name}: {tuple(each)!a}"
