"""Making a study folder, and bringing an existing one up to date."""

import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from configobj import ConfigObj
from filelock import FileLock

from mammocad.core.errors import UserError
from mammocad.core.storage import atomic
from mammocad.pipeline.params_file import complete_params
from mammocad.pipeline.study import Study
from mammocad.pipeline.tools import dvc, git

TEMPLATE = Path(__file__).with_name("template")
"""Its files end in .in, or DVC would take them for a second pipeline of this repository."""
REPLACED = ("dvc.yaml", "MLproject")
SIGNATURE = b"# Written by `mammocad init`"
IGNORED = {
    # Everything that can hold an image or a patient's identifier stays out of git.
    ".gitignore": ("/data", "/work/", "/models/", "/reports/", "/dvc_plots/", "/mlflow.db*", "/mlruns/"),
    ".dvcignore": ("__pycache__/", ".partial-*", ".DS_Store"),
}
DVC_SETTINGS = {
    "core": {"analytics": "false", "check_update": "false"},
    # DVC links new files to its cache only if hardlink comes first; after a failed reflink it keeps two copies.
    "cache": {"type": "hardlink,copy"},
}


def init_study(folder: Path) -> Study:
    study = Study(folder.resolve())
    for name in REPLACED:
        path = study.root / name
        if path.exists() and SIGNATURE not in path.read_bytes():
            raise UserError(f"{path} was not written by mammocad and would be lost; move it or choose another folder")
    is_new = not (study.root / ".git").exists()
    _write_files(study)
    if is_new:
        git(study, "init", "--quiet")
    if not (study.root / ".dvc").is_dir():
        dvc(study, "init")
    _configure_dvc(study)
    _link_commands(study)
    if is_new:
        _commit_first(study)
    return study


def _write_files(study: Study) -> None:
    complete_params(study.params_file)
    for name in REPLACED:
        with atomic(study.root / name) as partial:
            partial.write_bytes((TEMPLATE / f"{name}.in").read_bytes())
    for name, patterns in IGNORED.items():
        path = study.root / name
        lines = path.read_bytes().splitlines() if path.exists() else []
        lines += [pattern.encode() for pattern in patterns if pattern.encode() not in lines]
        with atomic(path) as partial:
            partial.write_bytes(b"\n".join(lines) + b"\n")


@contextmanager
def changing_data(study: Study) -> Iterator[None]:
    """One change at a time, so that each is checked against the last, and then put under DVC."""
    with FileLock(study.work / "data.lock"):
        yield
        dvc(study, "add", study.data.name)
        _link_commands(study)


def _link_commands(study: Study) -> None:
    """Let the stages find this installation when its environment is not activated."""
    study.commands.mkdir(parents=True, exist_ok=True)
    for name in ("mammocad", "dvc"):
        with atomic(study.commands / name) as partial:
            partial.symlink_to(Path(sysconfig.get_path("scripts"), name))


def _configure_dvc(study: Study) -> None:
    config = ConfigObj(str(study.root / ".dvc" / "config"), encoding="utf-8", indent_type="    ")
    for section, options in DVC_SETTINGS.items():
        for option, value in options.items():
            config.setdefault(section, {}).setdefault(option, value)
    config.write()


def _commit_first(study: Study) -> None:
    """`dvc exp` and `dvc metrics diff` need a commit. Only the study's own files enter it."""
    git(study, "add", "--", ".dvc", study.params_file.name, *REPLACED, *IGNORED)
    has_identity = subprocess.run(["git", "var", "GIT_COMMITTER_IDENT"], cwd=study.root, capture_output=True)
    identity = () if has_identity.returncode == 0 else ("-c", "user.name=mammocad", "-c", "user.email=")
    git(study, *identity, "commit", "--quiet", "--message", "Start a mammocad study")
