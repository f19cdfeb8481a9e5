"""Running git and DVC in a study."""

import os
import subprocess
import sys

from mammocad.core.errors import UserError
from mammocad.pipeline.study import Study


def git(study: Study, *arguments: str) -> None:
    """Run git in the study."""
    _run(study, "git", ["git", *arguments])


def dvc(study: Study, *arguments: str, shown: bool = False) -> None:
    """Run this environment's DVC in the study. Unless it is `shown`, its output is only seen in an error."""
    _run(study, "dvc", [sys.executable, "-m", "dvc", *arguments], shown)


def _run(study: Study, tool: str, command: list[str], shown: bool = False) -> None:
    environment = {**os.environ, "DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(
        command, cwd=study.root, env=environment, capture_output=not shown, text=True, errors="replace"
    )
    if done.returncode:
        raise UserError(f"{study.root}: {tool} failed: {' '.join((done.stderr or done.stdout or 'see above').split())}")
