"""The whole pipeline, through the real DVC and MLflow."""

import json
import re
import shutil
import time

from support.servers import running
from support.studies import REPOSITORY, SCRIPTS, stages_run, unactivated

from mammocad.core.code.fingerprint import PACKAGE

MODELS = ("cascade", "curriculum", "dense")
FIRST_VERSIONS = {f"mammocad-{model}": 1 for model in MODELS}
HALF_SIFTED = """
sift_whole = sift

def sift(picture, *arguments):
    return sift_whole(picture * (np.arange(len(picture)) < len(picture) // 2)[:, None], *arguments)
"""


def test_repro_ends_with_metrics_a_report_and_champions(phantom_study):
    metrics = phantom_study.json("reports/metrics.json")
    assert {model: sets["phantom"]["images"] for model, sets in metrics.items()} == dict.fromkeys(MODELS, 40)
    assert metrics["cascade"]["phantom"]["tpr_mean"] > 0.5
    assert "synthetic" in (phantom_study.root / "reports/report.html").read_text(encoding="utf-8").lower()
    assert phantom_study.champions() == FIRST_VERSIONS


def test_each_trial_is_a_run_nested_in_its_search(phantom_study):
    client = phantom_study.registry()
    runs = client.search_runs([client.get_experiment_by_name("mammocad tuning").experiment_id])
    trials = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    assert len(trials) == len(phantom_study.json("models/cascade/card.json")["trials"]) > 0
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {r.info.run_id for r in runs if r not in trials}


def test_git_tracks_nothing_about_patients(phantom_study):
    tracked = set(phantom_study.run("git", "ls-files").split())
    own = {".dvc/.gitignore", ".dvc/config", ".dvcignore", ".gitignore", "MLproject", "dvc.yaml", "params.yaml"}
    record = r"registry/(\.gitignore|\.gitattributes|\.dvcignore|\w+\.jsonl|\w+/model-[0-9a-f]+\.dvc)"
    assert {name for name in tracked if not re.fullmatch(record, name)} == own | {"data.dvc", "dvc.lock"}
    assert "P001" not in "".join((phantom_study.root / name).read_text(encoding="utf-8") for name in tracked)


def test_the_cache_holds_no_second_copy_of_the_images(phantom_study):
    images = [*phantom_study.root.glob("data/*/images/*"), *phantom_study.root.glob("work/prepared/images/*.npy")]
    assert [path.stat().st_nlink for path in images] == [2] * 80


def test_a_second_repro_trains_nothing_and_refills_a_deleted_store(study_copy):
    (study_copy.root / "mlflow.db").unlink()
    assert stages_run(study_copy.run("dvc", "repro")) == {"fingerprint", "register"}
    assert study_copy.champions() == FIRST_VERSIONS
    assert study_copy.run("git", "status", "--porcelain") == ""


def test_mlflow_run_reproduces_the_study_and_registers_nothing_twice(study_copy):
    log = study_copy.run("mlflow", "run", ".", "--env-manager", "local")
    assert stages_run(log) == {"fingerprint", "register"}
    assert len(study_copy.registry().search_model_versions()) == 3


def test_an_experiment_reruns_only_what_its_parameter_touches(study_copy):
    log = study_copy.run("dvc", "exp", "run", "evaluate", "-S", "++cascade.findings.heat_weight=0.9")
    assert stages_run(log) == {"fingerprint", "tune@cascade", "train@cascade", "evaluate"}
    changed = json.loads(study_copy.run("dvc", "metrics", "diff", "--json"))["reports/metrics.json"]
    assert {name.split(".")[0] for name in changed} == {"cascade"}
    study_copy.run("dvc", "plots", "show")
    assert "false positives per image" in (study_copy.root / "dvc_plots/index.html").read_text(encoding="utf-8")


def test_a_regression_in_sifting_turns_the_ci_gate_red_and_spares_the_networks(study_copy, tmp_path):
    baseline = shutil.copyfile(study_copy.root / "reports/metrics.json", tmp_path / "baseline.json")
    gate = ["mammocad", "gate", "--metrics", "reports/metrics.json", "--baseline", baseline]
    gate += ["--params", REPOSITORY / ".ci/params.yaml"]
    study_copy.run(*gate)

    sifting = shutil.copytree(PACKAGE, tmp_path / "code/mammocad") / "models/cascade/candidates/sifting.py"
    with sifting.open("a") as source:
        source.write(HALF_SIFTED)
    log = study_copy.run("dvc", "repro", "evaluate", PYTHONPATH=str(tmp_path / "code"))
    assert {stage for stage in stages_run(log) if "train" in stage} == {"train@cascade"}
    assert not stages_run(log) & {"prepare", "split", "patches"}
    assert "tpr_mean" in study_copy.run(*gate, status=1)


def test_a_network_search_flows_into_training(study_copy):
    study_copy.set("models", ["dense"])
    study_copy.set("split.method", "holdout")
    study_copy.set("split.validation_fraction", 0.4)
    study_copy.set("tune.dense.trials", 2)
    study_copy.run("dvc", "repro", "tune@dense")
    tuned = study_copy.json("work/tuning/dense.json")
    assert [bool(trial["settings"]) for trial in tuned["trials"]] == [False, True]
    assert None not in [trial["value"] for trial in tuned["trials"]]
    assert tuned["trials"][1]["settings"].keys() == {"learning_rate", "weight_decay"}

    # Which trial wins after so few steps is chance, so the second is made the winner.
    winner = tuned["trials"][1]["settings"]
    path = study_copy.root / "work/tuning/dense.json"
    path.unlink()
    path.write_text(json.dumps(tuned | {"best": {"fold-0": winner, "refit": winner}}))
    study_copy.run("mammocad", "train", "dense")
    assert study_copy.json("models/dense/card.json")["settings"]["dense"]["learning_rate"] == winner["learning_rate"]


def test_a_stage_called_by_hand_refuses_stale_inputs(study_copy):
    study_copy.set("prepare.pixel_mm", 0.3)
    assert "run `dvc repro train@dense`" in study_copy.run("mammocad", "train", "dense", status=1)
    assert (study_copy.root / "models/dense/card.json").exists()


def test_killing_the_networks_training_changes_no_weight(phantom_study, study_copy):
    """The study was trained in one process. One run here has workers, which must change nothing either."""
    for model, jobs in (("curriculum", "2"), ("dense", "1")):
        train = ["repro", "--force", "--single-item", f"train@{model}"]
        fits = study_copy.root / "work/scratch" / model / "fits"
        for sign in ("*/checkpoints/[!.]*", "*/log.json"):
            with running(SCRIPTS / "dvc", *train, cwd=study_copy.root, env=unactivated()) as run:
                while not any(fits.glob(sign)):
                    assert run.poll() is None
                    time.sleep(0.02)
        assert not (study_copy.root / "models" / model).exists()
        study_copy.run("dvc", *train, MAMMOCAD_JOBS=jobs)
    study_copy.run("diff", "--recursive", "models", phantom_study.root / "models")
