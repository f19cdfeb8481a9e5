import errno
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.layouts import (
    cohort,
    eight_bits,
    save_dicom,
    save_picture,
    save_table,
    write_cbis_ddsm,
    write_manifest,
    write_mias,
    write_mini_ddsm,
)

from mammocad.core.errors import UserError
from mammocad.core.storage import file_digest
from mammocad.datasets.importing import image_checks
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.importing.inspection import inspect_folder
from mammocad.datasets.patients import duplicates
from mammocad.datasets.phantoms.cohort import write_phantoms
from mammocad.datasets.store import load_datasets


@pytest.fixture
def source(tmp_path):
    write_manifest(tmp_path / "source", 2)
    return tmp_path / "source"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_row(source, row):
    with (source / "manifest.csv").open("a") as file:
        file.write(row + "\n")


def assert_whole(dataset):
    assert [file_digest(dataset.root / case.path) for case in dataset.cases] == [case.content for case in dataset.cases]


def test_twice_adds_nothing_and_decodes_nothing(source, data, monkeypatch):
    before = contents(source)
    first = import_dataset(source, data)
    stored = contents(data)
    monkeypatch.delattr(image_checks, "read_mammogram")
    second = import_dataset(source, data)
    assert (first.status, second.status) == ("added", "unchanged")
    assert (contents(source), contents(data), load_datasets(data)) == (before, stored, [first.dataset])
    assert {path.stat().st_nlink for path in source.rglob("*.dcm")} == {1}
    assert_whole(first.dataset)


def test_only_replace_drops_images(source, data):
    whole = import_dataset(source, data).dataset
    lines = (source / "manifest.csv").read_text().splitlines()
    (source / "manifest.csv").write_text("\n".join(lines[:5]))
    result = import_dataset(source, data)
    assert (result.status, result.dataset) == ("unchanged", whole)
    assert_whole(whole)
    result = import_dataset(source, data, replace_set=True)
    assert (result.status, len(result.dataset.cases), result.changes.dropped) == ("updated", 4, 4)
    assert len(contents(data / "manifest/images")) == 4


def test_importing_again_mends_the_store(source, data):
    stored = import_dataset(source, data).dataset
    before = contents(data)
    (stored.root / stored.cases[0].path).unlink()
    (stored.root / "looks.parquet").write_bytes(b"damaged")
    import_dataset(source, data)
    assert contents(data) == before


def test_other_data_never_replaces_a_set(source, data, tmp_path):
    import_dataset(source, data)
    write_manifest(tmp_path / "other", 1, seed=9)
    with pytest.raises(UserError, match="another --name"):
        import_dataset(tmp_path / "other", data)
    import_dataset(tmp_path / "other", data, "clinic-b")
    assert [len(dataset.cases) for dataset in load_datasets(data)] == [4, 8]


def test_phantoms_leave_and_stay_away(source, data):
    write_phantoms(data, 1)
    assert import_dataset(source, data).phantoms_removed
    assert [path.name for path in data.iterdir()] == ["manifest"]
    with pytest.raises(UserError, match="not mixed with real data"):
        write_phantoms(data, 1)


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", ".hidden", "a b", "nul", "x\n", "x" * 41, "phantom"])
def test_unsafe_names(source, data, name):
    with pytest.raises(UserError, match="name"):
        import_dataset(source, data, name)
    assert not data.exists()


def test_one_edition_of_ddsm(data, tmp_path):
    write_mini_ddsm(tmp_path / "mini", 1)
    write_cbis_ddsm(tmp_path / "cbis", 1)
    import_dataset(tmp_path / "mini", data, "films")
    with pytest.raises(UserError, match="editions of the same women"):
        import_dataset(tmp_path / "cbis", data)


def test_unreadable_images_stop_it_or_are_counted(data, tmp_path):
    write_phantoms(data, 1)
    before = contents(data)
    write_mias(tmp_path / "mias", 2)
    (tmp_path / "mias/mdb001.pgm").unlink()
    save_picture(tmp_path / "mias/mdb004.pgm", np.zeros((600, 400), np.uint8))
    with pytest.raises(UserError, match=r"(?s)2 image.*mdb001\.pgm.*mdb004\.pgm"):
        import_dataset(tmp_path / "mias", data)
    assert contents(data) == before
    import_dataset(tmp_path / "mias", data, skip_unreadable=True)
    stored = inspect_folder(data / "mias")
    assert (stored.layout, stored.images, stored.images_left_out) == ("mias", 2, 2)
    assert import_dataset(data / "mias", tmp_path / "second").dataset.cases == load_datasets(data)[0].cases


def test_a_mark_outside_its_image_is_a_fault(data, tmp_path):
    write_manifest(tmp_path / "boxes", 1, marks="boxes")
    add_row(tmp_path / "boxes", "images/P001_L_CC.dcm,001,1,,,,mass,2000,2000,2100,2100")
    with pytest.raises(UserError, match="wholly outside"):
        import_dataset(tmp_path / "boxes", data)


