import shutil

import pytest
from support.clinics import batch
from support.layouts import WRITERS, save_table

from mammocad.core.errors import UserError
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.importing.excluding import exclude_images
from mammocad.datasets.importing.inspection import inspect_folder
from mammocad.datasets.patients.identity import study_cases
from mammocad.datasets.store import load_datasets
from mammocad.scoring.training_patients import TrainingPatients

pytestmark = pytest.mark.usefixtures("one_worker")
ALL = ["1_L_CC.dcm", "1_R_CC.dcm", "2_L_CC.dcm", "2_R_CC.dcm"]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def source(tmp_path):
    return batch(tmp_path / "source", range(2))


@pytest.fixture
def listing(tmp_path):
    def write(*paths, **cells):
        save_table(tmp_path / "list.csv", [cells | {"path": path} for path in paths])
        return tmp_path / "list.csv"

    return write


def images(data):
    return [case.image for case in study_cases(data)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def relist(source, *rows):
    """Rows such as ("1_L_CC.dcm", label, exclude)."""
    cells = [
        {"path": path, "patient": path[0], "side": path[2], "label": label, "exclude": out} for path, label, out in rows
    ]
    save_table(source / "manifest.csv", cells)
    return source


def test_lists_add_up_outlast_imports_and_can_be_undone_without_the_source(source, data, listing):
    stored = import_dataset(source, data).dataset
    before = contents(data)
    (result,) = exclude_images(listing(stored.cases[0].path, dataset="manifest", exclude=1), data)
    assert str(result).endswith("0 dropped, 1 excluded")
    exclude_images(listing("2_r_cc.DCM"), data)
    for replace_set in (False, True):
        again = import_dataset(source, data, replace_set=replace_set)
        assert (again.status, images(data), "; 2 excluded" in str(again)) == ("unchanged", ALL[1:3], True)
    shutil.rmtree(source)
    (result,) = exclude_images(listing(ALL[0]), data, undo=True)
    assert (result.changes.returned, result.changes.added, images(data)) == (1, 0, ALL[:3])
    exclude_images(None, data, undo=True)
    assert contents(data) == before


@pytest.mark.parametrize("layout", ["inbreast", "mias", "mini-ddsm", "cbis-ddsm-jpeg", "vindr", "rsna"])
def test_every_layout_takes_a_list_from_another_study(tmp_path, data, listing, layout):
    WRITERS[layout](tmp_path / "source", 1)
    first, *rest = import_dataset(tmp_path / "source", tmp_path / "other").dataset.cases
    table = listing(first.path, dataset=first.dataset, exclude=1)
    for folder in (data, tmp_path / "other"):
        import_dataset(tmp_path / "source", folder, exclude=table)
        import_dataset(tmp_path / "source", folder)
        assert images(folder) == [case.image for case in rest]
    assert not (data / first.dataset / first.path).exists()


def test_excluded_files_are_not_read_and_return_with_their_source(source, data, listing):
    whole = (source / ALL[0]).read_bytes()
    (source / ALL[0]).write_bytes(whole[:500])
    (source / ALL[1]).rename(source / "away")
    import_dataset(source, data, exclude=listing(ALL[0], source / ALL[1]))
    assert import_dataset(source, data).inspection.problems == ()
    (source / ALL[0]).write_bytes(whole)
    (source / "away").rename(source / ALL[1])
    assert (import_dataset(source, data).status, images(data)) == ("unchanged", ALL[2:])
    import_dataset(source, data, exclude=listing(ALL[1], exclude=0))
    assert images(data) == ALL[1:]
    (result,) = exclude_images(None, data, undo=True)
    assert "import their source again" in str(result.inspection)
    assert import_dataset(source, data).changes.added == 1


def test_an_excluded_image_follows_corrections_and_renaming(source, data, listing):
    import_dataset(relist(source, (ALL[0], 1, ""), (ALL[1], 0, "")), data)
    exclude_images(listing(ALL[0]), data)
    (source / ALL[0]).rename(source / "1_L_new.dcm")
    import_dataset(relist(source, ("1_L_new.dcm", 0, 0)), data)
    assert images(data) == [ALL[1]]
    exclude_images(None, data, undo=True)
    assert [case.malignant for case in study_cases(data)] == [False, False]


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_wrong_label_leaves_with_its_image(source, data, listing, imported_first):
    batch(source, range(1), view="MLO")
    relist(source, (ALL[0], 1, ""), ("1_L_MLO.dcm", 0, ""))
    if imported_first:
        assert [case.malignant for case in import_dataset(source, data).dataset.cases] == [True, True]
    import_dataset(source, data, exclude=listing(ALL[0]))
    assert [(case.image, case.malignant) for case in study_cases(data)] == [("1_L_MLO.dcm", False)]


def test_the_exclude_column_leaves_rows_out_until_it_is_cleared(source, data):
    relist(source, (ALL[0], "", "x"), (ALL[1], 1, ""), (ALL[2], 0, "no"), ("2_R_gone.dcm", 0, "TRUE"))
    inspection = inspect_folder(source)
    assert (inspection.images, inspection.images_excluded, inspection.problems) == (2, 2, ())
    assert "; 2 excluded" in str(import_dataset(source, data))
    result = import_dataset(relist(source, (ALL[0], 0, ""), (ALL[1], 1, 1)), data)
    assert (images(data), result.changes.excluded) == ([ALL[0], ALL[2]], 1)
    assert "other images count as negative" in str(result.inspection)
    assert import_dataset(relist(source, (ALL[1], 1, "")), data).changes.returned == 1
    with pytest.raises(UserError, match="line 2: exclude is 'maybe'"):
        import_dataset(relist(source, (ALL[1], 1, "maybe")), data)


def test_a_list_that_names_no_single_image_changes_nothing(source, data, listing, tmp_path):
    import_dataset(source, data, "north")
    import_dataset(batch(tmp_path / "south", range(2), seed=1), data, "south")
    import_dataset(batch(tmp_path / "later", range(1), seed=2, patient="7{n}"), data, "south")
    before = contents(data)
    for paths, cells, message in [
        (["typo.dcm", ALL[0]], {"dataset": "north"}, "typo.dcm: list.csv, line 2: is not in north"),
        ([ALL[2]], {}, "is in north and south"),
        ([ALL[0]], {"dataset": "south"}, "names 2 images"),
        (ALL, {"dataset": "north"}, "no image would be left"),
        (ALL, {"exclude": ""}, "no row has anything under exclude"),
    ]:
        with pytest.raises(UserError, match=message):
            exclude_images(listing(*paths, **cells), data)
    with pytest.raises(UserError, match="about other sets"):
        import_dataset(source, data, "north", exclude=listing(ALL[2], dataset="south"))
    assert contents(data) == before


def test_another_womans_file_of_the_same_name_is_not_excluded(source, data, listing, tmp_path):
    import_dataset(source, data, exclude=listing(ALL[0]))
    assert import_dataset(batch(tmp_path / "later", range(1), seed=2, patient="7{n}"), data).changes.added == 2


def test_a_model_that_trained_on_an_excluded_image_still_knows_her(source, data, listing):
    first = import_dataset(source, data).dataset.cases[0]
    trained = TrainingPatients("", (), {first.content: "her"})
    exclude_images(listing(first.image), data)
    assert trained.seen(study_cases(data)) == {("manifest", "1")}


def test_an_image_cannot_return_once_another_set_has_it(source, data, listing):
    import_dataset(source, data)
    exclude_images(listing(ALL[0]), data)
    import_dataset(relist(source, (ALL[0], 0, "")), data, "other")
    with pytest.raises(UserError, match="the same picture as"):
        exclude_images(None, data, undo=True)


def test_a_private_name_can_be_listed_and_is_not_stored(tmp_path, data, listing):
    source = batch(tmp_path / "source", range(2), PatientName="Quill^Ottilie")
    for n in (0, 1):
        (source / ALL[n]).rename(source / f"1_{'LR'[n]}_quill.dcm")
    relist(source, ("1_L_quill.dcm", 0, ""), ("1_R_quill.dcm", 0, ""), (ALL[2], 0, ""))
    import_dataset(source, data, exclude=listing("1_L_quill.dcm"))
    exclude_images(listing("1_R_quill.dcm"), data)
    import_dataset(source, data)
    assert images(data) == [ALL[2]] and "quill" not in repr(load_datasets(data)).replace(str(data), "")
