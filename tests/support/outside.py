"""The manual's example family, installed in a folder of its own as pip would lay it out."""

import importlib
import os
import sys
import tomllib
from contextlib import contextmanager

import pytest
from support.manual import blocks
from support.studies import REPOSITORY

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.models.table import installed_families, load_family

PAGE = REPOSITORY / "docs/families.md"
(EXAMPLE,) = blocks(PAGE, "python")
(PROJECT,) = (tomllib.loads(block)["project"] for block in blocks(PAGE, "toml"))


def forget_families():
    sys.modules.pop(PROJECT["name"], None)
    importlib.invalidate_caches()
    for remembered in (installed_families, load_family, code_fingerprint):
        remembered.cache_clear()


@contextmanager
def installed(site, source=EXAMPLE, name=PROJECT["name"]):
    """Yields the example's file, which this process and its children then find as the family `name`."""
    metadata = site / "{name}-{version}.dist-info".format(**PROJECT)
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".format(**PROJECT))
    ((group, points),) = PROJECT["entry-points"].items()
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {points[PROJECT['name']]}\n")
    module = site / f"{PROJECT['name']}.py"
    module.write_text(source, encoding="utf-8")
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(site)
            patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
            # Python would take an edit of equal length within one second for no edit.
            patch.setattr(sys, "dont_write_bytecode", True)
            forget_families()
            yield module
    finally:
        forget_families()


def edited(*replacements, source=EXAMPLE):
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    return source
