"""Making a study folder, and bringing an existing one up to date."""

import subprocess
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from configobj import ConfigObj
from filelock import FileLock
from ruamel.yaml import YAML

from mammocad.core.errors import UserError
from mammocad.core.storage import atomic
from mammocad.experiments.params import Params, load_params
from mammocad.pipeline.declarations import check_declarations
from mammocad.pipeline.execution.dvc_file import TEMPLATE, Stage, dvc_yaml, stages_in
from mammocad.pipeline.execution.dvc_lock import dvc_alone
from mammocad.pipeline.execution.tools import dvc, git
from mammocad.pipeline.execution.user_files import in_the_way, listing, protect_data_files
from mammocad.pipeline.params_file import complete_params
from mammocad.pipeline.study import Study

REPLACED = ("dvc.yaml", "MLproject")
SIGNATURE = b"# Written by `mammocad init`"
DATA_LOCK = "data.lock"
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
    """Make or update a study. A folder in which that would cost the user a file is refused, and left as it is."""
    study = Study(folder.resolve())
    params = load_params(study.params_file) if study.params_file.exists() else Params()
    check_declarations(params)
    texts = {"dvc.yaml": dvc_yaml(params), "MLproject": (TEMPLATE / "MLproject.in").read_text(encoding="utf-8")}
    stages = stages_in(YAML(typ="safe").load(texts["dvc.yaml"]), (*params.families, *params.models)).values()
    _check_nothing_is_lost(study, stages)
    is_new = not (study.root / ".git").exists()
    _write_files(study, stages, texts)
    if is_new:
        git(study, "init", "--quiet")
    if not (study.root / ".dvc").is_dir():
        dvc(study, "init")
    elif (study.root / ".dvc" / "tmp" / "rwlock").exists():
        with dvc_alone(study):  # Clears the locks that a killed DVC left.
            pass
    _configure_dvc(study)
    _link_commands(study)
    if is_new:
        _commit_first(study)
    return study


def _check_nothing_is_lost(study: Study, stages: Collection[Stage]) -> None:
    for name in REPLACED:
        path = study.root / name
        if path.exists() and SIGNATURE not in path.read_bytes():
            raise UserError(f"{path} was not written by mammocad and would be lost; move it or choose another folder")
    if study.stages_file.exists() or (study.commands / "mammocad").is_symlink():
        return  # In a study, the first stage tells its files from the user's.
    if files := listing(study, (path for stage in stages for path in stage.cleared)):
        raise in_the_way(study, files)
    if study.data.exists():
        tracked = subprocess.run(["git", "ls-files", "--", study.data.name], cwd=study.root, capture_output=True)
        if tracked.stdout:
            raise UserError(f"{study.data} is under git, and a study keeps its images there; move it with `git mv`")


def _write_files(study: Study, stages: Collection[Stage], texts: dict[str, str]) -> None:
    complete_params(study.params_file)
    for name, patterns in IGNORED.items():
        path = study.root / name
        lines = path.read_bytes().splitlines() if path.exists() else []
        wanted = (each for pattern in patterns for each in _narrowed(study, pattern, stages, lines))
        lines += [pattern.encode() for pattern in wanted if pattern.encode() not in lines]
        with atomic(path) as partial:
            partial.write_bytes(b"\n".join(lines) + b"\n")
    for name, text in texts.items():
        with atomic(study.root / name) as partial:
            partial.write_bytes(text.encode())


def _narrowed(study: Study, pattern: str, stages: Collection[Stage], present: list[bytes]) -> list[str]:
    """The pattern or, for a folder that holds files of the user's, one for each of the study's own paths in it."""
    outputs = (study.root / path for stage in stages for path in (*stage.cleared, *stage.persistent))
    paths = sorted({*outputs, study.scratch, study.set_aside, study.commands, study.work / DATA_LOCK})
    folder = study.root / pattern.strip("/")
    own = [path.relative_to(study.root).as_posix() for path in paths if folder in path.parents]
    if not own or pattern.encode() in present or listing(study, [folder.name]).keys() == listing(study, own).keys():
        return [pattern]
    return [f"/{path}" for path in own]


@contextmanager
def changing_data(study: Study) -> Iterator[None]:
    """One change at a time, never beside a DVC command, so that each is checked against the last and put under DVC."""
    with FileLock(study.work / DATA_LOCK), dvc_alone(study) as repo:
        protect_data_files(study)
        yield
        repo.scm_context.quiet = True
        repo.add(str(study.data))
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