def test_a_full_disk_at_any_step_leaves_a_whole_set(source, data, tmp_path, monkeypatch):
    write_manifest(tmp_path / "fewer", 1)
    import_dataset(tmp_path / "fewer", tmp_path / "start")
    replace = Path.replace
    for steps in range(1, 14, 2):
        shutil.rmtree(data, ignore_errors=True)
        shutil.copytree(tmp_path / "start", data)
        allowed = iter(range(steps))

        def failing(path, target, allowed=allowed):
            if next(allowed, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", failing)
            with pytest.raises(UserError, match="No space left"):
                import_dataset(source, data)
        (dataset,) = load_datasets(data)
        assert len(dataset.cases) == 4
        assert_whole(dataset)

    save_table(data / ".partial-manifest/images/left-by-a-kill.dcm", [{"half": 1}])
    import_dataset(source, data)
    import_dataset(source, tmp_path / "clean")
    assert contents(data) == contents(tmp_path / "clean")


def test_stored_sets_that_cannot_be_read(source, data):
    import_dataset(source, data)
    header = data / "manifest/dataset.json"
    next(data.rglob("cases-*")).write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        load_datasets(data)
    header.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="stored in format 2"):
        load_datasets(data)
    header.unlink()
    with pytest.raises(UserError, match="not an imported data set"):
        load_datasets(data)


COPIES = {
    "copy.png": lambda pixels: pixels,
    "copy.jpg": lambda pixels: pixels[:, ::-1],
    "copy.tif": lambda pixels: 255 - cv2.resize(pixels, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA),
}


@pytest.mark.parametrize("name", COPIES)
def test_one_picture_under_two_patients(source, data, name):
    save_picture(source / name, COPIES[name](eight_bits(cohort(108, 1)[0][1])))
    add_row(source, f"{name},099,1")
    with pytest.raises(UserError, match=rf"{name}: the same picture as images/P001"):
        import_dataset(source, data)
    joined = import_dataset(source, data, join_duplicates=True)
    assert (joined.inspection.patients, joined.inspection.breasts, joined.inspection.images) == (2, 5, 9)


def test_a_picture_that_another_set_has(source, data, tmp_path):
    import_dataset(source, data)
    save_picture(tmp_path / "b/x.jpg", eight_bits(cohort(108, 1)[0][1]))
    save_table(tmp_path / "b/manifest.csv", [{"path": "x.jpg", "patient": "x", "label": 1}])
    with pytest.raises(UserError, match=r"x\.jpg: the same picture as images/P001.* in manifest"):
        import_dataset(tmp_path / "b", data, "b", join_duplicates=True)
    with pytest.raises(UserError, match="the study has 8 of its pictures"):
        import_dataset(source, data, "again")


def test_breasts_of_one_shape_are_not_copies(tmp_path):
    y, x = np.indices((450, 300))
    height = np.clip(1 - (x / 250) ** 2 - ((y - 225) / 210) ** 2, 0, 1)
    for seed in range(3):
        pixels = 120 * np.sqrt(height) + (height > 0) * np.random.default_rng(seed).normal(40, 3, x.shape)
        save_picture(tmp_path / f"{seed}.png", pixels.astype(np.uint8))
    save_table(tmp_path / "manifest.csv", [{"path": f"{n}.png", "patient": n, "label": 0} for n in range(3)])
    assert inspect_folder(tmp_path).problems == ()


def test_pairs_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(duplicates, "BLOCK", 4)
    rows = np.random.default_rng(0).integers(-127, 128, (15, duplicates.SIGNATURE_LENGTH), np.int8)
    rows[[2, 8, 14, 13]] = rows[[1, 3, 9, 12]]
    assert sorted(duplicates.likely_pairs(rows[:10], rows[10:])) == [(1, 2), (3, 8), (9, 14)]


def test_nothing_private_reaches_names_or_tables(data, tmp_path):
    tags = {"PatientName": "Quillfeather^Ottilie", "PatientBirthDate": "19570312", "AccessionNumber": "ACC778899"}
    rows = []
    for index, (case, phantom) in enumerate(cohort(1, 1)):
        path = ["quillfeather/a.dcm", "12-03-1957.dcm", "x.ACC778899", "plain.dcm"][index]
        save_dicom(tmp_path / "source" / path, case, phantom, **tags)
        rows.append({"path": path, "patient": "OttilieQ", "exam": "acc778899", "label": int(case.malignant)})
    save_table(tmp_path / "source/manifest.csv", [*rows, rows[0] | {"path": "quillfeather/lost.dcm"}])
    import_dataset(tmp_path / "source", data, skip_unreadable=True)
    (dataset,) = load_datasets(data)
    written = f"{dataset.cases} {dataset.problems} {list(contents(data))}".lower()
    assert [word for word in ("quillfeather", "ottilie", "03-1957", "acc778899") if word in written] == []
    assert "plain.dcm" in {case.image for case in dataset.cases}
    assert [len({getattr(case, key) for case in dataset.cases}) for key in ("image", "patient", "breast_key")] == [
        4,
        1,
        2,
    ]
