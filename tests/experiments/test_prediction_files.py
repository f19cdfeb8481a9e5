from dataclasses import replace

import pytest
from support.outcomes import outcome, study
from support.reports import SETTINGS, evaluation

from mammocad.core.errors import UserError
from mammocad.core.records import Finding, Prediction
from mammocad.datasets.marks.shapes import box
from mammocad.experiments.prediction_files.reading import read_predictions
from mammocad.metrics.summary import measure
from mammocad.reporting.flat_tables import write_predictions

PATHS = ("images/a.png", "p1/LCC.dcm", "p2/LCC.dcm", "images/12.png")
CASES = [replace(outcome(path).case, path=path) for path in PATHS]


def read(folder, text, cases=CASES):
    (folder / "theirs.csv").write_text(text, encoding="utf-8")
    (table,) = read_predictions(folder / "theirs.csv", cases)
    return table


def scores(table):
    return {image: prediction.score for (_, image), (prediction, _) in table.by_image.items()}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *((name, "images/a.png") for name in ("images/a.png", "a.png", "./images/A.PNG", "a", "a.dcm", "/their/a.png")),
        (r"C:\export\p2\LCC.dcm", "p2/LCC.dcm"),
        ("12.0", "images/12.png"),
    ],
)
def test_an_image_is_found_however_a_colleague_names_it(tmp_path, name, meant):
    assert scores(read(tmp_path, f"path,score\n{name},0.25\n")) == {meant: 0.25}


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffRun 7\r\n\r\nFile name;Score\r\na.png;0,25\r\n12.png;1,5E-12\r\np1/LCC.dcm;80%\r\np2/LCC.dcm;-3\r\n"
    assert list(scores(read(tmp_path, text)).values()) == [0.25, 1.5e-12, 0.8, -3]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("LCC.dcm,0.1", "line 2: 'LCC.dcm' fits 2 images"),
        ("a.png,0.1\nimages/a.png,0.2", "line 3: score differs from line 2"),
        ("a.png,high", "line 2: score is 'high'"),
        ("a.png,inf", "line 2: score is 'inf'"),
        ("a.png,0.1,mass,1,2,3,", "line 2: y1 is empty"),
        ("a.png,0.1,mass,0.1,0.2,0.3,0.4", "in pixels"),
        ("a.png,0.1,asymmetry,1,2,3,4", "expected mass or calcification"),
    ],
)
def test_a_row_that_cannot_be_trusted_is_named(tmp_path, rows, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, f"path,score,kind,x0,y0,x1,y1\n{rows}\n")


def test_missing_and_unknown_rows_are_named(tmp_path):
    table = read(tmp_path, "path,score\na.png,0.1\np9/LCC.dcm,0.2\n12.png,NaN\np1/LCC.dcm,0.3\n")
    with pytest.raises(
        UserError, match=r"2 of 4 images have no score; --skip-missing.*\n  p2/LCC.dcm\n  images/12.png"
    ):
        table.gaps(CASES, skip_missing=False)
    unknown, missing = table.gaps(CASES, skip_missing=True)
    assert unknown.endswith("line 3: p9/LCC.dcm") and missing.endswith("p2/LCC.dcm\n  images/12.png")


def test_boxes_are_findings_and_a_row_without_one_scores_the_image(tmp_path):
    rows = "a.png,0.3,,1,2,30,40\na.png,0.6,Calc,5,5,9,9\n12.png,0.9,mass,1,2,30,40\n12.png,0.2,,,,,"
    table = read(tmp_path, f"path,score,kind,x0,y0,x1,y1\n{rows}\n")
    findings = Finding("calcification", 0.6, box(5, 5, 9, 9)), Finding("mass", 0.3, box(1, 2, 30, 40))
    assert table.by_image["set", "images/a.png"] == (Prediction(0.6, findings), None)
    assert scores(table)["images/12.png"] == 0.2 and table.kinds == ["mass", "calcification"]


def test_a_flat_table_reads_back_to_the_same_figures_until_its_scores_are_changed(tmp_path):
    models = [evaluation("one", study(15)), evaluation("two", study(15, seed=1))]
    cases, file = [one.case for one in models[0].outcomes], tmp_path / "flat.csv"
    write_predictions(file, models)
    for model, table in zip(models, read_predictions(file, cases), strict=True):
        again = measure(table.outcomes(cases, None), SETTINGS)["set"]
        assert table.name == f"flat-{model.name}" and "pr_auc" in again and "tpr_mean" not in again
        assert again.items() <= model.metrics["set"].items()

    write_predictions(file, models[:1])
    swapped = read(tmp_path, file.read_text().replace("label,score", "score,label"), cases)
    assert measure(swapped.outcomes(cases, None), SETTINGS)["set"]["breast_auc"] == 1
