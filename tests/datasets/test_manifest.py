import numpy as np
import pytest
from support.layouts import save_picture

from mammocad.core.errors import UserError
from mammocad.datasets.layouts import read_dataset

CLEAN = """path,patient,label,laterality,pixel_mm,kind,x0,y0,x1,y1
scans/é.png,007,1,L,0.1,mass,10.5,20,30,40
scans/é.png,007,0,L,0.1,calcification,1,2,5,6
scans/b.png,012,0,R,0.1,,,,,
"""
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("0.1", "0,1").replace("10.5", "10,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "capitals": CLEAN.upper(),
    "words": CLEAN.replace("7,1,L", "7,Malignant,Left").replace(",0,R", ", no , right"),
    "headings": CLEAN.replace("path,patient,label,laterality", "File Name,Patient ID,Cancer,Side"),
    "title": "sep=,\nOur cases; spring,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "text cells": CLEAN.replace("007", '"=""007"""').replace(",,,,,", ",NA,NA,NA,NA,NA"),
    "wide digits": CLEAN.replace("0.1", "\uff10.\uff11").replace("7,1,L", "7,1.0,\uff2c"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
}


@pytest.fixture
def read(tmp_path):
    for name in ("é", "b"):
        save_picture(tmp_path / "scans" / f"{name}.png", np.zeros((100, 80), np.uint8))

    def read_text(text, encoding="utf-8"):
        (tmp_path / "cases.csv").write_bytes(text.encode(encoding))
        return read_dataset(tmp_path)

    return read_text


def test_rows_of_one_image_are_its_lesions(read):
    normal, cancer = read(CLEAN).cases
    assert (cancer.patient, cancer.malignant, cancer.laterality, cancer.hints.pixel_mm) == ("007", True, "L", 0.1)
    assert [(lesion.kind, lesion.box, lesion.malignant) for lesion in cancer.lesions] == [
        ("mass", (10.5, 20, 30, 40), True),
        ("calcification", (1, 2, 5, 6), False),
    ]
    assert (normal.malignant, normal.is_marked("mass")) == (False, True)


@pytest.mark.parametrize("form", SAVED)
def test_as_people_save_it(read, form):
    assert read(SAVED[form]) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("012", "7", "line 4: the patient differs from line 2 only in zeros"),
        ("012", "1.23E+11", "line 4: a spreadsheet has rounded"),
        (CLEAN.partition("\n")[2], "", "no rows under the header"),
        ("label", "result", "no column named label"),
        ("kind", "Label", "two columns stand for label"),
        ("10.5", "10,5", "line 2: more cells than columns"),
        ("scans/b.png", '"scans/b.png', "quotation mark"),
    ],
)
def test_ambiguous_tables_are_refused(read, old, new, message):
    with pytest.raises(UserError, match=message):
        read(CLEAN.replace(old, new))


def test_spaces_that_cannot_be_seen_make_no_second_patient(read):
    cases = read("path,patient,label\nscans/b.png,P 1,0\nscans/é.png,\u200bP\u00a0 1,0").cases
    assert [case.patient for case in cases] == ["P 1", "P 1"]


def test_other_encodings_are_refused(read):
    with pytest.raises(UserError, match=r"cases\.csv: not UTF-8"):
        read(CLEAN, "cp1252")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7,1,L", "7,-1,L", "line 2: label is '-1'"),
        ("7,1,L", "7,,L", "line 2: label is empty"),
        ("7,1,L", "7,1,R", "line 3: laterality differs from line 2"),
        ("10.5", '"1,234"', "thousands separator"),
        ("30,40", "5,40", "the box is empty"),
        ("0.1,mass", "70,mass", "expected millimetres"),
    ],
)
def test_a_bad_row_costs_its_whole_image(read, old, new, message):
    dataset = read(CLEAN.replace(old, new))
    assert [case.image for case in dataset.cases] == ["scans/b.png"]
    assert [(problem.left_out, message in problem.cause) for problem in dataset.problems] == [(True, True)]


def test_an_unmarked_cancer_gives_no_negatives(read):
    unmarked = read(CLEAN.replace("012,0", "012,1")).cases[0]
    assert (unmarked.malignant, unmarked.is_marked("mass"), unmarked.is_marked("calcification")) == (True, False, False)


def test_labels_alone_mark_nothing_and_survive_a_missing_view(read):
    dataset = read("path,patient,label,side,bbox\nscans/b.png,1,0,L,\nscans/gone.png,1,1,L,\n")
    assert [(case.malignant, case.annotated) for case in dataset.cases] == [(True, ())]
    assert [str(problem) for problem in dataset.problems] == [
        "cases.csv: columns not used: bbox",
        "scans/b.png: labelled negative, but counted positive like another view of its breast; "
        "for another visit, give an exam",
        "scans/gone.png: named in the table, but not found",
    ]


@pytest.mark.parametrize(
    ("name", "background", "values"),
    [
        ("m.png", 0, (1, 1)),
        ("m.png", 0, (1, 2)),
        ("m.png", 0, (60, 255)),
        ("m.png", 255, (0, 0)),
        ("m.jpg", 0, (255, 255)),
    ],
)
def test_each_part_of_a_mask_is_a_lesion(read, tmp_path, name, background, values):
    mask = np.full((100, 80), background, np.uint8)
    mask[10:40, 20:50], mask[60:70, 5:15] = values
    save_picture(tmp_path / name, mask)
    (case,) = read(f"path,patient,label,mask\nscans/b.png,1,1,{name}").cases
    assert [lesion.box for lesion in case.lesions] == [(20, 10, 49, 39), (5, 60, 14, 69)]


def test_masks_that_are_empty_or_wrong(read, tmp_path):
    table = "path,patient,label,mask\nscans/b.png,1,0,m.png"
    save_picture(tmp_path / "m.png", np.zeros((100, 80), np.uint8))
    assert read(table).cases[0].lesions == ()
    save_picture(tmp_path / "m.png", np.zeros((80, 100), np.uint8))
    assert "does not fit" in read(table).problems[0].cause
    save_picture(tmp_path / "m.png", np.random.default_rng(0).integers(256, size=(100, 80), dtype=np.uint8))
    assert "not a mask" in read(table).problems[0].cause
