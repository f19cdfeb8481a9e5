"""The model inside the package. `python tests/scoring/test_starter.py` records its answers after it is rebuilt."""

import json
import tempfile
from pathlib import Path

import pytest
from support.clinics import batch
from support.layouts import cohort, save_dicom
from support.studies import StudyFolder, command

from mammocad.api import load_model
from mammocad.scoring.predictions import training_patients_of
from mammocad.scoring.starter import STARTER_FOLDER, starter_model

RECORDED = Path(__file__).with_name("starter-answers.json")
pytestmark = pytest.mark.usefixtures("one_worker")


def write_scans(folder):
    for case, phantom in cohort(seed=3, patients=4, pixel_mm=0.3):
        save_dicom(folder / f"{case.image}.dcm", case, phantom)
    return sorted(folder.iterdir())


def answers(folder):
    """Each image's score, its breast's, and its best mass's score and box."""
    rows = {}
    for result in load_model("starter", study=folder).score_all(write_scans(folder)):
        mass = next((finding for finding in result.findings if finding.kind == "mass" and finding.score > 0.7), None)
        scores = [result.score, result.breast_score, *([mass.score] if mass else [])]
        rows[Path(result.file).stem] = [
            [round(score, 3) for score in scores],
            list(map(round, mass.box if mass else ())),
        ]
    return rows


def test_its_answers_on_phantoms_stay_as_recorded(tmp_path):
    """Processors with and without bfloat16 round differently, and the tolerances allow for that alone."""
    found, recorded = answers(tmp_path), json.loads(RECORDED.read_bytes())
    assert found.keys() == recorded.keys() and any(box for _, box in recorded.values())
    for image, (scores, box) in recorded.items():
        assert found[image] == [pytest.approx(scores, abs=0.02), pytest.approx(box, abs=4)], image


def test_it_scores_offline_outside_any_study_says_so_and_leaves_nothing(tmp_path):
    file = write_scans(tmp_path)[0]
    before = set(tmp_path.iterdir())
    done = command(tmp_path, "mammocad", "score", file.name, "--json", HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path / "no"))
    assert done.returncode == 0 and "the starter model is used" in done.stderr
    assert '"model": "starter-' in done.stdout and set(tmp_path.iterdir()) == before


def test_it_is_small_credits_its_data_and_holds_no_picture_or_prediction():
    files = {path.relative_to(STARTER_FOLDER).as_posix(): path for path in STARTER_FOLDER.rglob("*.*")}
    assert sum(path.stat().st_size for path in files.values()) < 25e6
    assert not [name for name in files if name.endswith(".parquet")]
    assert [(info.name, "CC BY 3.0" in info.credit) for info in starter_model().manifest.datasets] == [("cbis", True)]
    patients = training_patients_of(starter_model())
    assert not patients.sketches and len(patients.sketch_hashes) == len(patients.patient_of_file) == 1231


def test_evaluate_refuses_its_training_patients_by_their_numbers(tmp_path):
    films = batch(tmp_path / "films", range(3), ending="png", patient="P_{n:05}")
    message = StudyFolder(tmp_path).run("mammocad", "evaluate", "--data", films, "--name", "cbis", status=1)
    assert "overlap: the model starter trained on 1 of these 3 patients" in message


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = [f"{json.dumps(image)}: {json.dumps(row)}" for image, row in answers(Path(scratch)).items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
