import json
import re


def test_the_errors_page_names_files_and_reaches_neither_git_nor_dvc_nor_mlflow(study_copy):
    before = study_copy.run("git", "status", "--porcelain")

    log = study_copy.run("mammocad", "review", "--top", "2")

    page = study_copy.root / "work/review/dense/index.html"
    assert "Lowest-scoring cancers: 2" in log and f"Open {page}" in log
    shown = json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))[1])
    for view in (view for exam in shown["exams"] for view in exam):
        assert view["file"].startswith("P0") and study_copy.root.joinpath("data", *view["exclusion"]).is_file()
        assert (page.parent / "review-files" / f"{view['picture']}.jpg").is_file()
    assert study_copy.run("git", "status", "--porcelain") == before
    assert "review" not in (study_copy.root / "dvc.yaml").read_text()
    assert "is not among `models`" in study_copy.run("mammocad", "review", "../x", status=1)
