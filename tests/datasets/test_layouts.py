import csv
import plistlib
import shutil

import cv2
import numpy as np
import pytest
from support.layouts import (
    WRITERS,
    eight_bits,
    mask_of,
    save_picture,
    save_table,
    write_cbis_ddsm,
    write_inbreast,
    write_mias,
    write_mini_ddsm,
    write_rsna,
    write_vindr,
)

from mammocad.core.errors import UserError
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.importing.inspection import inspect_folder
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.splits import make_folds
from mammocad.imaging.read import decode_image


def edit_table(path, change, delimiter=","):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    change(rows)
    save_table(path, rows, delimiter)


def centre(lesion):
    return np.reshape(lesion.box, (2, 2)).mean(0)


@pytest.mark.parametrize("layout", WRITERS)
def test_every_picture_arrives_with_its_own_label_and_marks(layout, tmp_path):
    views = WRITERS[layout](tmp_path / "my données" / "unpacked", 5)
    source = tmp_path / "my données" / ("unpacked" if layout == "manifest" else "")
    dataset = import_dataset(source, tmp_path / "data").dataset
    assert dataset.info.name == dataset.info.layout == layout.removesuffix("-jpeg")
    assert (len(dataset.cases), dataset.problems) == (len(views), ())

    patients = set()
    for case in dataset.cases:
        pixels = decode_image(dataset.root / case.path, case.hints).pixels
        same_size = [view for view in views if view[1].pixels.shape == pixels.shape]
        truth, phantom = max(same_size, key=lambda view: np.corrcoef(view[1].pixels.flat, pixels.flat)[0, 1])
        patients.add((case.patient, truth.patient))
        assert (case.malignant, case.view) == (truth.malignant, truth.view)
        assert case.laterality == (None if layout == "mias" else truth.laterality)
        expected = () if layout == "rsna" else truth.lesions
        assert [(one.kind, one.malignant) for one in case.lesions] == [(one.kind, one.malignant) for one in expected]
        for lesion, drawn in zip(case.lesions, expected, strict=True):
            assert centre(lesion) == pytest.approx(centre(drawn), abs=1)
            if lesion.shape == "outline":
                read, written = (mask_of(each, phantom.pixels.shape) > 0 for each in (lesion, drawn))
                assert (read & written).sum() / (read | written).sum() > 0.85
    assert len(patients) == len({case.patient for case in dataset.cases}) == 5
    assert len(make_folds(dataset.cases, SplitSettings(folds=2))) == 2


