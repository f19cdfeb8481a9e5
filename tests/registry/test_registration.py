import json
import shutil
from dataclasses import replace

import pytest
from support import outcomes as made_up
from support.registry import EVALUATE, SmallStudy, cli, json_lines, nudged

from mammocad.core.errors import UserError
from mammocad.experiments.card import Trial
from mammocad.metrics.summary import summarise
from mammocad.promotion import champions as promotion
from mammocad.registry import registration
from mammocad.registry.journal.file import Journal
from mammocad.registry.locate import locate
from mammocad.registry.store import open_store
from mammocad.registry.tracking import MODELS, TUNING, git_commit, trial_logger
from mammocad.scoring.bundle import FORMAT_VERSION, LoggedModel
from mammocad.scoring.predictions import logged_outcomes

GOOD = made_up.study(20)
PHANTOMS = made_up.study(10, dataset="phantom")


def test_a_run_holds_settings_curves_metrics_files_and_origin(study, monkeypatch):
    for step in (["init"], ["add", "params.yaml"], ["commit", "-m", "Start"]):
        study.git(*step)
    commit = study.git("rev-parse", "HEAD").strip()
    (study.root / "report.html").write_text("<p>report</p>")
    monkeypatch.setenv("MLFLOW_RUN_ID", "f" * 32)

    study.register(GOOD, artifacts=[study.root / "report.html"])

    client, version = study.store.client, study.entry().versions[1]
    run = client.get_run(version.run_id)
    assert (run.info.status, run.info.run_name) == ("FINISHED", "cascade v1, set")
    assert [row.dataset.name for row in run.inputs.dataset_inputs] == ["set"]
    assert run.data.params["cascade.depth"] == "3"
    assert run.data.tags["mlflow.source.git.commit"] == commit
    assert run.data.tags["mlflow_project_run"] == "f" * 32
    for name, value in summarise(GOOD, EVALUATE)["set"].items():
        assert run.data.metrics[f"set/{name}"] == value
    curve = client.get_metric_history(version.run_id, "training/refit/loss")
    assert [(point.step, point.value) for point in curve] == [(0, 0.9), (10, 0.4)]
    assert {file.path for file in client.list_artifacts(version.run_id)} == {"calibration.json", "model", "report.html"}
    (listed,) = json_lines(cli("versions", "--json").stdout)[0]["versions"]
    assert (listed["commit"], listed["verdict"]) == (commit, "first version")
    assert listed["data_hash"] == run.data.tags["data_hash"]
    (study.root / "params.yaml").write_text("seed: 1\n")
    assert git_commit(study.root) == f"{commit}-dirty"


def test_the_same_model_adds_nothing_and_another_is_only_challenger(study):
    first, again = study.register(GOOD), study.register(GOOD)
    second = study.register(nudged(GOOD, 1), settings={"cascade": {"depth": 4}})

    assert [(one.version, one.is_new, one.is_champion) for one in (first, again, second)] == [
        (1, True, True),
        (1, False, True),
        (2, True, False),
    ]
    assert study.entry().aliases == {"champion": 1, "challenger": 2}
    assert len(study.store.client.search_runs([study.store.client.get_experiment_by_name(MODELS).experiment_id])) == 2
    assert "cascade.depth=4" in cli("versions").stdout


def test_real_data_displaces_phantoms_for_good(study):
    study.register(PHANTOMS)
    study.register(PHANTOMS, model="dense")
    assert locate(study.store).manifest.model == "starter"

    assert study.register(GOOD).is_champion
    assert not study.register(nudged(PHANTOMS, 1)).is_champion

    assert locate(study.store).manifest.model == "cascade"
    assert cli("gate", "cascade").exit_code == 2
    assert cli("promote", "cascade", "--force", "--reason", "testing").exit_code == 2
    assert cli("rollback", "cascade").exit_code == 2
    assert study.champion() == 2


@pytest.mark.parametrize(
    ("module", "step", "model", "said"),
    [
        (registration, "save_pyfunc", "cascade@challenger", "not registered"),
        (promotion, "set_champion", None, "no model has a champion"),
    ],
)
def test_an_interrupted_registration_is_not_taken_as_whole(study, monkeypatch, module, step, model, said):
    def disk_full(*arguments):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(module, step, disk_full)
        study.register(GOOD)
    with pytest.raises(UserError, match=said):
        locate(study.store, model)

    study.register(GOOD)
    assert list(study.entry().versions) == [1]
    assert study.entry().aliases == {"champion": 1, "challenger": 1}


def test_nothing_logged_names_a_patient_a_file_or_a_date(study):
    def planted(case):
        secrets = {"patient": f"SECRET{case.patient}", "image": f"SECRET{case.image}", "path": "SECRET.dcm"}
        return replace(case, exam="SECRET-2010-05-01", **secrets)

    outcomes = [replace(row, case=planted(row.case)) for row in GOOD]
    study.register(outcomes)

    files = [
        study.store.database,
        *(path for name in ("mlruns", "registry") for path in (study.root / name).rglob("*") if path.is_file()),
    ]
    assert not [path for path in files if b"SECRET" in path.read_bytes()]
    logged = logged_outcomes(locate(study.store))
    assert "SECRET" not in repr(logged)
    assert summarise(logged, EVALUATE) == summarise(outcomes, EVALUATE)


