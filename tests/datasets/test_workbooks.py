import contextlib
import csv
from datetime import date, datetime

import numpy as np
import pytest
from support.layouts import WRITERS, save_picture, save_workbook

from mammocad.core.errors import UserError
from mammocad.datasets.layouts import read_dataset

HEADER = ["path", "patient", "label", "exam", "pixel_mm"]
ROWS = [["a.png", 123456789012, True, date(2021, 3, 4), 0.07], ["b.png", "007", 0, datetime(2021, 3, 4), None]]
TEXT = "path,patient,label,exam,pixel_mm\na.png,123456789012,1,2021-03-04,0.07\nb.png,007,0,2021-03-04,\n"


@pytest.fixture
def book(tmp_path):
    for name in "ab":
        save_picture(tmp_path / f"{name}.png", np.zeros((10, 8), np.uint8))
    return tmp_path / "cases.xlsx"


def test_a_workbook_reads_as_its_text_does(book):
    save_workbook(book, notes=[["Exported in spring"]], cases=[["Our cases"], [], HEADER, *ROWS], empty=[])
    by_path, by_folder = read_dataset(book), read_dataset(book.parent)
    book.with_suffix(".csv").write_text(TEXT)
    assert by_path == by_folder == read_dataset(book.with_suffix(".csv"))
    assert [problem.file for problem in read_dataset(book.parent).problems] == ["cases.xlsx"]


def test_a_workbook_of_other_things_is_passed_over(book):
    save_workbook(book, budget=[["item", "cost"], ["disk", 80]])
    book.with_name("ours.csv").write_text(TEXT)
    dataset = read_dataset(book.parent)
    assert (len(dataset.cases), dataset.problems) == (2, ())


def test_two_sheets_of_cases_are_refused_unless_one_is_hidden(book):
    workbook = save_workbook(book, old=[HEADER, ROWS[0]], new=[HEADER, *ROWS])
    with pytest.raises(UserError, match="sheet 'old' and sheet 'new'"):
        read_dataset(book)
    workbook["old"].sheet_state, workbook.active = "hidden", 1
    workbook.save(book)
    assert len(read_dataset(book).cases) == 2


def test_a_merged_cell_holds_for_all_its_rows(book):
    workbook = save_workbook(book, cases=[[], [None, *HEADER], *([None, *row] for row in ROWS)])
    workbook["cases"].merge_cells("C3:C4")
    workbook.save(book)
    assert [case.patient for case in read_dataset(book).cases] == ["123456789012"] * 2


@pytest.mark.parametrize(("patient", "message"), [("#REF!", "line 3: a formula"), (1.2345678901234567e17, "rounded")])
def test_a_lost_id_is_refused(book, patient, message):
    save_workbook(book, cases=[[], HEADER, ["a.png", patient, 1]])
    with pytest.raises(UserError, match=message):
        read_dataset(book)


def test_a_damaged_workbook_is_named(book):
    save_workbook(book, cases=[HEADER, *ROWS])
    book.write_bytes(book.read_bytes()[:900])
    with pytest.raises(UserError, match=r"cases\.xlsx: not a readable workbook"):
        read_dataset(book.parent)


def as_typed(cell):
    with contextlib.suppress(ValueError):
        return float(cell)
    return cell


@pytest.mark.parametrize("layout", ["inbreast", "mias", "cbis-ddsm-jpeg", "vindr", "rsna"])
def test_a_layouts_tables_may_be_workbooks(layout, tmp_path):
    WRITERS[layout](tmp_path, 1)
    (tmp_path / "INbreast.xls").unlink(missing_ok=True)
    before = read_dataset(tmp_path)
    for table in [*tmp_path.rglob("*.csv"), *tmp_path.glob("Info.txt")]:
        with table.open(newline="") as file:
            rows = csv.reader(file, delimiter={"inbreast": ";", "mias": " "}.get(layout, ","))
            save_workbook(table.with_suffix(".xlsx"), table=[list(map(as_typed, row)) for row in rows])
        table.unlink()
    after = read_dataset(tmp_path)
    assert after.problems == ()
    for old, new in zip(before.cases, after.cases, strict=True):
        assert (old.image, old.malignant, old.exam, old.lesions) == (new.image, new.malignant, new.exam, new.lesions)
