"""The model families by name: mammocad's own, and those that other packages add through an entry point."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from mammocad.core.errors import UserError

if TYPE_CHECKING:
    from mammocad.models.family import Family

ENTRY_POINTS = "mammocad.families"
BUILT_IN = {
    "cascade": "mammocad.models.cascade.family:FAMILY",
    "curriculum": "mammocad.models.curriculum.family:FAMILY",
    "dense": "mammocad.models.dense.family:FAMILY",
}
"""Where no model is named, a later one is preferred."""


@cache
def installed_families() -> dict[str, str]:
    """The address of each family's declaration. Nothing is imported."""
    from importlib.metadata import entry_points

    outside = {point.name: f"{point.module}:{point.attr or ''}" for point in entry_points(group=ENTRY_POINTS)}
    return BUILT_IN | {name: outside[name] for name in sorted(outside.keys() - BUILT_IN.keys())}


def is_family(name: str) -> bool:
    """A built-in name is answered without reading the installed packages' metadata."""
    return name in BUILT_IN or name in installed_families()


def family_address(name: str) -> str:
    if not is_family(name):
        raise UserError(f"{name}: no such family is installed; choose from {', '.join(installed_families())}")
    return BUILT_IN.get(name) or installed_families()[name]


@cache
def load_family(name: str) -> "Family":
    """Raises `UserError` if the family is not installed, or if its entry point leads to no `Family`."""
    from mammocad.models.family import Family

    declared = family_address(name)
    try:
        family = resolve_name(declared)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"the family {name} cannot be loaded from {declared}: {cause}") from error
    if not isinstance(family, Family):
        raise UserError(f"the family {name}: {declared} is no mammocad.models.family.Family")
    return family
