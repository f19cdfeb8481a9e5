"""Fingerprints of a small package from outside mammocad."""

import importlib
import sys

import pytest

from mammocad.core.code.fingerprint import PACKAGE, code_fingerprint, source_modules

FILES = {
    "__init__.py": "from .parts import exported\nimport os\nos.environ['OUTSIDE'] = '1'\n",
    "model.py": """
import outside.plain
import outside.plain as renamed
from typing import TYPE_CHECKING
from mammocad.core.records import bounding_box
from outside import exported, whole, plugins
from .parts import Settings, Quoted, TABLE, used as alias
from .starred import *
if TYPE_CHECKING:
    from .typed import Typed
try:
    from .optional import fast
except ImportError:
    fast = None

def fit(settings: Settings, quoted: "Quoted", typed: "Typed"):
    from .deep.lazy import late
    import math
    print(f"{settings.size!r:>{late()}} \\N{MICRO SIGN}m {math.pi=}", whole, TABLE, plugins.ALL)
    return alias(outside.plain.first(), renamed.second(), exported(), star(), fast(), bounding_box)
""",
    "parts.py": """
from dataclasses import dataclass
from math import floor as rounded
LIMIT = 1
TABLE = {}
TABLE["key"] = 2
@dataclass
class Settings:
    size: int = 3
    def doubled(self): return 4
class Quoted: width = 5
@dataclass
class Unused: field: int = 6
def used(*values): return _helper()
def _helper(): return rounded(LIMIT)
def exported(): return 7
def unused(): return 8
""",
    "plain.py": "def first(): return 1\ndef second(): return 2\ndef third(): return 3\n",
    "whole.py": "def anything(): return 1\n",
    "starred.py": "def star(): return 1\n",
    "optional.py": "def fast(): return 1\n",
    "typed.py": "class Typed: size = 1\n",
    "plugins.py": "ALL = []\ndef add(f): ALL.append(f)\n@add\ndef one(): return 1\nTWO = add(2)\n",
    "deep/__init__.py": "print(1)\n",
    "deep/lazy.py": "from ..plain import first\ndef late(): return first() + 1\n",
}


@pytest.fixture
def outside(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / "outside" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "outside" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path / "outside"


def fingerprint(*modules):
    importlib.invalidate_caches()
    return code_fingerprint.__wrapped__(*modules or ["outside.model"])


def is_changed_by(path, old, new):
    before, text = fingerprint(), path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    return fingerprint() != before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("__init__.py", "'1'", "'0'"),
        ("deep/__init__.py", "1", "2"),
        ("deep/lazy.py", "+", "-"),
        ("model.py", "used as alias", "unused as alias"),
        ("model.py", "import math", "import cmath as math"),
        ("model.py", "!r", "!s"),
        ("parts.py", "floor", "ceil"),
        ("parts.py", "LIMIT = 1", "LIMIT = 1.0"),
        ("parts.py", "LIMIT = 1", "LIMIT = 1\nLIMIT += 1"),
        ("parts.py", "LIMIT = 1", "import some_codec\nLIMIT = 1"),
        *(("parts.py", digit, "0") for digit in "23457"),
        *(("plain.py", digit, "0") for digit in "12"),
        *(("plugins.py", digit, "0") for digit in "12"),
        *((name, "1", "0") for name in ("whole.py", "starred.py", "optional.py")),
    ],
)
def test_a_change_to_what_runs_changes_the_hash(outside, name, old, new):
    assert is_changed_by(outside / name, old, new)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("parts.py", "size: int = 3", '"""A docstring."""\n    size: int = (\n0x3)  # why\n    """Its own."""'),
        ("parts.py", '"key"', "u'k' 'ey'"),
        ("parts.py", "6", "6; another: int = 0"),
        ("parts.py", "8", "0"),
        ("plain.py", "3", "0"),
        ("typed.py", "1", "0"),
        ("model.py", "from outside import exported, whole,", "from . import whole\nfrom outside import exported,"),
        ("model.py", "from .deep.lazy import late\n    import math", "import math\n    from .deep.lazy import late"),
    ],
)
def test_a_change_to_wording_or_to_unused_code_does_not(outside, name, old, new):
    assert not is_changed_by(outside / name, old, new)


def test_files_are_found_in_both_packages_without_importing_any(outside):
    own = {outside / name for name in FILES} - {outside / "typed.py"}
    borrowed = {PACKAGE / name for name in ("__init__.py", "core/__init__.py", "core/records.py")}
    assert own | borrowed <= set(source_modules("outside.model").values()) and "outside" not in sys.modules
    assert outside / "typed.py" not in source_modules("outside.model").values()


def test_the_hash_is_the_same_on_every_version_of_python(outside):
    """Recorded under 3.11, 3.12 and 3.13."""
    (outside / "model.py").write_text(FILES["model.py"].replace("mammocad.core.records", "elsewhere"))
    assert fingerprint() == "91a0252eca203eec3ed757167c2dcc18"


def test_one_definition_is_less_than_its_module_and_a_misspelt_module_is_an_error():
    assert fingerprint("mammocad.core.records") != fingerprint("mammocad.core.records:Finding")
    with pytest.raises(ModuleNotFoundError, match="recrods"):
        fingerprint("mammocad.core.recrods")
