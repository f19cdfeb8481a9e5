"""The worklist and the errors page, opened from the file system in Chromium."""

import csv
import os
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from support.images import PIXEL_MM, SETTINGS, SPOT, breast, dicom, encoded, saved
from support.outcomes import finding, mass, outcome
from support.results import chromium, found, needs_chromium, scored_into

from mammocad.core.records import DatasetInfo, ReadHints
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.experiments.card import ModelCard
from mammocad.reporting.review.errors_page import write_errors_page
from mammocad.reporting.review.page import Entry, Listing, Page, View, write_page

pytestmark = [needs_chromium, pytest.mark.usefixtures("one_worker")]
ODD = "<img id=odd src=x onerror=alert(1)> é #1 100% \"{{ 1 }}' <!--<script>"
ON_SPOT = found("mass", 0.9, SPOT[0] - 30, SPOT[1] - 30, SPOT[0] + 30, SPOT[1] + 30)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser):
    """Opens a folder's page, and holds it to no error and no request beyond the file system."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or faults.append(sent.url))

    def open_(folder):
        page.goto((folder / "index.html").as_uri())
        return settled(page)

    yield open_
    page.close()
    assert faults == []


def settled(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("#views[aria-busy=false]")
    return page


def names(page):
    return page.locator(".row b").all_text_contents()


def pixels_of(locator):
    return cv2.imdecode(np.frombuffer(locator.screenshot(), np.uint8), cv2.IMREAD_COLOR).astype(int)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """All files have the chest wall on the left."""
    folder = tmp_path_factory.mktemp("scans")
    script = {f"0042_{view}.png": (0.2, []) for view in ("L_MLO", "R_MLO", "L_CC")} | {
        "0042_R_CC.png": (0.9, [ON_SPOT, found("calcification", 0.1, 50, 500, 90, 540, marked=False)]),
        "0007_L_CC.png": (0.1, []),
        f"{ODD}.png": (0.3, [found("calcification", 0.8, 50, 500, 90, 540)]),
        os.fsdecode(b"\xff.png"): (0.05, []),
    }
    for name in script:
        (folder / name).write_bytes(encoded(breast()))
    (folder / "0007_R_CC.png").touch()
    scored_into(folder / "é #out", sorted(folder.iterdir()), script)
    return folder / "é #out"


def test_exams_are_ranked_as_in_the_table_and_hung_back_to_back(opened, results):
    page = opened(results)
    with (results / "exams.csv").open(encoding="utf-8") as file:
        rows = [(row["rank"], row["score"], row["flagged"], row["left_score"]) for row in csv.DictReader(file)]

    assert rows[0] == ("1", "0.55", "True", "0.2") and rows[3] == ("", "", "", "0.1")
    assert page.locator(".row .score").all_inner_texts() == ["0.55", "0.30", "0.050", "–"]
    assert page.inner_text("#name") == "0042"
    assert page.locator(".panel strong").all_inner_texts() == ["R CC", "L CC", "R MLO", "L MLO"]
    expect(page.locator(".panel").first).to_contain_text("mirrored")
    pair = pixels_of(page.locator(".pair").last).max(axis=2)
    middle = pair[len(pair) // 2]
    assert middle[len(middle) // 2 - 8] > 60 and middle[len(middle) // 2 + 8] > 60 and middle[1] == middle[-2] == 0
    assert settled(page, "ArrowLeft").locator(".panel strong").all_inner_texts() == ["R MLO", "L MLO"]


def test_findings_lie_on_their_lesion_and_toggle_like_the_heat_map(opened, results):
    page = opened(results)
    panel, marked, weaker = (page.locator(name).first for name in (".panel", "polygon.marked", "polygon.unmarked"))
    frame, outline = panel.bounding_box(), marked.bounding_box()
    assert marked.is_visible() and not weaker.is_visible()

    settled(page, "f")
    plain = pixels_of(panel)
    _, _, _, brightest = cv2.minMaxLoc(cv2.blur(plain.min(axis=2).astype(np.float32), (15, 15)))
    centre = [outline[at] + outline[side] / 2 - frame[at] for at, side in (("x", "width"), ("y", "height"))]
    assert not marked.is_visible() and brightest == pytest.approx(centre, abs=5)

    page.get_by_role("button", name="Heat map").click()
    blue, _, red = pixels_of(panel)[brightest[::-1]]
    assert red - blue > 60 and np.ptp(plain[brightest[::-1]]) == 0
    assert settled(page, "a") and weaker.is_visible()

    page.mouse.move(frame["x"] + centre[0], frame["y"] + centre[1])
    page.mouse.wheel(0, -100)
    page.wait_for_function("viewer.shown[0].zoom > 1")
    zoomed = settled(page, "f") and marked.bounding_box()
    assert zoomed["width"] > 1.15 * outline["width"] and zoomed["x"] < outline["x"]


def test_paging_filters_failures_and_odd_names(opened, results):
    page = opened(results)
    assert settled(page, "j").inner_text("#name") == f"{ODD}.png" and page.locator("#odd").count() == 0
    with page.expect_popup() as popup:
        page.click("a.file")
    popup.value.wait_for_function("document.images[0]?.naturalHeight === 720")
    assert "is empty" in settled(page, "End").inner_text(".message")
    page.wait_for_url("**#1-4")
    page.reload()
    assert settled(page).inner_text("#position") == "4 of 4"

    page.get_by_role("button", name="Calcification marked").click()
    assert names(page) == [f"{ODD}.png"]
    page.get_by_role("button", name="Flagged").click()
    assert names(page) == [] and settled(page).locator(".panel").count() == 0
    page.reload()
    settled(page, "/").keyboard.type("r_cc.")
    assert names(page) == ["0042", "0007"]
    page.fill("#lowest", "0.5")
    assert names(page) == ["0042"]


def test_a_header_that_says_the_armpit_is_at_the_bottom_turns_the_picture(opened, tmp_path):
    files = [tmp_path / "up.dcm", tmp_path / "down.dcm"]
    for file, side, downwards in zip(files, "RL", ("FL", "HL"), strict=True):
        own = {"ImageLaterality": side, "ViewPosition": "MLO", "PatientOrientation": ["A", downwards]}
        file.write_bytes(saved(dicom(**own)))
    scored_into(tmp_path / "out", files, {file.name: (0.5, [found("mass", 0.9, 20, 100, 60, 140)]) for file in files})
    upright, turned = (one.bounding_box()["y"] for one in opened(tmp_path / "out").locator("polygon").all())
    assert upright < 300 and turned > 600


def test_five_thousand_exams_cost_a_screenful(opened, tmp_path):
    views = [[View(f"{n}_{side}.dcm", side, "CC", f"{n:032x}", 0.5, 0.5) for side in "LR"] for n in range(5000)]
    entries = [Entry(n, f"exam-{n}", "", 1 - n / 5000) for n in range(5000)]
    write_page(tmp_path, Page("Worklist", "", None, [Listing("Exams", "", entries)], views, []))
    page = opened(tmp_path)
    assert settled(page, "End", "PageUp", "ArrowUp").inner_text("#name") == "exam-4988"
    assert "exam-4999" in names(page) and page.locator("*").count() < 400
    assert "Its picture is missing" in page.inner_text("#views")
    page.fill("#search", "1234_l")
    assert names(page) == ["exam-1234"]


def test_a_wrong_label_is_found_ticked_and_saved(opened, tmp_path):
    def breast_of(patient, side, score, cancer):
        truth = {"patient": patient, "laterality": side, "pixel_mm": PIXEL_MM, "hints": ReadHints(PIXEL_MM)}
        lesions, findings = [mass(110, 300, 60)] * cancer, [finding(score, 110, 300, 60)]
        rows = [
            outcome(f"{patient}_{side}_{v}", lesions, findings, score=score, view=v, **truth) for v in ("CC", "MLO")
        ]
        return [replace(row, case=replace(row.case, path=f"images/{row.case.content}.png")) for row in rows]

    wrong = breast_of(ODD, "R", 0.95, False)
    outcomes = [*breast_of(ODD, "L", 0.1, False), *wrong]
    for n in range(4):
        outcomes += breast_of(f"p{n}", "L", 0.8 + n / 100, True) + breast_of(f"p{n}", "R", 0.1 + n / 100, False)
    (tmp_path / "set/images").mkdir(parents=True)
    for row in outcomes[:4]:
        (tmp_path / "set" / row.case.path).write_bytes(encoded(breast()))
    card = ModelCard("toy", {}, SETTINGS, (DatasetInfo("set", "manifest"),), "", "", {})
    for _ in range(2):
        write_errors_page(tmp_path / "page", card, outcomes, tmp_path, EvaluateSettings(), top=3)
    assert len(list((tmp_path / "page/review-files").iterdir())) == 8

    page = opened(tmp_path / "page")
    assert names(page) == [f"{ODD}_R"] and page.locator("#odd").count() == 0
    assert page.locator(".focus .file").all_text_contents() == [row.case.image for row in wrong]
    assert page.locator("#save").is_disabled()
    settled(page, "x", "2")
    page.reload()
    settled(page).locator(".panel input").nth(1).uncheck()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save 2 ticked images").click()

    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert rows == [{"dataset": "set", "path": row.case.path, "exclude": "1"} for row in wrong]
    assert "mammocad exclude" in page.inner_text("#saved")
    settled(page, "Escape", "l")
    assert names(page) == ["p0_L", "p1_L", "p2_L"] and "first 3 of 4" in page.inner_text("#note")
    assert "labelled cancer" in page.inner_text("#views") and "Not in data/" in page.inner_text("#views")
