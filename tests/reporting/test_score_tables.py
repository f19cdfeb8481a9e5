import csv

import pytest

from mammocad.reporting.results.score_tables import write_score_tables


def scored(file, score=0.5, error=None):
    findings = [] if error else [{"kind": "mass", "score": 0.7, "marked": True, "box": [1, 2, 3, 4]}]
    return {"file": file, "error": error, "score": None if error else score, "laterality": "L", "findings": findings}


def tables(folder, results, keys):
    texts = [path.read_text(encoding="utf-8") for path in write_score_tables(folder, results, keys)]
    assert "Jane" not in "".join(texts)
    return [list(csv.DictReader(text.splitlines())) for text in texts]


def test_a_breast_averages_its_scored_views(tmp_path):
    results = [scored("a", 0.2), scored("b"), scored("c", 0.6), scored("d", error="cut"), scored("e", error="cut")]
    images, breasts = tables(tmp_path, results, ["Jane", None, "Jane", "Jane", None])
    assert [row["breast"] for row in images] == ["1", "2", "1", "1", "3"]
    assert [(row["score"], row["failed"], row["marked_masses"]) for row in breasts] == [
        ("0.4", "1", "2"),
        ("0.5", "0", "1"),
        ("", "1", ""),
    ]


@pytest.mark.parametrize("name", ["=1+1.png", "+a", "-a", "@a", "\t=a", '="é",;'])
def test_names_are_not_formulas(tmp_path, name):
    images, breasts = tables(tmp_path, [scored(name)], [None])
    assert images[0]["file"] == breasts[0]["files"] == f"'{name}"
