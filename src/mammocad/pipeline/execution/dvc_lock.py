"""Keeping DVC out of a study while its data changes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from mammocad.core.errors import UserError
from mammocad.pipeline.study import Study


@contextmanager
def dvc_alone(study: Study) -> Iterator[Any]:
    """Yield the study's DVC repository, which no other DVC command can use meanwhile. Refuse if one is using it."""
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo, lock_repo

    busy = UserError(f"{study.root}: DVC is running here, so nothing was changed; run this again when it has ended")
    try:
        with Repo(str(study.root)) as repo, lock_repo(repo):
            # While a stage's command runs, DVC gives up its lock and only lists the paths that are in use.
            paths_in_use = Path(repo.tmp_dir, "rwlock")
            if any(_is_alive(**holder) for holder in _holders(paths_in_use)):
                raise busy
            paths_in_use.unlink(missing_ok=True)
            yield repo
    except LockError:
        raise busy from None
    except DvcException as error:
        raise UserError(f"{study.root}: dvc failed: {' '.join(str(error).split())}") from error


def _holders(path: Path) -> list[dict[str, Any]]:
    try:
        locks = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # A kill can leave it half written.
        return []
    return [*locks.get("write", {}).values(), *(each for readers in locks.get("read", {}).values() for each in readers)]


def _is_alive(pid: int, cmd: str) -> bool:
    """After a restart, or in a new container, another program may have the id of a DVC that was killed."""
    try:
        return cmd.rpartition(" ")[2] in " ".join(psutil.Process(pid).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
