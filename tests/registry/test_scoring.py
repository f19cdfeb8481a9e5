import base64
import csv
import io
import json
import shutil
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydicom import dcmread
from support.registry import EVALUATE, cli, json_lines

from mammocad import api
from mammocad.core.progress import silent
from mammocad.metrics.calibration import fit_calibration
from mammocad.models.table import BUILT_IN
from mammocad.registry.locate import locate
from mammocad.registry.packaging.signature import signature
from mammocad.scoring.answer import RESULT
from mammocad.scoring.exams import score_images
from mammocad.scoring.predictions import predict_cases
from mammocad.scoring.scorer import Scorer

IDENTITY = {"slope": 1.0, "intercept": 0.0}


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_answers_are_the_calibrated_predictions_and_a_bad_file_costs_only_itself(phantom_study, trained):
    Path("broken.dcm").write_bytes(trained.files[0].read_bytes()[:2000])

    result = cli("score", "--model", "cascade", "broken.dcm", trained.files[0], "absent.dcm", "--json")

    broken, good, absent = json_lines(result.stdout)
    calibration = fit_calibration(trained.outcomes[:8], EVALUATE)
    expected = calibration.apply(trained.outcomes[0].prediction)
    assert result.exit_code == 1
    assert good["score"] == pytest.approx(expected.score, abs=1e-5)
    assert [one["box"] for one in good["findings"]] == [list(one.box) for one in expected.findings] != []
    assert [one["marked"] for one in good["findings"]] == [calibration.is_marked(one) for one in expected.findings]
    assert (good["error"], good["laterality"], good["view"]) == (None, trained.outcomes[0].case.laterality, "CC")
    assert good["synthetic"] and "phantoms" in good["warning"] and "phantoms" in result.stderr
    assert broken["error"].startswith("broken.dcm: ") and absent["error"].startswith("absent.dcm: ")
    assert broken.keys() == good.keys() and broken["score"] is None


def test_out_keeps_equal_names_apart_groups_views_and_can_be_repeated(phantom_study, trained):
    for folder, file in zip("abc", trained.files, strict=False):
        Path("scans", folder).mkdir(parents=True)
        shutil.copy(file, Path("scans", folder, "image.dcm"))
    Path("scans/notes.txt").write_text("no image")
    out = Path("scans/results")

    for _ in range(2):
        result = cli("score", "--model", "cascade", "scans", "--out", out, "--heat-maps")
        assert result.exit_code == 0, result.output
        assert len(result.stdout.splitlines()) == 3

    assert len({(out / folder / "image.dcm.overlay.png").read_bytes() for folder in "abc"}) == 3
    assert list((out / "a").glob("*.dcm")) and (out / "a" / "image.dcm.heat.png").is_file()
    scores = [float(row["score"]) for row in rows(out / "images.csv")]
    by_breast = [float(row["score"]) for row in rows(out / "breasts.csv")]
    assert by_breast == pytest.approx([np.mean(scores[:2]), scores[2]], abs=1e-5)
    assert trained.outcomes[0].case.patient not in (out / "breasts.csv").read_text()


def test_out_decodes_each_file_once_and_shows_the_models_own_heat_map(phantom_study, trained, monkeypatch):
    monkeypatch.delattr("mammocad.reporting.results.image_results.read_with_picture")
    assert cli("score", "--model", "cascade", trained.files[0], "--out", "out").exit_code == 0
    (script,) = Path("out/review-files").glob("*.js")
    url = json.loads(script.read_text().partition(" = ")[2].rstrip(";\n"))["heat"]
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))) / 63
    whole = cv2.resize(
        api.load_model("cascade").heat_map(trained.files[0]), shown.shape[::-1], interpolation=cv2.INTER_AREA
    )
    assert max(shown.shape) == 384 and whole.max() > 0.1 and np.abs(shown - whole).max() < 0.2 * whole.max()


def test_the_command_and_the_api_give_an_exam_the_default_fusion(phantom_study, trained):
    files = [trained.files[index] for index in (0, 4, 2, 1)]
    printed = json_lines(cli("score", "--model", "cascade", *files, "--json").stdout)
    model = api.load_model("cascade")

    results, exam = list(model.score_all(files)), model.score_exam([files[0], files[2].read_bytes(), files[3]])

    first, other, opposite, second = (answer["score"] for answer in printed)
    breast = (first + second) / 2
    assert [(one["exam"], one["breast"]) for one in printed] == [(1, 1), (2, 2), (1, 3), (1, 1)]
    assert [one["breast_score"] for one in printed] == [breast, other, opposite, breast]
    assert [one["exam_score"] for one in printed] == [exam.score, other, exam.score, exam.score]
    assert [RESULT.validate_python(one) for one in printed] == results
    assert exam.score == max(breast, opposite)
    assert [(one.score, len(one.images)) for one in exam.breasts] == [(breast, 2), (opposite, 1)]
    assert trained.outcomes[0].case.patient not in str([one | {"file": ""} for one in printed])
    with pytest.raises(api.UserError, match="is empty"):
        model.score_exam([files[0], b""])


