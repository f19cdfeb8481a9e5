import csv
import shutil

import cv2
import pytest
from support.clinics import batch
from support.layouts import save_picture, save_table

from mammocad.core.errors import UserError
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.importing.inspection import inspect_folder
from mammocad.datasets.store import load_datasets

BOX = {"x0": 20, "y0": 60, "x1": 40, "y1": 80}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def table(tmp_path):
    """Writes a table of one woman's four DICOM views, from rows such as ("L_CC", 1) or ("L_CC", 1, more_cells)."""
    for view in ("CC", "MLO"):
        folder = batch(tmp_path / "source", range(1), view=view)

    def write(*rows):
        cells = [{"path": f"1_{row[0]}.dcm", "patient": 1, "label": row[1]} | dict(*row[2:]) for row in rows]
        save_table(folder / "manifest.csv", cells)
        return folder

    return write


def positives(result):
    return [case.image[2:-4] for case in result.dataset.cases if case.malignant]


def test_labels_hold_by_breast_across_imports_and_can_be_taken_back(table, data):
    assert positives(import_dataset(table(("L_CC", 0), ("R_CC", 0)), data)) == []
    result = import_dataset(table(("L_MLO", 1), ("R_MLO", 0)), data)
    assert positives(result) == ["L_CC", "L_MLO"]
    assert "2 added, 1 unchanged, 1 relabelled (1 to malignant, 0 to benign), 0 re-marked" in str(result)
    result = import_dataset(table(("L_CC", 0)), data)
    assert (result.status, positives(result)) == ("unchanged", ["L_CC", "L_MLO"])
    assert "like a stored view of its breast" in str(result.inspection)
    result = import_dataset(table(("L_MLO", 0)), data)
    assert (positives(result), result.changes.now_benign) == ([], 2)


@pytest.mark.parametrize("cells", [{}, {"side": "L"}], ids=["sides from headers", "sides from the table"])
def test_a_label_that_spread_within_one_table_can_be_taken_back(table, data, cells):
    assert positives(import_dataset(table(("L_CC", 1, cells), ("L_MLO", 0, cells)), data)) == ["L_CC", "L_MLO"]
    assert positives(import_dataset(table(("L_CC", 0)), data)) == []


@pytest.mark.parametrize("cells", [{}, {"side": "L"}], ids=["sides from headers", "sides from the table"])
@pytest.mark.parametrize(("other", "in_froc"), [({}, True), ({"kind": "mass"}, False)], ids=["normal", "unmarked mass"])
def test_the_other_view_returns_to_the_froc_when_a_label_is_taken_back(table, data, cells, other, in_froc):
    before = import_dataset(table(("L_CC", 1, BOX | cells), ("L_MLO", 0, other | cells)), data).dataset
    assert not before.cases[1].is_marked("mass")
    assert import_dataset(table(("L_MLO", 0)), data).dataset.cases == before.cases
    assert import_dataset(table(("L_CC", 0)), data).dataset.cases[1].is_marked("mass") == in_froc


@pytest.mark.parametrize(("position", "view"), [("MCC", "CC magnified"), ("SPOT", "CC spot")])
def test_a_tables_view_gains_the_headers_modifiers(tmp_path, data, position, view):
    result = import_dataset(batch(tmp_path / "a", range(1), ViewPosition=position), data)
    assert {case.view for case in result.dataset.cases} == {view}
    assert [problem.file for problem in result.inspection.problems] == [f"2 {view} views"]


def test_a_correction_keeps_what_it_does_not_mention(table, data):
    import_dataset(table(("L_CC", 1, BOX | {"density": "B", "exam": "2020"}), ("R_CC", 0)), data)
    assert import_dataset(table(("R_CC", 0)), data).status == "unchanged"
    case = import_dataset(table(("L_CC", 0)), data).dataset.cases[0]
    assert (case.density, case.exam, case.is_marked("mass")) == ("B", "2020", True)
    assert [(lesion.box, lesion.malignant) for lesion in case.lesions] == [((20, 60, 40, 80), False)]
    changes = import_dataset(table(("L_CC", 0, BOX | {"x1": 50})), data).changes
    assert (changes.remarked, changes.unchanged, changes.edited) == (1, 1, 0)
    assert import_dataset(table(("L_CC", 0)), data, replace_set=True).dataset.cases[0].lesions == ()


def test_the_headers_side_and_view_prevail_and_are_reported(table, data):
    source = table(("L_CC", 1, {"side": "R", "view": "MLO"}), ("L_MLO", 0, {"side": "L"}), ("R_CC", 0, {"side": "R"}))
    causes = [problem.cause for problem in inspect_folder(source).problems if problem.file == "1_L_CC.dcm"]
    assert "side as R and the DICOM header as L" in causes[0] and "view as MLO and the DICOM header as CC" in causes[1]
    result = import_dataset(source, data)
    assert positives(result) == ["L_CC", "L_MLO"]
    assert "1_R_CC.dcm" not in str(result.inspection)


@pytest.mark.parametrize("ending", ["dcm", "png"], ids=["file names too", "ids alone"])
def test_an_unrelated_table_with_the_same_ids_is_refused(tmp_path, data, ending):
    before = import_dataset(batch(tmp_path / "a", range(2), PatientID="{n}"), data).dataset
    with pytest.raises(UserError, match=r"(?s)other pictures under the same ids.*another --name"):
        import_dataset(batch(tmp_path / "b", range(2), seed=1, ending=ending, PatientID="{n}"), data)
    assert load_datasets(data) == [before]


def test_new_women_may_reuse_file_names(tmp_path, data):
    import_dataset(batch(tmp_path / "a", range(1)), data)
    second = batch(tmp_path / "b", range(1), seed=1, patient="2")
    assert len({case.image for case in import_dataset(second, data).dataset.cases}) == 4
    assert import_dataset(second, data).status == "unchanged"


def test_a_stored_picture_comes_again(tmp_path, data):
    source = batch(tmp_path / "a", range(1), ending="png")
    import_dataset(source, data)
    with (source / "manifest.csv").open() as file:
        row = next(csv.DictReader(file))
    save_picture(source / row["path"], cv2.imread(str(source / row["path"]), 0)[:, ::-1])
    changes = import_dataset(source, data).changes
    assert (changes.edited, changes.unchanged, changes.added) == (1, 1, 0)

    shutil.copy(source / row["path"], source / "copy.png")
    save_table(source / "manifest.csv", [row | {"path": "copy.png", "patient": "9"}])
    with pytest.raises(UserError, match="one picture is under two patients"):
        import_dataset(source, data)
    counts = import_dataset(source, data, join_duplicates=True).inspection
    assert (counts.images, counts.patients) == (3, 1)
