"""`evaluate` with several models and predictions files, the gate with such a file, and `calibrate`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support.clinics import batch
from support.registry import EVALUATE, cli, json_lines

from mammocad.datasets.store import load_dataset
from mammocad.registry.locate import locate
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.predictions import (
    calibration_outcomes,
    calibration_patients_of,
    frozen_calibration,
    held_out_calibrations,
)

LABELS = [1, 0, 0, 0, 1, 0]


def clinic(folder, seed):
    """Six images of three women, two of them with a cancer."""
    table = pd.read_csv(batch(folder, range(3), seed=seed, patient=f"{seed}-{{n}}", ending="png") / "manifest.csv")
    table.assign(label=LABELS).to_csv(folder / "manifest.csv", index=False)
    return table.path


def succeeds(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.exception or result.output
    return result


def test_a_model_and_a_colleagues_file_are_compared_on_the_same_images(phantom_study, tmp_path):
    paths, theirs = clinic(tmp_path / "south", 1), [0.9, 0.1, 0.5, 0.2, 0.4]
    pd.DataFrame({"path": [*paths[:5], "other.png"], "score": [*theirs, 1]}).to_csv("theirs.csv", index=False)
    command = "evaluate", "--data", tmp_path / "south", "--model", "cascade", "--predictions", "theirs.csv"
    assert paths[5] in str(cli(*command).exception)

    result = succeeds(*command, "--skip-missing", "--out", "out")

    metrics, flat = json.loads(Path("out/metrics.json").read_text()), pd.read_csv("out/predictions.csv")
    assert "line 7: other.png" in result.stderr and paths[5] in result.stderr
    assert metrics["theirs"]["manifest"]["breast_auc"] == pytest.approx(roc_auc_score(LABELS[:5], theirs))
    for name, rows in flat.groupby("model"):
        assert sorted(rows.path) == sorted(paths[:5])
        assert metrics[name]["manifest"]["image_auc"] == pytest.approx(roc_auc_score(rows.label, rows.score))
    paired = pd.read_csv("out/comparisons.csv", index_col="metric").loc["breast_auc"]
    assert paired.baseline_value == pytest.approx(metrics["cascade"]["manifest"]["breast_auc"])
    assert f"{paired.delong_p:.3f}" in result.stdout.split("theirs - cascade")[1]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "version 1, challenger and champion" in page and "theirs − cascade" in page and paths[0] not in page
    assert "<svg" in Path("out/figures/results-manifest.svg").read_text(encoding="utf-8")


def test_files_alone_need_no_study_and_none_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = clinic(tmp_path / "south", 1)
    for folder, scores in (("a", LABELS), ("b", 0)):
        Path(folder).mkdir()
        pd.DataFrame({"path": paths, "score": scores}).to_csv(f"{folder}/predictions.csv", index=False)
    command = "evaluate", "--data", "south", "--predictions", "a/predictions.csv", "--predictions", "b/predictions.csv"
    result = succeeds(*command, "--json")
    aucs = {name: sets["manifest"]["breast_auc"] for name, sets in json.loads(result.stdout).items()}
    assert aucs == {"a/predictions.csv": 1, "b/predictions.csv": 0.5}
    assert "b/predictions.csv is no better than chance" in result.stderr and "a/pred" not in result.stderr
    assert "would be replaced" in str(cli(*command, "--out", "a").exception)


def test_the_gate_holds_a_challenger_to_a_predictions_file(study, trained):
    shutil.copytree(trained.data, study.root / "data")
    cases = load_dataset(study.root / "data/phantom").cases
    study.set_gate("{min_patients: 2}")
    study.register([replace(one, prediction=replace(one.prediction, score=0.5)) for one in trained.outcomes])
    for name, sign in (("better", 1), ("worse", -1)):
        rows = [(case.image, sign * case.malignant) for case in cases]
        pd.DataFrame(rows, columns=["path", "score"]).to_csv(f"{name}.csv", index=False)
    pd.read_csv("worse.csv")[1:].to_csv("short.csv", index=False)

    better, worse, short = (cli("gate", "--baseline", f"{name}.csv") for name in ("better", "worse", "short"))

    assert (better.exit_code, worse.exit_code, short.exit_code) == (1, 0, 2)
    assert ["breast_auc", "1.000", "0.500", "-0.500"] in [line.split()[2:6] for line in better.stdout.splitlines()]
    assert "Not judged, since the baseline has no such figure: tpr_mean" in worse.stdout
    assert "1 of 16 images have no score" in short.stderr
    assert cli("gate", "--baseline", "short.csv", "--skip-missing").exit_code == 0


def test_a_calibrated_challenger_flags_as_asked_and_knows_who_set_its_threshold(phantom_study, tmp_path):
    labels = dict(zip(clinic(north := tmp_path / "north", 1), LABELS, strict=True))
    assert "trained on 2 of these 4" in str(cli("calibrate", "--model", "cascade", "--data", "data/phantom").exception)

    result = succeeds("calibrate", "--model", "cascade", "--data", north, "--specificity", 0.5)

    assert "--model cascade/2" in result.stdout
    assert phantom_study.entry().aliases == {"champion": 1, "challenger": 2}
    old, new = (locate(phantom_study.store, f"cascade/{number}") for number in (1, 2))
    assert (new.manifest.package, new.manifest.prepare) == (old.manifest.package, old.manifest.prepare)
    answers = json_lines(succeeds("score", north, "--model", "cascade/2", "--pixel-mm", 0.6, "--json").stdout)
    assert sum(one["breast_flagged"] for one in answers if not labels[Path(one["file"]).name]) == 2
    assert "was calibrated on 3 of these 3" in str(cli("evaluate", "--data", north, "--model", "cascade/2").exception)
    assert not any(b"1_L_CC" in path.read_bytes() or b'"1-1"' in path.read_bytes() for path in new.files.glob("*.*"))
    held_out = held_out_calibrations(new, EVALUATE).by_patient(calibration_outcomes(new))
    assert len(held_out) == 3 and frozen_calibration(new) not in held_out.values()
    phantom_study.set_gate("{min_patients: 2}")
    assert "is now set for 50% specificity" in succeeds("promote").stdout

    succeeds("calibrate", "--model", "cascade", "--recall-rate", 0.4, "--prevalence", 0.01)
    again = locate(phantom_study.store, "cascade/3")
    assert calibration_outcomes(again) == calibration_outcomes(new)
    assert frozen_calibration(again).intercept < frozen_calibration(new).intercept - 3


def test_a_bare_bundle_is_calibrated_with_todays_code_in_a_study_or_outside(phantom_study, tmp_path, monkeypatch):
    """As `starter` is: without code or predictions. As an exported model is, it is also without its patients."""
    bare = LoggedModel(tmp_path / "bare")
    left_out = shutil.ignore_patterns("outcomes.parquet", "roster.json")
    shutil.copytree(locate(phantom_study.store, "cascade").files, bare.files, ignore=left_out)
    manifest = json.loads((bare.files / "manifest.json").read_text()) | {
        "package": "mammocad",
        "content_hash": "0" * 32,
    }
    (bare.files / "manifest.json").write_text(json.dumps(manifest))
    assert "give --data" in str(cli("calibrate", "--model", bare.folder).exception)

    for seed, options in ((1, ()), (2, ("--hold-out", 0.4))):
        clinic(tmp_path / f"clinic-{seed}", seed)
        result = succeeds("calibrate", "--model", bare.folder, "--data", tmp_path / f"clinic-{seed}", *options)
        assert f"--model cascade-calibrated/{seed}" in result.stdout and "cannot be ruled out" in result.stderr
    second = locate(phantom_study.store, "cascade-calibrated/2")
    assert [values["patients"] for values in second.manifest.metrics.values()] == [2, 1]
    assert len(calibration_outcomes(second)) == len(calibration_patients_of(second).patient_of_file) == 4
    assert "manifest-held-out" in result.stdout
    phantom_study.set_gate("{min_patients: 2}")
    succeeds("gate", "cascade-calibrated")

    registered = second.folder
    monkeypatch.chdir(tmp_path)
    assert "give --out" in str(cli("calibrate", "--model", registered).exception)
    succeeds("calibrate", "--model", registered, "--specificity", 0.7, "--out", "local")
    (answer,) = json_lines(succeeds("score", "clinic-1/1_L_CC.png", "--model", "local", "--json").stdout)
    assert answer["breast_threshold"] == frozen_calibration(LoggedModel(tmp_path / "local")).breast_threshold


@pytest.mark.parametrize("options", ["--specificity 90", "--prevalence nan", "--specificity 0.9 --recall-rate 0.1"])
def test_calibrate_refuses_an_impossible_goal(options):
    assert cli("calibrate", *options.split()).exit_code == 2
