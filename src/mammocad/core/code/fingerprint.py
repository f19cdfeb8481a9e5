"""A hash of what the code that a module runs means, for cache keys and DVC dependencies."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from mammocad.core.code.reach import PACKAGE, Module, Reach, unused_imports
from mammocad.core.storage import digest

__all__ = ["PACKAGE", "code_fingerprint", "source_files"]


@cache
def code_fingerprint(*modules: str, without: tuple[str, ...] = ()) -> str:
    """A hash of these modules and of the definitions that they use, directly or not, in their packages and mammocad.

    Comments, docstrings, formatting, import order and the version of Python do not change it. It is remembered, since
    a process keeps running the code that it first loaded.

    Args:
        modules: Full dotted names ("mammocad.models.cascade.candidates.sifting", "other_package.model") or names within mammocad
            ("models.cascade.candidates.sifting"). "module:name" stands for one top-level definition. None is imported.
        without: Modules and packages, named in the same way, that are imported only for work that will not be done.
    """
    reached = _reach(modules, without)
    return digest(*(text for name in sorted(reached) for text in _meaning(reached[name])))


def source_files(*modules: str, without: tuple[str, ...] = ()) -> list[Path]:
    """The files that Python loads to run these modules, packages' `__init__.py` too. See `code_fingerprint`."""
    return sorted(module.file for module in _reach(modules, without).values() if module.file)


def _reach(modules: Sequence[str], without: Sequence[str]) -> dict[str, Module]:
    return Reach([_full_name(name) for name in modules], map(_full_name, without)).modules


def _full_name(name: str) -> str:
    first = PACKAGE / name.partition(":")[0].partition(".")[0]
    return f"{PACKAGE.name}.{name}" if first.is_dir() or first.with_suffix(".py").is_file() else name


def _meaning(module: Module) -> Iterator[str]:
    for statement in module.statements:
        if statement in module.reached:
            yield f"{module.name}: {statement.contents.text}"
    # Another library that is imported and never named is there for its effects, as a codec plug-in is.
    effects = {each for each in unused_imports(module) if each.target[0] != PACKAGE.name}
    for each in sorted(module.used_imports | effects):
        yield f"{module.name}: {tuple(each)!a}"