def test_a_model_that_sees_exams_is_given_them_whole_wherever_it_runs(study, trained, monkeypatch):
    import mlflow.pyfunc

    monkeypatch.setitem(BUILT_IN, "counter", "support.exam_family:FAMILY")
    monkeypatch.setattr("support.registry.fit_calibration", lambda *given: replace(fit_calibration(*given), **IDENTITY))
    study.register(trained.outcomes[:8], model="counter")
    logged, model = locate(study.store, "counter"), api.load_model("counter")
    order = (0, 4, 2, 1)
    files, cases = [trained.files[index] for index in order], [trained.outcomes[index].case for index in order]
    request = pd.DataFrame({"image": [base64.b64encode(file.read_bytes()).decode() for file in files]})

    printed = json_lines(cli("score", *files, "--model", "counter", "--json", "--out", "out", "--heat-maps").stdout)
    served = mlflow.pyfunc.load_model(str(logged.folder)).predict(request)
    outcomes, _ = predict_cases(logged, list(zip(cases, files, strict=True)), silent)

    for answers in (printed, served, map(asdict, model.score_all(files)), map(asdict, outcomes)):
        scores = np.array([(one["breast_score"], one["exam_score"]) for one in answers])
        assert scores == pytest.approx(np.array([(0.2, 0.3), (0.1, 0.1), (0.1, 0.3), (0.2, 0.3)]), abs=1e-3)
    assert [float(row["score"]) for row in rows(Path("out/breasts.csv"))] == pytest.approx([0.2, 0.1, 0.1], abs=1e-3)
    assert model.score(files[0]).exam_score == pytest.approx(0.1, abs=1e-3)
    kept, _ = model.score_all([api.ImageInput(files[0], exam="a"), api.ImageInput(b"", exam="a")])
    assert (kept.exam_score, kept.exam_failed) == (pytest.approx(0.1, abs=1e-3), 1)


def test_the_installed_code_scores_a_bundle_that_names_it(phantom_study, trained, tmp_path):
    bundle = shutil.copytree(locate(phantom_study.store, "cascade").files, tmp_path / "bundle")
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    (bundle / "manifest.json").write_text(json.dumps(manifest | {"package": "mammocad"}))
    (answer,) = score_images(Scorer(bundle), [api.ImageInput(trained.files[0])])
    assert RESULT.validate_python(answer) == api.load_model("cascade").score(trained.files[0])


def test_the_python_api_agrees_with_the_command(phantom_study, trained, tmp_path, monkeypatch):
    (printed,) = json_lines(cli("score", "--model", "cascade", trained.files[0], "--json").stdout)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAMMOCAD_JOBS", "2")
    model = api.load_model("cascade", study=phantom_study.root)

    from_path, failure, from_bytes = model.score_all([trained.files[0], b"text", trained.files[0].read_bytes()])

    assert from_path.score == from_bytes.score == printed["score"]
    assert asdict(from_path.findings[0])["marked"] == printed["findings"][0]["marked"]
    assert list(from_path.findings[0].box) == printed["findings"][0]["box"]
    assert isinstance(failure, api.UserError)
    assert api.read_image(trained.files[0], pixel_mm=0.3).acquisition.pixel_mm == 0.3


def test_the_heat_map_lies_on_the_files_pixels_whichever_way_the_breast_faces(phantom_study, trained):
    model, mirrored = api.load_model("cascade"), set()
    for file, outcome in zip(trained.files[:8], trained.outcomes, strict=False):
        if masses := outcome.case.lesions_of("mass"):
            heat, frame = model.heat_map(file), api.read_image(file).frame
            _, _, _, peak = cv2.minMaxLoc(heat)
            x0, y0, x1, y1 = masses[0].box
            assert heat.shape == (frame.file_rows, frame.file_columns)
            assert x0 <= peak[0] <= x1 and y0 <= peak[1] <= y1
            mirrored.add(frame.step_x < 0)
    assert mirrored


def test_what_the_header_says_reaches_the_answer_and_the_outputs_stay_out_of_git(phantom_study, trained):
    image = dcmread(trained.files[0])
    image.ImageType = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]
    image.ViewPosition = "CCID"
    image.save_as("scan.dcm")
    subprocess.run(["git", "init", "-q"], check=True)

    run, result = (
        cli("score", "--model", "cascade", "scan.dcm", "--out", "."),
        api.load_model("cascade").score("scan.dcm"),
    )

    (row,) = rows(Path("images.csv"))
    assert "CC implant displaced; implant; synthetic 2-D" in run.stdout and "retrained" not in run.stderr
    assert (result.view, result.implant, result.synthetic_2d) == ("CC implant displaced", True, True)
    assert (row["view"], row["implant"], row["synthetic_2d"]) == ("CC implant displaced", "True", "True")
    assert len(list(Path().glob("scan.dcm.*"))) == 4
    status = subprocess.run(["git", "status", "--porcelain"], check=True, capture_output=True, text=True).stdout
    assert "scan.dcm." not in status and ".csv" not in status and "index.html" not in status and "review-" not in status


def test_the_servers_signature_has_the_answers_fields(phantom_study, trained):
    (answer,) = json_lines(cli("score", "--model", "cascade", trained.files[0], "--json").stdout)
    columns = {column["name"]: column for column in signature().outputs.to_dict()}
    finding = columns["findings"]["items"]["properties"]
    assert list(columns) == list(answer) and finding.keys() == answer["findings"][0].keys()
    assert [columns[name]["type"] for name in ("score", "laterality", "implant")] == ["double", "string", "boolean"]
    assert finding["outline"]["items"]["items"] == finding["box"]["items"] == {"type": "double"}
    assert [name for name, part in finding.items() if not part["required"]] == ["malignancy"]
