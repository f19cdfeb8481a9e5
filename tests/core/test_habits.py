"""Rules that hold for the whole package."""

import ast
import subprocess
import sys

from mammocad.core.code.fingerprint import PACKAGE
from mammocad.models.table import BUILT_IN

ABOUT_THE_PAPERS = ("benchmark/", "experiments/ablation.py", "pipeline/ablation.py")
IMPORT_ALL = """
import ctypes, importlib, logging, os, pkgutil, sys, warnings
import mammocad

def forbid(owner, name):
    original = getattr(owner, name)

    def checked(*arguments, **options):
        caller = sys._getframe(1).f_globals.get("__name__", "")
        assert not caller.startswith("mammocad"), f"{caller} calls {name}"
        return original(*arguments, **options)

    setattr(owner, name, checked)

for owner, names in [
    (warnings, "filterwarnings simplefilter resetwarnings"),
    (logging, "basicConfig captureWarnings disable"),
    (logging.Logger, "setLevel addFilter addHandler"),
    (ctypes.CDLL, "__init__"),
    (type(os.environ), "__setitem__ setdefault update"),
]:
    for name in names.split():
        forbid(owner, name)
for module in pkgutil.walk_packages(mammocad.__path__, "mammocad."):
    if not module.name.endswith("__main__"):
        print(importlib.import_module(module.name).__name__)
"""


def test_importing_changes_no_librarys_logging_no_warning_filter_and_not_the_allocator():
    done = subprocess.run([sys.executable, "-c", IMPORT_ALL], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"mammocad.training.hardware.devices", "mammocad.registry.store", "mammocad.cli.main"} <= set(
        done.stdout.split()
    )


def test_no_code_outside_a_familys_folder_knows_its_name():
    """import-linter holds the same for imports."""
    found = []
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        others = {family for family in BUILT_IN if not name.startswith(f"models/{family}/")}
        # "dense" is also a kind of tissue, which data sets record.
        if name.startswith((*ABOUT_THE_PAPERS, "models/table.py", "datasets/layouts/")):
            continue
        constants = (node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant))
        found += [(name, value) for value in constants if value in others]
    assert found == []