def test_a_moved_study_finds_its_models_and_logs_in_its_new_place(study, tmp_path):
    study.register(GOOD)
    moved = SmallStudy(tmp_path / "moved here", study.weights)
    shutil.move(study.root, moved.root)

    assert locate(moved.store).folder.is_relative_to(moved.root)
    moved.register(nudged(GOOD, 1))

    client = moved.store.client
    assert client.list_artifacts(moved.entry().versions[1].run_id, "model")
    assert client.get_model_version_download_uri("mammocad-cascade", "1").startswith(moved.root.as_uri())
    assert locate(moved.store, "cascade@challenger").folder.is_relative_to(moved.root)
    assert not study.root.exists()


def test_the_store_is_the_one_named_or_that_of_a_queued_experiments_study(study, tmp_path, monkeypatch):
    queued = study.root / ".dvc" / "tmp" / "exps" / "tmp1"
    monkeypatch.setenv("DVC_ROOT", str(study.root))
    assert open_store(queued).database == study.root / "mlflow.db"
    assert open_store(tmp_path).database == tmp_path / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/team/runs.db")
    assert open_store(queued).database == tmp_path / "team" / "runs.db"


def test_models_are_found_by_any_name(study):
    study.register(GOOD)
    study.register(nudged(GOOD, 1))
    first, second = locate(study.store), locate(study.store, "cascade/2")
    run = study.entry().versions[1].run_id

    assert first != second
    for name in ("cascade", "models:/mammocad-cascade@champion", "cascade/1", str(first.folder), f"runs:/{run}/model"):
        assert locate(study.store, name).manifest == first.manifest
    for name in ("cascade@challenger", "models:/mammocad-cascade/latest"):
        assert locate(study.store, name) == second
    for name in ("dense", "cascade/7", "models:/x' OR '1'='1@champion", "resnet"):
        with pytest.raises(UserError, match=r"not registered|no such model"):
            locate(study.store, name)
    assert "no such model" in cli("gate", "x' OR name != '").stderr


def test_lost_files_come_back_from_the_other_copy_or_with_the_same_model(study):
    first = study.register(GOOD)
    shutil.rmtree(study.store.artifact_root)
    assert locate(study.store).folder.is_relative_to(study.root / "registry")
    shutil.rmtree(study.root / "registry" / "cascade")
    with pytest.raises(UserError, match=r"version 1: its files are not here\. `dvc pull`"):
        locate(study.store)

    study.register(nudged(GOOD, 1))
    refused = cli("promote")
    assert refused.exit_code == 2 and "they are lost" in refused.stdout

    assert (study.register(GOOD).version, locate(study.store).manifest.content_hash) == (1, first.content_hash)
    assert cli("promote", "cascade", "--version", "2").exit_code == 0


def test_metrics_follow_the_evaluate_settings(study):
    for settings in (EVALUATE.model_copy(update={"mass_free_fpi": True}), EVALUATE.model_copy(update={"seed": 1})):
        registered, expected = study.register(GOOD, evaluate=settings), summarise(GOOD, settings)
        journal = Journal.read(study.root, "cascade")
        version, recorded = study.entry().versions[1], journal.registered.versions[1]

        assert registered.version == 1
        assert version.metrics == recorded.metrics == expected
        assert locate(study.store).manifest.metrics == LoggedModel(journal.folder(version)).manifest.metrics == expected
        assert f"{expected['set']['breast_auc_low']:.3f}" in version.description


def test_a_later_format_is_refused(study):
    study.register(GOOD)
    path = locate(study.store).files / "manifest.json"
    path.write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match=f"format {FORMAT_VERSION + 1} needs a newer mammocad"):
        locate(study.store)


def test_trials_are_nested_in_their_search(study):
    with trial_logger(study.root, "cascade", "fold-1"):
        pass
    with trial_logger(study.root, "cascade", "fold-0") as log:
        log(Trial("fold-0", 0, {"last.c": 2.0}, 0.7, 1.5))
        log(Trial("fold-0", 1, {"last.c": 0.5}, None))

    client = study.store.client
    runs = {run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name(TUNING).experiment_id])}
    assert set(runs) == {"cascade search, fold-0", "trial 0", "trial 1"}
    assert runs["trial 0"].data.tags["mlflow.parentRunId"] == runs["cascade search, fold-0"].info.run_id
    assert (runs["trial 0"].data.params, runs["trial 0"].data.metrics["objective"]) == ({"last.c": "2.0"}, 0.7)
    assert runs["trial 1"].data.tags["state"] == "pruned"
