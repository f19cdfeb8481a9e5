"""Marks on copies of another size, and findings that have no mark."""

import plistlib

import cv2
import numpy as np
import pytest
from support.layouts import eight_bits, new_file, save_picture, save_table, write_inbreast, write_mini_ddsm

from mammocad.core.records import FINDING_KINDS, Lesion
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.layouts.inbreast import parse_outlines
from mammocad.datasets.marks import shapes
from mammocad.datasets.phantoms.image import PhantomLesion, phantom_image
from mammocad.metrics.matching import targets_of


def centre(lesion):
    return tuple(np.reshape(lesion.box, (2, 2)).mean(0))


def film(rows, columns):
    """A breast against the left edge, with air on its other sides."""
    axes = (columns * 6 // 10, rows * 4 // 10)
    return cv2.ellipse(np.zeros((rows, columns), np.uint8), (0, rows // 2), axes, 0, 0, 360, 120, -1)


def cropped(pixels):
    left, top, width, height = cv2.boundingRect(pixels)
    return pixels[top : top + height, left : left + width]


def assert_label_alone(dataset):
    case = dataset.cases[0]
    assert (case.malignant, case.lesions, any(map(case.is_marked, FINDING_KINDS))) == (True, (), False)
    assert {(problem.left_out, "cropped or padded" in problem.cause) for problem in dataset.problems} == {(False, True)}


def read_mias(folder, pixels):
    save_picture(folder / "mdb001.png", pixels)
    (folder / "Info.txt").write_text("mdb001 G CIRC M 340 460 30\n")
    return read_dataset(folder)


@pytest.mark.parametrize("factor", [0.25, 0.5, 2])
def test_mias_circles_and_spacing_follow_a_resized_film(tmp_path, factor):
    (case,) = read_mias(tmp_path, film(*[round(1024 * factor)] * 2)).cases
    assert case.lesions[0].box == pytest.approx(np.multiply((310, 533, 370, 593), factor), abs=0.6)
    assert case.hints.pixel_mm == 0.2 / factor


@pytest.mark.parametrize(
    ("pixels", "pixel_mm"),
    [(film(1024, 1024)[:, :700], 0.2), (cv2.resize(cropped(film(1024, 1024)), (512, 512)), None)],
    ids=["trimmed", "cropped and made square again"],
)
def test_mias_circles_are_not_put_on_a_cropped_film(tmp_path, pixels, pixel_mm):
    dataset = read_mias(tmp_path, pixels)
    assert_label_alone(dataset)
    assert dataset.cases[0].hints.pixel_mm == pixel_mm


def test_a_cropped_ddsm_picture_keeps_its_label(tmp_path):
    write_mini_ddsm(tmp_path, 1)
    path = min(tmp_path.rglob("*.jpg"))
    save_picture(path, cv2.imread(str(path))[:, :120])
    dataset = read_dataset(tmp_path)
    assert_label_alone(dataset)
    assert dataset.cases[1].is_marked("mass")


def test_inbreast_outlines_follow_a_picture_of_the_releases_shape(tmp_path):
    write_inbreast(tmp_path, 1)
    dicom = min(tmp_path.rglob("*.dcm"))
    dicom.unlink()
    region = {"Name": "Mass", "Point_px": ["(400, 1600)", "(800, 1600)", "(800, 2000)"]}
    (tmp_path / "AllXML/20000000.xml").write_bytes(plistlib.dumps({"Images": [{"ROIs": [region]}]}))
    save_picture(tmp_path / "masks" / dicom.with_suffix(".png").name, np.zeros((9, 9), np.uint8))
    picture = tmp_path / "png" / dicom.with_suffix(".png").name
    for rows, columns, factor in ((832, 640, 4), (2042, 1664, 2)):
        save_picture(picture, film(rows, columns))
        case = read_dataset(tmp_path).cases[0]
        assert centre(case.lesions[0]) == pytest.approx((600 / factor, 1800 / factor), abs=0.5)
        assert case.hints.pixel_mm == pytest.approx(0.07 * factor)
    save_picture(picture, film(512, 512))
    assert_label_alone(read_dataset(tmp_path))


def test_inbreast_outlines_that_miss_a_dicom_of_another_shape_are_dropped(tmp_path):
    write_inbreast(tmp_path, 1)
    assert read_dataset(tmp_path).cases[0].lesions
    region = {"Name": "Mass", "Point_px": ["(2400, 1600)", "(2500, 1600)", "(2500, 1700)"]}
    (tmp_path / "AllXML/20000000.xml").write_bytes(plistlib.dumps({"Images": [{"ROIs": [region]}]}))
    dataset = read_dataset(tmp_path)
    assert (dataset.cases[0].malignant, dataset.cases[0].lesions, dataset.cases[0].is_marked("mass")) == (
        True,
        (),
        False,
    )
    assert {(problem.left_out, "marks do not fit" in problem.cause) for problem in dataset.problems} == {(False, True)}


def read_vindr(folder, views):
    """Each view is its picture, the original's rows and columns, its BI-RADS, and a (box, BI-RADS) or None."""
    images, findings = [], []
    for index, (pixels, (rows, columns), birads, finding) in enumerate(views):
        save_picture(folder / f"i{index}.png", pixels)
        row = {"study_id": index, "image_id": f"i{index}", "laterality": "L", "height": rows, "width": columns}
        images.append(row | {"breast_birads": f"BI-RADS {birads}"})
        corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), finding[0] if finding else [""] * 4, strict=True))
        category = "Mass" if finding else "No Finding"
        findings.append(row | corners | {"finding_categories": [category], "finding_birads": finding and finding[1]})
    save_table(folder / "breast-level_annotations.csv", images)
    save_table(folder / "finding_annotations.csv", findings)
    return read_dataset(folder)


