"""Each archive holds a cascade as that format's release logged it, a phantom image, and the answer it gave then."""

import csv
import json
import zipfile
from pathlib import Path

import cv2
import pytest
from support.registry import cli, json_lines

from mammocad import api
from mammocad.core.progress import silent
from mammocad.scoring.answer import RESULT
from mammocad.scoring.bundle import FORMAT_VERSION, LoggedModel
from mammocad.scoring.predictions import logged_outcomes, predict_cases, training_patients_of


def unpacked(version, folder):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / f"model-format-{version}.zip") as archive:
        archive.extractall(folder)
    return LoggedModel(folder / "model"), json.loads((folder / "answer.json").read_bytes())


@pytest.mark.filterwarnings("ignore:.*old breast mask")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_format_still_answers_and_can_be_gated(version, tmp_path):
    model, then = unpacked(version, tmp_path)

    result = api.load_model(str(model.folder), study=tmp_path).score(tmp_path / "image.png", pixel_mm=then["pixel_mm"])

    assert model.manifest.format_version == version
    assert result.score == pytest.approx(then["score"], abs=0.02)
    assert result.findings[0].box == pytest.approx(then["findings"][0]["box"], abs=3)
    outcomes = logged_outcomes(model)
    assert len(outcomes) == 8 and len(training_patients_of(model).seen([row.case for row in outcomes])) == 2


@pytest.mark.filterwarnings("ignore:.*old breast mask")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_format_gives_breast_and_exam_scores(version, tmp_path, monkeypatch):
    _, then = unpacked(version, tmp_path)
    monkeypatch.chdir(tmp_path)
    pixels, names = (
        cv2.imread("image.png", cv2.IMREAD_UNCHANGED),
        ("7_L_CC.png", "8_L_CC.png", "7_L_MLO.png", "7_R_CC.png"),
    )
    for step, name in enumerate(names):
        cv2.imwrite(name, cv2.resize(pixels, None, fx=1 + step / 10, fy=1))

    printed = json_lines(cli("score", *names, "--model", "model", "--pixel-mm", then["pixel_mm"], "--json").stdout)
    results = api.load_model("model", study=tmp_path).score_all(names, pixel_mm=then["pixel_mm"])

    cc, other, mlo, right = scores = [answer["score"] for answer in printed]
    left = (cc + mlo) / 2
    exam = max(left, right)
    assert len(set(scores)) == 4
    assert [(one["exam"], one["breast_score"], one["exam_score"]) for one in printed] == [
        (1, left, exam),
        (2, other, other),
        (1, left, exam),
        (1, right, exam),
    ]
    assert list(results) == [RESULT.validate_python(answer) for answer in printed]


def test_a_model_with_the_old_mask_asks_to_be_retrained_wherever_it_scores(tmp_path, monkeypatch, capsys):
    model, then = unpacked(1, tmp_path)
    monkeypatch.chdir(tmp_path)

    run = cli("score", "image.png", "--model", "model", "--pixel-mm", then["pixel_mm"], "--json", "--out", "out")
    with pytest.warns(UserWarning, match="should be retrained"):
        result = api.load_model("model", study=tmp_path).score("image.png", pixel_mm=then["pixel_mm"])
    predict_cases(model, [(logged_outcomes(model)[0].case, tmp_path / "image.png")], silent)

    (answer,), (row,) = json_lines(run.stdout), csv.DictReader(Path("out/images.csv").read_text().splitlines())
    assert run.exit_code == 0 and run.stderr.count("should be retrained") == 1
    assert "should be retrained" in capsys.readouterr().err
    assert answer["warning"] == result.warning == row["warning"]
    assert "should be retrained" in result.warning and "phantoms" in result.warning
    assert (answer["implant"], result.synthetic_2d, row["implant"]) == (None, None, "")