def test_folders_that_are_not_one_data_set(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        read_dataset(tmp_path / "absent")
    with pytest.raises(UserError, match="not a known layout"):
        read_dataset(tmp_path)
    write_mias(tmp_path / "a", 1)
    write_rsna(tmp_path / "b", 1)
    with pytest.raises(UserError, match="holds mias and rsna"):
        read_dataset(tmp_path)


def test_linked_folders_are_followed_but_not_back_or_up(tmp_path):
    views = write_rsna(tmp_path / "set", 1)
    write_mias(tmp_path / "another set", 1)
    (tmp_path / "set/train_images").rename(tmp_path / "disk")
    for link, target in (("set/train_images", "disk"), ("disk/back", "set"), ("set/up", ".")):
        (tmp_path / link).symlink_to(tmp_path / target)
    dataset = read_dataset(tmp_path / "set")
    assert (len(dataset.cases), dataset.problems) == (len(views), ())


@pytest.mark.parametrize(("absent", "flags"), [("INbreast.csv", True), ("INbreast.xls", False)])
def test_either_inbreast_table_is_enough(tmp_path, absent, flags):
    write_inbreast(tmp_path, 1)
    both = read_dataset(tmp_path)
    (tmp_path / absent).unlink()
    one = read_dataset(tmp_path)
    assert "BI-RADS 4" in one.info.label
    assert [(case.image, case.malignant, case.exam, case.density, case.lesions) for case in one.cases] == [
        (case.image, case.malignant, "201001", case.density, case.lesions) for case in both.cases
    ]
    assert [case.is_marked("calcification") for case in one.cases] == [flags] * 4


def test_inbreast_flags_locate_nothing_and_outlines_decide_about_masses(tmp_path):
    write_inbreast(tmp_path, 2)
    for image in (20_000_004, 20_000_006):  # flagged with a mass, and with a calcification
        (tmp_path / "AllXML" / f"{image}.xml").unlink()
    cases = read_dataset(tmp_path).cases
    assert (cases[4].lesions, cases[4].is_marked("mass")) == ((), True)
    assert (cases[6].unlocated, cases[7].unlocated) == (("calcification",), ())


def test_inbreast_breasts_are_by_date_and_positive_if_any_view_is(tmp_path):
    write_inbreast(tmp_path, 1)
    (tmp_path / "INbreast.xls").unlink()

    def change(rows):
        rows[1]["Bi-Rads"], rows[3]["Acquisition date"], rows[3]["ACR"] = "3", "200902", "   "

    edit_table(tmp_path / "INbreast.csv", change, ";")
    cases = read_dataset(tmp_path).cases
    assert [case.malignant for case in cases] == [True, True, False, False]
    assert [case.lesions[0].malignant for case in cases[:2]] == [True, False]
    assert (len({case.breast_key for case in cases}), cases[3].density) == (3, None)


def test_inbreast_region_names_of_the_full_release(tmp_path):
    write_inbreast(tmp_path / "source", 1)
    triangle, point = ["(-9, 100)", "(40.5, 100)", "(40, 140)"], ["(30, 120)"]
    regions = [
        ("Calcification", point, "calcification"),
        ("Calcifications", triangle, "calcification"),
        ("Point 1", point, "calcification"),
        ("Unnamed", point, "calcification"),
        ("", triangle, "other"),
        ("Espiculated Region", triangle, "other"),
        ("Assymetry", triangle, "asymmetry"),
        ("Distortion", triangle, "distortion"),
    ]
    plist = plistlib.dumps({"Images": [{"ROIs": [{"Name": name, "Point_px": points} for name, points, _ in regions]}]})
    (tmp_path / "source/AllXML/20000002.xml").write_bytes(plist)
    save_table(tmp_path / "source/PectoralMuscle/20000003.xml", [{"not": "lesions"}])
    lesions = import_dataset(tmp_path / "source", tmp_path / "data").dataset.cases[2].lesions
    assert [lesion.kind for lesion in lesions] == [kind for _, _, kind in regions]
    assert (lesions[0].shape, lesions[1].outline) == ("point", ((0, 100), (40.5, 100), (40, 140)))


def test_mias_table_among_prose(tmp_path):
    for film in (143, 144, 215, 216):
        save_picture(tmp_path / f"mdb{film}.pgm", np.zeros((1024, 1024), np.uint8))
    (tmp_path / "Info.txt").write_text(
        "REFNUM BG CLASS SEVERITY X Y RADIUS\nmdb216 and others have no centre.\n"
        "mdb143 F NORM \nmdb144 F MISC B 233 994 29\nmdb144 F MISC M 313 540 27\nmdb215 D ARCH B 9 9 5\n"
        "mdb216 D CALC M *NOTE 3* \n"
    )
    normal, both, distorted, unlocated = cases = read_dataset(tmp_path).cases
    assert [case.malignant for case in cases] == [False, True, False, True]
    assert normal.patient == both.patient != distorted.patient
    assert normal.breast_key != both.breast_key
    assert [(lesion.box, lesion.malignant) for lesion in both.lesions] == [
        ((204, 0, 262, 58), False),
        ((286, 456, 340, 510), True),
    ]
    assert distorted.lesions[0].kind == "distortion"
    assert (unlocated.is_marked("calcification"), unlocated.is_marked("mass")) == (False, True)


def test_mini_ddsm_is_half_size_and_needs_its_overlays(tmp_path):
    write_mini_ddsm(tmp_path / "JPEG-8", 1)
    shutil.copytree(tmp_path / "JPEG-8", tmp_path / "again")
    assert [case.hints.pixel_mm for case in read_dataset(tmp_path).cases] == [0.4] * 4
    for overlay in tmp_path.rglob("*CC.OVERLAY"):
        overlay.unlink()
    (problem,) = read_dataset(tmp_path).problems
    assert problem.left_out
    assert "OVERLAY file is missing" in problem.cause


def test_cbis_patients_on_both_sides_stay_out_of_training(tmp_path):
    write_cbis_ddsm(tmp_path, jpeg=True)
    tables = tmp_path / "csv"
    # The fifth patient's views have a mass and a calcification; move the latter to the training table.
    moved = []
    edit_table(tables / "calc_case_description_test_set.csv", moved.extend)
    (tables / "calc_case_description_test_set.csv").unlink()
    edit_table(tables / "calc_case_description_train_set.csv", lambda rows: rows.extend(moved))
    dataset = read_dataset(tmp_path)
    (fold,) = make_folds(dataset.cases, SplitSettings(method="official"))
    assert "1 patients are in both" in dataset.problems[0].cause
    assert ("cbis-ddsm", "P_00005") in set(fold.test) - set(fold.train)
    assert fold.on_both_sides == (("cbis-ddsm", "P_00005"),)


def test_cbis_view_without_a_mask_keeps_its_label(tmp_path):
    write_cbis_ddsm(tmp_path, 1)
    next(tmp_path.glob("CBIS-DDSM/*P_00001*_CC_1/*/1-0.dcm")).unlink()  # which leaves the crop
    dataset = read_dataset(tmp_path)
    assert (dataset.cases[0].malignant, dataset.cases[0].lesions, dataset.cases[0].unlocated) == (True, (), ("mass",))
    assert "no mask fits" in dataset.problems[0].cause


def test_vindr_boxes_follow_a_smaller_export(tmp_path):
    truth, phantom = write_vindr(tmp_path, 1)[0]
    dicom = min(tmp_path.rglob("*.dicom"))
    dicom.unlink()
    save_picture(dicom.with_suffix(".png"), cv2.resize(eight_bits(phantom), None, fx=0.5, fy=0.5))
    categories = "['Skin Retraction', 'Focal Asymmetry', 'Mass']"
    edit_table(tmp_path / "finding_annotations.csv", lambda rows: rows[0].update(finding_categories=categories))
    case = read_dataset(tmp_path).cases[0]
    assert ([lesion.kind for lesion in case.lesions], case.official_split) == (["mass", "asymmetry"], "train")
    assert centre(case.lesions[0]) == pytest.approx(centre(truth.lesions[0]) / 2, abs=1)


def test_inspect_counts_and_lists_every_problem(tmp_path):
    write_rsna(tmp_path, 2)
    files = sorted(tmp_path.rglob("*.dcm"))
    files[2].unlink()
    files[3].write_bytes(files[3].read_bytes()[:5000])
    edit_table(tmp_path / "train.csv", lambda rows: rows[7].update(cancer="maybe"))
    inspection = inspect_folder(tmp_path)
    report = inspection.as_json()
    assert [report[key] for key in ("layout", "patients", "images", "lesions")] == ["rsna", 2, 5, 0]
    assert (report["malignant_breasts"], report["images_left_out"]) == (1, 3)
    for named in (files[2].name, files[3].name, "train.csv, line 9: cancer is 'maybe'"):
        assert named in str(inspection)
