import csv

import pytest

from mammocad.reporting.results.score_tables import ScoreTables
from mammocad.scoring.answer import completed
from mammocad.scoring.exams import fused
from mammocad.scoring.grouping import ImageInput, group_views


def scored(file, score=0.5, error=None):
    findings = [] if error else [{"kind": "mass", "score": 0.7, "marked": True, "box": [1, 2, 3, 4]}]
    return completed({"file": file, "error": error, "score": None if error else score, "findings": findings})


def tables(folder, results, sides):
    written = ScoreTables()
    for answer in fused(results, group_views(ImageInput(b"", exam="Jane", laterality=side) for side in sides)):
        written.add(answer)
    texts = [path.read_text(encoding="utf-8") for path in written.write(folder)]
    assert "Jane" not in "".join(texts)
    return [list(csv.DictReader(text.splitlines())) for text in texts]


def test_a_breast_averages_its_scored_views(tmp_path):
    results = [scored("a", 0.2), scored("b"), scored("c", 0.6), scored("d", error="cut"), scored("e", error="cut")]
    images, breasts, _ = tables(tmp_path, results, ["L", None, "L", "L", None])
    assert [row["breast"] for row in images] == ["1", "2", "1", "1", "3"]
    assert [(row["score"], row["failed"], row["marked_masses"]) for row in breasts] == [
        ("0.4", "1", "2"),
        ("0.5", "0", "1"),
        ("", "1", ""),
    ]
    assert [(row["exam_score"], row["exam_failed"]) for row in breasts] == [("0.5", "2"), ("0.5", "2"), ("", "2")]


@pytest.mark.parametrize("name", ["=1+1.png", "+a", "-a", "@a", "\t=a", '="é",;'])
def test_names_are_not_formulas(tmp_path, name):
    images, breasts, exams = tables(tmp_path, [scored(name)], [None])
    assert images[0]["file"] == breasts[0]["files"] == exams[0]["files"] == f"'{name}"
