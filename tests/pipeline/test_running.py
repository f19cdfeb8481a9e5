"""Inputs that change under a running stage."""

import os
import shutil

import pytest
from support.package_copy import break_definition, package_copy, reword, rewrite
from support.studies import REPOSITORY, stored_study
from support.toy_family import ToyTrainer
from typer.testing import CliRunner

from mammocad.cli.main import app
from mammocad.core.errors import UserError
from mammocad.experiments.spec import ModelSpec
from mammocad.pipeline.execution.running import confirm_trained_code, running
from mammocad.pipeline.params_file import complete_params
from mammocad.pipeline.stages import fingerprint as fingerprints
from mammocad.pipeline.study import Study


def mammocad(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    study = stored_study(tmp_path_factory.mktemp("running") / "study")
    shutil.copyfile(REPOSITORY / "dvc.yaml", study.root / "dvc.yaml")
    complete_params(study.root / "params.yaml")
    study.set("models", ["dense"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study.root)
        for stage in ("fingerprint", "split", "prepare", "patches"):
            mammocad("stage", stage)
    return study


@pytest.fixture
def study(prepared, tmp_path, monkeypatch):
    copy = prepared.copy_to(tmp_path / "study")
    monkeypatch.chdir(copy.root)
    return copy


@pytest.fixture
def train(study, tmp_path, monkeypatch):
    """Train a toy, doing something in its last fit. Returns the number of fits so far."""
    fits = []

    def run(during=lambda: None):
        def trainer(spec, overrides, checkpoints=None, threads=1):
            fits.append(checkpoints)
            if len(fits) == 3:
                during()
            return ToyTrainer(spec.settings(overrides).learning_rate, tmp_path)

        monkeypatch.setattr(ModelSpec, "trainer", trainer)
        monkeypatch.setattr(ModelSpec, "workers", lambda spec: 1)
        mammocad("train", "dense")
        return len(fits)

    return run


def test_settings_saved_during_training_give_no_model_and_cost_no_fit_once_put_back(study, train):
    with pytest.raises(UserError, match=r"train@dense: its settings in params\.yaml changed while it ran"):
        train(lambda: study.set("dense.learning_rate", 0.5))
    assert not (study.root / "models/dense").exists()
    study.set("dense.learning_rate", 0.001)
    assert train() == 3
    assert study.json("models/dense/card.json")["settings"]["dense"]["learning_rate"] == 0.001


def test_other_settings_comments_and_a_new_note_do_not_stop_training(study, train, tmp_path):
    def meddle():
        study.set("curriculum.effort", 2)
        reword(code / "models/dense/training.py")
        (study.root / "models/dense").mkdir(parents=True)
        (study.root / "models/dense/notes.txt").write_text("mine")

    with package_copy(tmp_path) as code:
        train(meddle)
    assert (study.root / "models/dense/card.json").exists()
    assert [path.read_text() for path in study.root.glob("work/set-aside/*/models/dense/*")] == ["mine"]


def test_code_edited_during_training_keeps_only_the_fits_from_before(study, train, tmp_path):
    def edit():
        for path in (study.root / "work/scratch/dense").rglob("*"):
            os.utime(path, (0, 0))  # File times are too coarse to order fits as quick as these.
        break_definition(code / "models/dense/training.py", "DenseTrainer")

    with package_copy(tmp_path) as code:
        original = (code / "models/dense/training.py").read_text(encoding="utf-8")
        with pytest.raises(UserError, match="its code changed"):
            train(edit)
        rewrite(code / "models/dense/training.py", original)
        assert train() == 4


@pytest.mark.parametrize(
    ("stage", "key", "value"),
    [
        ("split", "split.seed", 5),
        ("prepare", "prepare.pixel_mm", 0.5),
        ("candidates", "models", ["cascade"]),
        ("patches", "patches.per_image", 9),
        ("tune@dense", "tune.dense.trials", 2),
        ("evaluate", "evaluate.resamples", 150),
        ("report", "evaluate.resamples", 150),
    ],
)
def test_every_stage_notices_its_settings(study, stage, key, value):
    with pytest.raises(UserError, match="its settings"), running(Study(study.root), stage, print):
        study.set(key, value)


def test_a_stage_notices_its_files(study):
    image = min((study.root / "data/synthetic/images").iterdir())
    with pytest.raises(UserError, match=f"{image.name} changed"), running(Study(study.root), "prepare", print):
        image.unlink()


def fingerprint_files(study):
    fingerprints.run(Study(study.root))
    return {(path.stem, path.read_text()) for path in (study.root / "work/code").iterdir()}


def test_pretrained_weights_are_an_input_of_tuning_and_training(study, tmp_path):
    weights = tmp_path / "model.safetensors"
    weights.write_text("first")
    study.set("dense.weights", str(tmp_path))
    before = fingerprint_files(study)
    with pytest.raises(UserError, match="its pretrained weights"), running(Study(study.root), "train@dense", print):
        weights.write_text("second")
    assert {name for name, _ in fingerprint_files(study) - before} == {"tune-dense", "train-dense"}


def test_a_change_too_late_for_the_stage_to_see_changes_its_fingerprint(study):
    before = fingerprint_files(study)
    study.set("dense.learning_rate", 0.5)
    shutil.copytree(study.root / "data/synthetic", study.root / "data/second")
    changed = {name for name, _ in fingerprint_files(study) - before}
    assert changed == {"tune-dense", "train-dense", "split", "prepare", "report"}


def test_images_prepared_under_other_settings_are_not_trained_on(study, train):
    study.set("prepare.pixel_mm", 0.5)
    mammocad("stage", "patches")
    with pytest.raises(UserError, match="out of date"):
        train()


def test_a_model_is_not_registered_with_code_that_did_not_train_it(study, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_STAGE", "register")
    with package_copy(tmp_path) as code:
        confirm_trained_code(Study(study.root))
        break_definition(code / "models/dense/training.py", "DenseTrainer")
        with pytest.raises(UserError, match="the code of train@dense has changed"):
            confirm_trained_code(Study(study.root))