@pytest.fixture(scope="module")
def masses():
    return [phantom_image(seed, [PhantomLesion("mass", False)], pixel_mm=0.5) for seed in range(8)]


def read_export(folder, masses, export):
    views = [(export(eight_bits(one)), one.pixels.shape, 4, (one.lesions[0].box, 4)) for one in masses]
    return read_vindr(folder, views)


def squared(pixels):
    return cv2.resize(pixels, (160, 160), interpolation=cv2.INTER_AREA)


def padded(pixels, share_before):
    extra = len(pixels) - pixels.shape[1]
    return np.pad(pixels, ((0, 0), (int(extra * share_before), extra - int(extra * share_before))))


EXPORTS = {
    "cropped": cropped,
    "cropped and squeezed": lambda pixels: squared(cropped(pixels)),
    "cropped to the same shape": lambda pixels: cv2.resize(cropped(pixels), (78, 116)),
    "padded on both sides": lambda pixels: squared(padded(pixels, 0.5)),
    "padded beyond the nipple": lambda pixels: squared(padded(pixels, 0)),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_vindr_boxes_are_not_stretched_onto_a_cropped_or_padded_export(tmp_path, masses, export):
    dataset = read_export(tmp_path, masses, EXPORTS[export])
    assert_label_alone(dataset)
    assert len(dataset.problems) == len(masses)


def test_vindr_boxes_follow_a_squeezed_export_if_enough_masses_bear_it_out(tmp_path, masses):
    dataset = read_export(tmp_path / "many", masses, squared)
    assert dataset.problems == ()
    for case, phantom in zip(dataset.cases, masses, strict=True):
        expected = np.multiply(centre(phantom.lesions[0]), 160) / phantom.pixels.shape[::-1]
        assert centre(case.lesions[0]) == pytest.approx(expected, abs=1)
    assert_label_alone(read_export(tmp_path / "few", masses[:2], squared))


def test_one_large_breast_among_whole_pictures_keeps_its_box(tmp_path):
    pictures = [cv2.resize(cropped(film(100, 80)), (80, 100)), *[film(100, 80)] * 7]
    dataset = read_vindr(tmp_path, [(pixels, (200, 160), 4, ((10, 80, 40, 120), 4)) for pixels in pictures])
    assert [len(case.lesions) for case in dataset.cases] == [1] * 8


def test_boxes_that_miss_their_masses_show_a_crop_of_the_same_shape(tmp_path, masses):
    assert_label_alone(read_export(tmp_path, masses * 2, lambda pixels: pixels[58:, :117]))


def test_vindr_views_with_an_unboxed_finding_give_no_negatives(tmp_path):
    box = (5, 40, 20, 60)
    marked = [(1, None), (3, (box, 3)), (5, (box, 5))]
    unboxed = [(2, None), (3, None), (4, None), (5, (box, 3))]
    dataset = read_vindr(tmp_path, [(film(100, 80), (100, 80), *view) for view in marked + unboxed])
    for kind in FINDING_KINDS:
        assert [case.is_marked(kind) for case in dataset.cases] == [True] * 3 + [False] * 4
    assert [case.malignant for case in dataset.cases] == [False, False, True, False, False, True, True]
    assert [problem.file for problem in dataset.problems] == ["2 positive views"]


def test_a_cancer_marked_in_the_other_view_is_unlocated_in_this_one(tmp_path):
    write_mini_ddsm(tmp_path / "ddsm", 1)
    min(tmp_path.rglob("*.OVERLAY")).unlink()
    ics = next(tmp_path.rglob("*.ics"))
    ics.write_text(ics.read_text().replace(" OVERLAY", " NON_OVERLAY", 1))
    for name in "ab":
        save_picture(tmp_path / "own" / f"{name}.png", film(100, 80))
    table = "path,patient,label,side,x0,y0,x1,y1\na.png,1,0,L,,,,\nb.png,1,1,L,5,40,20,60"
    new_file(tmp_path / "own/manifest.csv").write_text(table)
    for folder in ("ddsm", "own"):
        unmarked, marked = read_dataset(tmp_path / folder).cases[:2]
        assert (unmarked.malignant, unmarked.is_marked("mass"), marked.is_marked("mass")) == (True, False, True)


def test_an_unexplained_inbreast_suspicion_stays_in_the_mass_froc(tmp_path):
    write_inbreast(tmp_path, 1)
    (tmp_path / "AllXML/20000000.xml").unlink()
    case = read_dataset(tmp_path).cases[0]
    assert (case.malignant, case.is_marked("mass"), case.unlocated) == (True, True, ("other",))


def test_inbreast_specks_are_points_however_drawn_and_no_targets_inside_a_cluster():
    regions = [
        ("Cluster", shapes.circle(500, 500, 150)),
        ("Calcification", shapes.circle(520, 480, 5)),
        ("", shapes.circle(450, 500, 5)),
        ("Calcification", [(655, 500)]),
        ("Calcification", shapes.circle(1500, 2000, 5)),
    ]
    rois = [{"Name": name, "Point_px": [str(point) for point in points]} for name, points in regions]
    lesions = parse_outlines(plistlib.dumps({"Images": [{"ROIs": rois}]}), "x", malignant=True)
    assert lesions[1] == Lesion("calcification", "point", ((520, 480),), None)
    assert [(lesion.shape, lesion.malignant) for lesion in lesions] == [("outline", True), *[("point", None)] * 4]
    cluster, lone = targets_of(lesions, "calcification", 0.07)
    assert (cluster.malignant, lone.region.centroid.coords[0]) == (True, pytest.approx((1500, 2000)))
