"""Telling a stage's own files from others among its outputs, all of which DVC deletes before it runs the stage."""

import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from ruamel.yaml import YAML

from mammocad.core.errors import UserError
from mammocad.core.settings.editing import read_yaml
from mammocad.core.storage import read_json, write_json
from mammocad.pipeline.execution.dvc_file import Stage
from mammocad.pipeline.study import Study

Listing = dict[str, tuple[int, int]]
"""Each file's size and time of change, by its path within the study."""

LITTER = (".partial-", ".DS_Store")


def listing(study: Study, paths: Iterable[str]) -> Listing:
    """The files at or under these paths. A link counts as a file."""
    found = {}
    waiting = [path for path in paths if os.path.lexists(study.root / path)]
    while waiting:
        path = waiting.pop()
        status = (study.root / path).lstat()
        if stat.S_ISDIR(status.st_mode):
            names = (child.name for child in (study.root / path).iterdir())
            waiting += [f"{path}/{name}" for name in names if not name.startswith(LITTER)]
        else:
            found[path] = status.st_size, status.st_mtime_ns
    return found


@contextmanager
def noting_outputs(study: Study, stage: Stage) -> Iterator[None]:
    """Note what the block writes, or that it did not finish: DVC knows neither of a stage that is called by hand."""
    unfinished = _unfinished_file(study, stage)
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    unfinished.touch()
    yield
    write_json(unfinished.with_suffix(".json"), listing(study, stage.cleared), Listing)
    unfinished.unlink(missing_ok=True)


def protect_user_files(
    study: Study, stages: Collection[Stage], note: Callable[[str], None], *, may_refuse: bool = True
) -> None:
    """Refuse to go on while these stages' outputs hold a file that they did not write.

    An output that was edited, and whatever an unfinished stage left, is moved to work/set-aside instead, as is every
    such file unless `may_refuse`. `note` is told of that.
    """
    foreign: list[str] = []
    unsure: list[str] = []
    for stage, path, is_output in _unaccounted(study, stages):
        is_unsure = is_output or not may_refuse or _unfinished_file(study, stage).exists()
        (unsure if is_unsure else foreign).append(path)
    if foreign:
        raise in_the_way(study, foreign)
    if unsure:
        study.set_aside.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{date.today()}-", dir=study.set_aside))
        for path in unsure:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(study.root / path, folder / path)
        note(f"Moved {_listed(unsure)} to {folder}: DVC would delete them, and they may be yours")


def protect_data_files(study: Study) -> None:
    """Refuse an import while a file that was put there by hand lies where the import tidies up."""
    from mammocad.datasets.store import HEADER, IMAGES, load_datasets

    foreign = []
    for dataset in load_datasets(study.data):
        folder = dataset.root.relative_to(study.root).as_posix()
        own = {HEADER, *(case.path for case in (*dataset.cases, *dataset.set_aside))}
        for path in listing(study, [folder if dataset.info.synthetic else f"{folder}/{IMAGES}"]):
            name = path.removeprefix(f"{folder}/")
            # A killed import leaves tables, and images named by their hash.
            if name not in own and not re.fullmatch(rf"[^/]+\.parquet|{IMAGES}/[0-9a-f]{{64}}\.\w+", name):
                foreign.append(path)
    if foreign:
        raise in_the_way(study, foreign, "changing the data")


def in_the_way(study: Study, paths: Collection[str], action: str = "`dvc repro`") -> UserError:
    """The error for a user's files that `action` would delete."""
    return UserError(
        f"{study.root}: {action} would delete {_listed(paths)}, which mammocad did not write; "
        "move them elsewhere and run this again"
    )


def _listed(paths: Collection[str]) -> str:
    return ", ".join(sorted(paths)[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


def _unfinished_file(study: Study, stage: Stage) -> Path:
    return study.scratch / "outputs" / f"{stage.name}.unfinished"


def _unaccounted(study: Study, stages: Iterable[Stage]) -> Iterator[tuple[Stage, str, bool]]:
    """Files that neither their stage nor DVC wrote as they are, and whether either wrote a file of that name."""
    recorded: dict[str, str] | None = None
    for stage in stages:
        if stage.name == "fingerprint":  # Every stage writes among its outputs, and DVC keeps no copy of them.
            continue
        notes = _unfinished_file(study, stage).with_suffix(".json")
        written = read_json(notes, Listing) if notes.exists() else {}
        for path, state in listing(study, stage.cleared).items():
            if written.get(path) == state or _is_link_to_cache(study.root / path):
                continue
            recorded = _recorded(study) if recorded is None else recorded
            if path not in recorded or recorded[path] != _md5(study.root / path):
                yield stage, path, path in written or path in recorded


def _is_link_to_cache(path: Path) -> bool:
    """DVC makes its hard links read-only, and deleting one loses nothing."""
    status = path.lstat()
    return status.st_nlink > 1 and not status.st_mode & stat.S_IWUSR


def _recorded(study: Study) -> dict[str, str]:
    """The MD5 of each file that dvc.lock has as an output. DVC is slow to import, so it is asked last."""
    if not (lock := study.root / "dvc.lock").exists():
        return {}
    from dvc.repo import Repo

    stages = (read_yaml(lock, YAML(typ="safe")) or {}).get("stages", {}).values()
    hashes = {out["path"]: out.get("md5", "") for stage in stages for out in stage.get("outs", ())}
    with Repo(str(study.root)) as repo:
        for folder, md5 in list(hashes.items()):
            if md5.endswith(".dir") and (index := Path(repo.cache.local.oid_to_path(md5))).exists():
                hashes |= {f"{folder}/{file['relpath']}": file["md5"] for file in json.loads(index.read_bytes())}
    return hashes


def _md5(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
