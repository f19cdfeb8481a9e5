"""The study's registry/ folder: journals go to git, and logged models to DVC."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.registry.tables import REGISTRY

BY_PRODUCTS = ("__pycache__", "registered_model_meta")
"""What Python and MLflow leave in a model's folder when they load it."""
RULES = {
    ".gitignore": ("/*/model-*", "!/*/model-*.dvc", ".partial-*"),
    ".gitattributes": ("*.jsonl merge=union",),
    ".dvcignore": BY_PRODUCTS,
}


def pointer_of(folder: Path) -> Path:
    """The file that tells DVC what a model's folder holds."""
    return folder.with_suffix(".dvc")


def copy_model(source: Path, folder: Path) -> None:
    """Put a logged model in its folder, whole or not at all, for `share` to hand to DVC."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
        ignore = shutil.ignore_patterns(*BY_PRODUCTS)
        whole = shutil.copytree(source, Path(scratch, "new"), ignore=ignore, copy_function=shutil.copyfile)
        # The folder stays behind when a commit without the registry's ignore rules is checked out.
        (whole / ".gitignore").write_text("*\n")
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        whole.rename(folder)
    pointer_of(folder).unlink(missing_ok=True)


def is_versioned(study: Path) -> bool:
    """Whether the study is under git and DVC, and git is not told to ignore its registry."""
    ignored = ("git", "check-ignore", "--quiet", f"{REGISTRY}/")
    return (study / ".dvc").is_dir() and _run(study, *ignored).returncode == 1


def share(study: Path, folders: Sequence[Path]) -> None:
    """Hand these model folders to DVC, and stage the registry in git, if it `is_versioned`.

    Staged files enter the next commit, however it is made, and `git clean` spares them.
    """
    for name, rules in RULES.items():
        path = study / REGISTRY / name
        lines = path.read_text("utf-8").splitlines() if path.exists() else []
        if missing := [rule for rule in rules if rule not in lines]:
            path.write_text("\n".join([*lines, *missing, ""]), "utf-8")
    if not is_versioned(study):
        return
    added = _run(study, sys.executable, "-m", "dvc", "add", *map(str, folders)) if folders else None
    _run(study, "git", "add", "--", REGISTRY)
    if added and added.returncode:
        cause = " ".join(added.stderr.split())
        raise UserError(f"{study / REGISTRY}: DVC could not add a model; `mammocad versions` tries again: {cause}")


def last_apply(study: Path) -> str:
    """Changes with each `dvc exp apply`. It is empty if the commit checked out does not follow from one."""
    if _run(study, "git", "merge-base", "--is-ancestor", "refs/exps/apply/ORIG_HEAD", "HEAD").returncode:
        return ""
    return _run(study, "git", "for-each-ref", "refs/exps/apply", "refs/exps/exec/EXEC_APPLY").stdout


def _run(study: Path, *command: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(command, cwd=study, env=environment, capture_output=True, text=True, errors="replace")
