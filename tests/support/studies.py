"""Studies driven as a user drives them: through the installed commands, with the environment not activated."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

SCRIPTS = Path(sysconfig.get_path("scripts"))
REPOSITORY = Path(__file__).parents[2]
SMALL = {
    "split": {"folds": 2},
    "curriculum": {"effort": 0.05},
    "dense": {"effort": 0.05},
    "tune": {"cascade": {"trials": 2, "quick_trials": 1}},
    "evaluate": {"resamples": 100},
}
CASCADE_ONLY = SMALL | {"models": ["cascade"], "tune": {"cascade": {"trials": 0}}}


def unactivated(**variables):
    path = [folder for folder in os.environ["PATH"].split(os.pathsep) if Path(folder) != SCRIPTS]
    return os.environ | {"PATH": os.pathsep.join(path)} | variables


def command(folder, program, *arguments, **variables):
    executable = SCRIPTS / program if (SCRIPTS / program).exists() else program
    return subprocess.run(
        [executable, *arguments], cwd=folder, env=unactivated(**variables), capture_output=True, encoding="utf-8"
    )


def stages_run(log):
    return set(re.findall(r"Running stage '([\w@-]+)'", log))


@dataclass(frozen=True)
class StudyFolder:
    root: Path

    @classmethod
    def create(cls, root, settings):
        root.mkdir(parents=True)
        YAML().dump(settings, root / "params.yaml")
        study = cls(root)
        study.run("mammocad", "init", ".")
        return study

    def run(self, *arguments, status=0, **variables):
        """Both output streams of a command that must end with this status, and without a traceback."""
        done = command(self.root, *arguments, **variables)
        output = done.stdout + done.stderr
        assert done.returncode == status, output
        assert "Traceback" not in output, output
        return output

    def set(self, key, value):
        yaml = YAML()
        branch = document = yaml.load(self.root / "params.yaml")
        *parents, last = key.split(".")
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[last] = value
        yaml.dump(document, self.root / "params.yaml")

    def commit(self):
        self.run("git", "config", "user.name", "Test")
        self.run("git", "config", "user.email", "test@example.org")
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Reproduce")

    def copy_to(self, root):
        return StudyFolder(shutil.copytree(self.root, root, symlinks=True))

    def json(self, path):
        return json.loads((self.root / path).read_bytes())

    def registry(self):
        from mlflow import MlflowClient

        uri = f"sqlite:///{self.root / 'mlflow.db'}"
        return MlflowClient(uri, uri)

    def champions(self):
        return {model.name: int(model.aliases["champion"]) for model in self.registry().search_registered_models()}


def stored_study(root, version=1):
    """A study's settings and data, as that format's release stored them: 12 phantom views, 5 masses, two folds."""
    shutil.unpack_archive(REPOSITORY / f"tests/pipeline/stored/study-format-{version}.zip", root)
    return StudyFolder(root)


def meaning(params):
    """Every setting, whether the file gives it or leaves it to its default."""
    sections = {name: params.section(name).model_dump(mode="json") for name in (*params.families, *params.caches)}
    searches = {name: params.search(name).model_dump(mode="json") for name in params.families}
    return params.model_dump(mode="json") | sections | {"tune": searches}
