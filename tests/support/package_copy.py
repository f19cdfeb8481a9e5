"""A copy of the package to edit, which fingerprints read in place of the installed one."""

import ast
import shutil
from contextlib import contextmanager

import pytest

from mammocad.core.code.fingerprint import PACKAGE, code_fingerprint

READERS = ("core.code.reach", "core.code.fingerprint", "pipeline.stages.fingerprint")


@contextmanager
def package_copy(folder):
    copy = shutil.copytree(PACKAGE, folder / "mammocad", ignore=shutil.ignore_patterns("__pycache__"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            for reader in READERS:
                patch.setattr(f"mammocad.{reader}.PACKAGE", copy)
            yield copy
    finally:
        code_fingerprint.cache_clear()


def rewrite(path, text):
    path.write_text(text, encoding="utf-8")
    code_fingerprint.cache_clear()


def break_definition(path, name):
    """Add a statement to the function or class of this name."""
    tree = ast.parse(path.read_bytes())
    (definition,) = (node for node in ast.walk(tree) if getattr(node, "name", "") == name and hasattr(node, "body"))
    definition.body += ast.parse("added: int = 1").body
    rewrite(path, ast.unparse(tree))


def reword(path):
    """Drop the comments and the layout, change every docstring, and reverse the imports."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = "Reworded."
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    tree.body = [*reversed(imports), *(node for node in tree.body if node not in imports)]
    rewrite(path, f"# A comment\n{ast.unparse(tree)}")
