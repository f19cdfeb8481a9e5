import ast
import os
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.registry import MAMMOCAD, cli, json_lines, mammocad

from mammocad.core.code.fingerprint import PACKAGE
from mammocad.core.errors import UserError
from mammocad.models.table import BUILT_IN, load_family
from mammocad.registry.locate import locate
from mammocad.registry.packaging.code import ScoringCode, copy_renamed


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_each_model_carries_only_its_own_code_and_lists_every_library_that_imports(tmp_path):
    distributions = packages_distributions()
    for model in BUILT_IN:
        code = ScoringCode(load_family(model))
        code.copy_to(tmp_path)
        root = tmp_path / code.package
        files = list(root.rglob("*.py"))
        listed = {canonicalize_name(Requirement(line).name) for line in code.requirements}
        libraries = {module.partition(".")[0] for path in files for module in imported_modules(path)}
        for library in libraries - sys.stdlib_module_names - {code.package}:
            assert listed & set(map(canonicalize_name, distributions[library])), f"{model} imports {library}"
        assert ("torch" in listed) == (model != "cascade") == (root / "models/cascade/model.py" not in files)
        assert not [path for path in files if path.name == "training.py"]


def test_a_model_runs_the_code_it_was_logged_with_and_compiles_it_once(phantom_study, trained, tmp_path):
    before = json_lines(cli("score", "--model", "cascade", trained.files[0], "--json").stdout)
    later = shutil.copytree(PACKAGE, tmp_path / "later" / "mammocad", ignore=shutil.ignore_patterns("__pycache__"))
    for module, name in (
        ("models/cascade/model.py", "load"),
        ("imaging/read.py", "read_mammogram"),
        ("metrics/calibration.py", "logit"),
    ):
        with (later / module).open("a") as file:
            file.write(f"\n{name} = None\n")
    environment = os.environ | {"PYTHONPATH": str(later.parent), "NUMBA_DEBUG_CACHE": "1"}

    after = mammocad("score", "--model", "cascade", trained.files[0], "--json", env=environment).stdout

    assert json_lines(after) == before
    assert "data loaded" in after and "data saved" not in after


def test_a_damaged_model_gets_one_line(phantom_study, trained):
    model = locate(phantom_study.store, "cascade")
    for weights in (model.files / "weights").glob("*.safetensors"):
        weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(UserError, match="may be damaged"):
        model.start()
    shutil.rmtree(model.code)
    with pytest.raises(UserError, match="code is lost"):
        model.start()


def test_scoring_with_a_cascade_imports_nothing_heavy_that_it_can_do_without(phantom_study, trained):
    command = [sys.executable, "-X", "importtime", *MAMMOCAD[1:], "score", "--model", "cascade", trained.files[0]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydicom" in imported and not imported.intersection({"mlflow", "torch", "pandas", "matplotlib"})


def test_a_logged_copy_imports_from_its_own_package_in_every_form(tmp_path):
    code = """
"é"; from mammocad.a import (
    one,
)
import os, mammocad.a
import mammocad.a as other

def late():
    from mammocad import a
    from . import a as near
    return a is near is other is mammocad.a, one, a.__name__

print(*late(), '''
from mammocad.a import text''')
"""
    (tmp_path / "source.py").write_text(code, encoding="utf-8")
    copy_renamed(tmp_path / "source.py", tmp_path / "logged/b.py", {"mammocad": "logged"})
    (tmp_path / "logged/a.py").write_text("one = 1")
    done = subprocess.run([sys.executable, "-m", "logged.b"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "True 1 logged.a \nfrom mammocad.a import text\n", done.stderr
