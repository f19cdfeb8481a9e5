"""Checking what a family from another package declares, so that no fault in it waits until after training."""

import inspect
import re
from importlib.metadata import PackageNotFoundError, entry_points, version

from mammocad.core.code.fingerprint import source_modules
from mammocad.core.errors import UserError
from mammocad.core.model import MODEL_NAME
from mammocad.experiments.params import SCRATCH_FOLDERS, Params
from mammocad.models.family import Family, Reference, address, resolved
from mammocad.models.table import BUILT_IN, ENTRY_POINTS

STAGES = ("fingerprint", "split", "prepare", "variant", "tune", "train", "evaluate", "report", "register")
WORK_FOLDERS = ("bin", "cache-keys", "calibration", "code", "prepared", "scratch", "set-aside", "tuning")


def check_declarations(params: Params) -> None:
    """Raises `UserError` at the first fault. mammocad's own families are not imported, since torch takes seconds."""
    points = entry_points(group=ENTRY_POINTS)
    for name in map(params.family_name, params.models):
        declared = {point.value for point in points if point.name == name} | {BUILT_IN.get(name, "")} - {""}
        if len(declared) > 1:
            raise UserError(f"the family {name} is declared by both {' and '.join(sorted(declared))}; rename one")
    for name, family in params.families.items():
        if name not in BUILT_IN and (fault := _name_fault(name, family) or _code_fault(family)):
            raise UserError(f"the family {name}: {fault}")


def _name_fault(name: str, family: Family) -> str | None:
    names = {name: STAGES + SCRATCH_FOLDERS} | ({family.cache.name: STAGES + WORK_FOLDERS} if family.cache else {})
    for each, taken in names.items():
        if not re.fullmatch(MODEL_NAME, each):
            return f"{each!r} cannot be a name: use lower-case letters, digits, - and _"
        if each in taken:
            return f"{each} is the name of one of a study's stages or folders; choose another"
    return None


def _code_fault(family: Family) -> str | None:
    for library in family.requirements:
        try:
            version(library)
        except (PackageNotFoundError, ValueError):
            return f"it requires {library!r}, which is not installed; requirements are names without versions"
    calls: dict[str, tuple[Reference, tuple[str, ...]]] = {
        "trainer": (family.trainer, ("settings", "workspace")),
        "loader": (family.loader, ("folder",)),
        "workers": (family.workers, ()),
    }
    if family.cache:
        calls["cache's build"] = family.cache.build, ("samples", "settings", "folder", "progress")
    for role, (reference, arguments) in calls.items():
        try:
            # By its address, as fingerprints and a registered model find it.
            inspect.signature(resolved(address(reference))).bind(*arguments)
            source_modules(address(reference))
        except Exception as error:
            wanted = f'a top-level function or class, or its "module:name", that takes ({", ".join(arguments)})'
            return f"its {role} must be {wanted}: {error!r}"
    return None
