import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright
from support.outcomes import outcome, study
from support.reports import SETTINGS, evaluation, load, two_models

from mammocad.core.records import DatasetInfo
from mammocad.reporting.cohort_table import cohort_table
from mammocad.reporting.evaluation import results_by_dataset
from mammocad.reporting.html_report import write_report

ODD = '<b id=odd>"é" & {{ 1 }} $x^$</b>'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium, which .ci/packages installs")
def test_the_page_in_a_browser(tmp_path):
    info = DatasetInfo("set", "manifest", label=ODD, credit=ODD)
    outcomes = [
        replace(one, case=replace(one.case, image=f"Jane Doe {ODD} {n}", path="Jane Doe.png", view=ODD, density=ODD))
        for n, one in enumerate(study(10))
    ]
    model = evaluation("dense", outcomes, [info], notes=(ODD,), settings={"backbone": ODD})
    path = tmp_path / "report.html"
    write_report(path, [model], SETTINGS, load)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("document.images.length > 6 && [...document.images].every(image => image.naturalWidth)")
        assert page.locator("#headline td").first.inner_text().startswith(f"{model.metrics['set']['breast_auc']:.2f}")
        assert page.locator("#odd").count() == 0
        for place in ("#headline", ".subgroups", "figcaption", ".warning"):
            assert ODD in page.locator(place).first.inner_text()
        assert "not a medical device" in page.inner_text("body")
        assert "Jane Doe" not in page.content()
        assert "synthetic" not in page.inner_text("body").lower()


def test_phantom_reports_are_whole_labelled_and_reproducible(tmp_path):
    models = [replace(one, version=f"version {n}, champion") for n, one in enumerate(two_models())]
    backwards = [replace(one, model=replace(one.model, outcomes=one.outcomes[::-1])) for one in models]
    write_report(tmp_path / "a.html", models, SETTINGS, load)
    write_report(tmp_path / "b.html", backwards, SETTINGS, load)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    for part in ("Synthetic data", "dense − cascade", "Survivors by stage", "Learning curves", "Tuning history"):
        assert part in page
    assert "version 1, champion" in page and "paper" not in page


def test_a_study_with_one_class_and_no_marks_still_gets_a_report(tmp_path):
    model = evaluation("dense", [outcome(image, annotated=()) for image in range(2)])
    write_report(tmp_path / "report.html", [model], SETTINGS, load)
    assert "No located lesions" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("skill", "doubts"),
    [(2, []), (0, ["no better than chance", "a constant"]), (-2, ["worse than chance", "a constant"])],
)
def test_a_useless_model_is_called_so(skill, doubts):
    ((result,),) = results_by_dataset([evaluation("dense", study(40, skill=skill))], SETTINGS).values()
    assert all(part in doubt for part, doubt in zip(doubts, result.doubts, strict=True))


def test_the_cohort_table_counts_each_unit_once():
    images = [("a", "1", "L", True), ("a", "1", "L", True), ("a", "1", "R", False), ("a", "2", "L", False)]
    cases = [
        outcome(n, patient=patient, exam=exam, laterality=side, malignant=label, view="CC" if n else "MLO").case
        for n, (patient, exam, side, label) in enumerate([*images, ("b", "1", "L", False)])
    ]
    assert [(row.label, row.positive, row.negative) for rows in cohort_table(cases).values() for row in rows] == [
        *[("Patients", 1, 1), ("Exams", 1, 2), ("Breasts", 1, 3), ("Images", 2, 3)],
        *[("CC", 1, 3), ("MLO", 1, 0)],
    ]
