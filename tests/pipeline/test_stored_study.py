"""A stored study opens whole, with the package installed from a wheel, and survives faults."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import pytest
from support.studies import REPOSITORY, SCRIPTS, stages_run, stored_study, unactivated

from mammocad.experiments.params import STUDY_FORMAT


def reproduced(root, version=1):
    study = stored_study(root, version)
    study.run("mammocad", "init", ".")
    study.run("dvc", "add", "data")
    study.run("dvc", "repro")
    return study


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return reproduced(tmp_path_factory.mktemp("unbroken") / "study")


def emptied(unbroken, root):
    study = unbroken.copy_to(root)
    for made in ("models", "reports", "mlruns", "registry", ".dvc/cache/runs", "work/prepared", "work/candidates"):
        shutil.rmtree(root / made)
    for made in ("dvc.lock", "mlflow.db"):
        (root / made).unlink()
    return study


def assert_ends_the_same(study, unbroken):
    study.run("dvc", "repro")
    assert study.json("reports/metrics.json") == unbroken.json("reports/metrics.json")
    assert study.champions() == {"mammocad-cascade": 1}
    assert len(study.registry().search_model_versions()) == 1


@pytest.mark.parametrize("version", range(1, STUDY_FORMAT + 1))
def test_a_study_of_each_format_keeps_its_settings_and_data(version, unbroken, tmp_path):
    study = unbroken if version == 1 else reproduced(tmp_path, version)
    metrics = study.json("reports/metrics.json")["cascade"]["synthetic"]
    assert (metrics["patients"], metrics["images"], metrics["masses"]) == (6, 12, 5)
    assert "folds: 2  # few patients" in (study.root / "params.yaml").read_text(encoding="utf-8")
    assert study.json("models/cascade/card.json")["split"].startswith("2-fold")


def test_killing_each_stage_changes_no_result(unbroken, tmp_path):
    study, chance = emptied(unbroken, tmp_path / "study"), random.Random(0)
    for stage in ("prepare", "candidates", "train@cascade", "evaluate", "report", "register"):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        command = [SCRIPTS / "dvc", "repro"]
        with subprocess.Popen(command, cwd=study.root, env=unactivated(), start_new_session=True, **output) as run:
            # An earlier kill may have come so late that this stage is already done.
            if any(stage in stages_run(line) for line in run.stdout):
                time.sleep(chance.uniform(0.3, 2))
                os.killpg(run.pid, signal.SIGKILL)
    assert_ends_the_same(study, unbroken)


def test_writes_that_fail_half_way_change_no_result(unbroken, tmp_path):
    """A limit on file size fails a write as a full disk does, and needs no privileges."""
    study = emptied(unbroken, tmp_path / "study")
    limits = {"prepare": 20_000, "candidates": 4_000, "train@cascade": 4_000, "report": 20_000, "register": 100_000}
    for stage, limit in limits.items():
        command = ["train", "cascade"] if "@" in stage else ["stage", stage]
        failed = subprocess.run(
            [SCRIPTS / "mammocad", *command],
            cwd=study.root,
            capture_output=True,
            encoding="utf-8",
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        assert failed.returncode == 1 and failed.stderr.splitlines()[-1].startswith("Error:"), failed.stderr
        study.run("dvc", "repro", {"candidates": "tune@cascade", "train@cascade": "evaluate"}.get(stage, stage))
    assert_ends_the_same(study, unbroken)


def test_a_wheel_works_outside_the_checkout(tmp_path, with_store, monkeypatch):
    """The environment borrows the libraries of this one, but not the checkout."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=REPOSITORY, check=True
    )
    home = tmp_path / "environment"
    venv.create(home)
    packages, python = Path(sysconfig.get_path("purelib", vars={"base": home})), home / "bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    study = with_store(stored_study(tmp_path / "étude 1"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert study.run(python, "-c", "import mammocad; print(mammocad.__file__)").startswith(str(packages))

    study.run(home / "bin/mammocad", "init", ".")
    study.run("dvc", "add", "data")
    study.run("dvc", "repro", MAMMOCAD_JOBS="2")
    assert (study.root / "work/bin/mammocad").resolve() == home / "bin/mammocad"
    image = min((study.root / "data/synthetic/images").iterdir())
    for model in ("cascade", "starter"):
        answer = study.run(home / "bin/mammocad", "score", image, "--model", model, "--pixel-mm", "0.4", "--json")
        assert '"error": null' in answer and f'"model": "{model}-' in answer
