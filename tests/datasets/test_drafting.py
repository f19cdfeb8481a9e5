import csv
import json
from pathlib import PurePosixPath

import numpy as np
import pytest
from support.clinics import batch, views_of
from support.layouts import eight_bits, new_file, save_dicom, save_picture, save_table

from mammocad.core.errors import UserError
from mammocad.core.progress import silent
from mammocad.datasets.drafting.classes import folder_labels, label_of
from mammocad.datasets.drafting.description import inspect_or_describe, read_or_draft
from mammocad.datasets.drafting.draft import draft_manifest
from mammocad.datasets.drafting.table import summary
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.layouts import read_dataset
from mammocad.pipeline.drafts import write_draft

pytestmark = pytest.mark.usefixtures("one_worker")
PATTERN = r"^(p\d+)"
TRIANGLE = ((20, 30), (40, 30), (30, 60))
TRIANGLE_RUNS = "^o12R33M3M3M3M3M3M3M3M3M2NN2M3M3M3M3M3M3M3M3MQi3"
"""That triangle on 80 × 100 pixels, as pycocotools encodes it."""
CLASSES = ["benign_calcification", "Malignant Mass"]


def pictures(root, *names):
    for name in names:
        save_picture(root / name, np.zeros((100, 80), np.uint8))
    return root


def texts(root, files):
    for name, text in files.items():
        new_file(root / name).write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")


def drafted(path, table, pattern=PATTERN):
    write_draft(draft_manifest(path, pattern), table)
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def truth(table):
    dataset = read_dataset(table)
    assert dataset.problems == ()
    return {
        case.patient: (case.malignant, case.official_split, [(one.kind, one.shape, one.box) for one in case.lesions])
        for case in dataset.cases
    }


def coco(marks, **image):
    """`marks` gives the annotations of each file name."""
    return {
        "categories": [{"id": number, "name": name} for number, name in enumerate(["lesions", *CLASSES])],
        "images": [{"id": n, "file_name": name, "width": 80, "height": 100} | image for n, name in enumerate(marks)],
        "annotations": [{"image_id": n} | mark for n, name in enumerate(marks) for mark in marks[name]],
    }


OUTLINE = {"category_id": 2, "bbox": [20, 30, 20, 30], "segmentation": [np.ravel(TRIANGLE).tolist()]}
BOX = {"category_id": 1, "bbox": [8, 10, 16, 20], "segmentation": []}
OUTLINE_LINE, BOX_LINE = "1 0.25 0.3 0.5 0.3 0.375 0.6\n", "0 0.2 0.2 0.2 0.2\r\n\r\n"
RF = "_png.rf.0a1b2c3d4e5f.jpg"
EXPORTS = {
    "Roboflow COCO": (
        [f"train/p1{RF}", f"train/p2{RF}", f"test/p3{RF}"],
        {
            "train/_annotations.coco.json": coco({f"p1{RF}": [OUTLINE], f"p2{RF}": []}),
            "test/_annotations.coco.json": coco({f"p3{RF}": [BOX]}),
            "README.roboflow.txt": "Exported",
        },
    ),
    "CVAT COCO, with a brush mask": (
        ["images/Validation/p1.png", "images/Validation/p2.png", "images/Test/p3.png"],
        {
            "annotations/instances_Validation.json": coco(
                {"p1.png": [OUTLINE | {"segmentation": {"size": [100, 80], "counts": TRIANGLE_RUNS}}], "p2.png": []}
            ),
            "annotations/instances_Test.json": coco(
                {"p3.png": [BOX | {"segmentation": [[8, 10, 24, 10, 24, 30, 8, 30]]}]}
            ),
        },
    ),
    "COCO of larger originals, with a server's paths": (
        ["train2017/p1.png", "train2017/p2.png", "test2017/p3.png"],
        {
            "annotations/all.json": coco(
                {
                    "C:\\upload\\p1.dcm": [OUTLINE | {"segmentation": [(2 * np.ravel(TRIANGLE)).tolist()]}],
                    "/data/upload/1/p2.png": [],
                    "p3.png": [BOX | {"bbox": [16, 20, 32, 40]}],
                },
                width=160,
                height=200,
            )
        },
    ),
    "Roboflow YOLO": (
        [f"valid/images/p1{RF}", f"train/images/p2{RF}", f"test/images/p3{RF}"],
        {
            f"valid/labels/p1{RF[:-3]}txt": OUTLINE_LINE,
            f"train/labels/p2{RF[:-3]}txt": "",
            f"test/labels/p3{RF[:-3]}txt": BOX_LINE,
            "data.yaml": f"train: ../train/images\nnc: 2\nnames: {CLASSES}\n",
        },
    ),
    "Ultralytics": (
        ["images/val/p1.png", "images/train/p2.png", "images/test/p3.png"],
        {
            "labels/val/p1.txt": OUTLINE_LINE,
            "labels/test/p3.txt": "0 0.2 0.2 0.2 0.2 0.93",
            "labels/train.cache": "",
            "breasts.yaml": f"path: .\nnames:\n  0: {CLASSES[0]}\n  1: {CLASSES[1]}\n",
        },
    ),
    "CVAT YOLO": (
        ["obj_train_data/p1.png", "obj_train_data/p2.png", "obj_Test_data/p3.png"],
        {
            "obj_train_data/p1.txt": OUTLINE_LINE,
            "obj_train_data/p2.txt": "",
            "obj_Test_data/p3.txt": BOX_LINE,
            "obj.names": "\n".join(CLASSES),
            "train.txt": "data/obj_train_data/p1.png\n",
        },
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_give_their_marks_labels_and_splits(tmp_path, tool):
    images, files = EXPORTS[tool]
    texts(pictures(tmp_path / "export", *images), files)
    drafted(tmp_path / "export", tmp_path / "elsewhere/draft.csv")
    assert truth(tmp_path / "elsewhere/draft.csv") == {
        "p1": (True, "train", [("mass", "outline", (20, 30, 40, 60))]),
        "p2": (False, "train", []),
        "p3": (False, "test", [("calcification", "box", (8, 10, 24, 30))]),
    }


def test_splits_that_reuse_a_name_keep_their_own_marks(tmp_path):
    pictures(tmp_path, "images/train/p1.png", "images/val/p1.png", "images/test/p1.png")
    texts(tmp_path, {"labels/train/p1.txt": BOX_LINE, "labels/val/p1.txt": OUTLINE_LINE})
    rows = drafted(tmp_path, tmp_path / "yolo.csv")
    assert [(row["split"], row["x0"], row["label"], row["note"]) for row in rows] == [
        ("test", "", "", ""),
        ("train", "8", "", "class 0"),
        ("validation", "20", "", "class 1"),
    ]
    texts(tmp_path, {"annotations/instances_val.json": coco({"p1.png": [BOX]})})
    rows = drafted(tmp_path / "annotations/instances_val.json", tmp_path / "coco.csv")
    assert [(row["x0"], row["exclude"]) for row in rows] == [("", "1"), ("", "1"), ("8", "")]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"p1.txt": "0 16 20 16 20", "p2.txt": BOX_LINE}, "p1.txt, line 1: expected a class number"),
        ({"a.json": coco({"p1.png": [BOX], "p2.png": []}, width=100)}, "marks are for 100 × 100 pixels"),
        ({"a.json": coco({"p1.png": [BOX | {"bbox": [1, None]}], "p2.png": []})}, "one of its marks cannot be read"),
    ],
)
def test_an_image_whose_marks_cannot_be_placed_is_not_called_normal(tmp_path, files, cause):
    texts(pictures(tmp_path, "p1.png", "p2.png"), files)
    first, second = drafted(tmp_path, tmp_path / "draft.csv")
    assert (first["label"], first["exclude"], cause in first["note"], second["exclude"]) == ("", "1", True, "")


@pytest.mark.parametrize(
    ("label", "names"),
    [
        ("malignant", ["Malignant Masses", "Density3Malignant", "cancer_01", "breast-cancer", "train_positive"]),
        ("benign", ["benigns", "BENIGN_WITHOUT_CALLBACK", "Non-Cancer", "NonCancer", "no_cancer", "not malignant"]),
        ("normal", ["Normal cases", "healthy", "No Finding"]),
        ("", ["abnormal", "not normal", "tumor", "mass", "BIRADS 4", "probably benign", "benign_malignant", "1", "B"]),
    ],
)
def test_a_class_gives_a_label_only_if_it_is_a_diagnosis(label, names):
    assert [label_of(name) for name in names] == [label] * len(names)


@pytest.mark.parametrize(
    "folders",
    [
        {"train/0": "benign", "train/1": "malignant"},
        {"0": "", "1": "", "2": ""},
        {"B": "benign", "M": "malignant"},
        {"A": "", "B": ""},
        {"anna/0": "", "anna/1": "", "beth/0": ""},
        {"Breast Cancer/anna": "", "Breast Cancer/normal/beth": "normal"},
        {"cancer/0": "malignant", "normal/0": "normal", "normal/1": "normal"},
    ],
)
def test_folders_are_read_beside_each_other(folders):
    labels = folder_labels([PurePosixPath(folder, "a.png") for folder in folders])
    assert {str(folder): label for folder, label in labels.items()} == folders


def test_no_patient_is_guessed_and_no_file_overwritten(tmp_path):
    root, table = pictures(tmp_path / "x", "benign/1.png", "malignant/2.png", "unsure/3.png"), tmp_path / "draft.csv"
    rows = drafted(root, table, None)
    assert [(row["patient"], row["label"]) for row in rows] == [("", "benign"), ("", "malignant"), ("", "")]
    assert "Fill in the patient on 3 rows" in summary(draft_manifest(root), table)
    with pytest.raises(UserError, match="patient is empty"):
        import_dataset(table, tmp_path / "data")
    shown, labels = read_or_draft(table, silent)
    assert (len(shown.cases), labels) == (3, {"x/unsure/3.png": "no label"})
    before = table.read_bytes()
    with pytest.raises(UserError, match="exists"):
        drafted(root, table, r"(\d)")
    assert table.read_bytes() == before
    for pattern, message in [("(", "not a regular expression"), (r"\d", "in parentheses"), ("(z)", "fits no file")]:
        with pytest.raises(UserError, match=message):
            draft_manifest(root, pattern)


@pytest.mark.parametrize("table", ["x/manifest.csv", "x/with_GT/benign/t.csv", "t.csv", "link/deeper/t.csv"])
@pytest.mark.parametrize("mask", ["with_GT/malignant/p2/a_mask.png", "with_GT/masks/a.png"])
def test_a_draft_imports_from_wherever_it_was_written(tmp_path, table, mask):
    names = ["with_GT/benign/p1/=é, 1_L_CC.png", "with_GT/malignant/p2/a.png", mask]
    root = pictures(tmp_path / "x", *names)
    save_picture(root / names[2], np.pad(np.full((10, 10), 255, np.uint8), ((20, 70), (30, 40))))
    new_file(tmp_path / "far/away/x").parent.joinpath("../../link").symlink_to(tmp_path / "far/away")
    rows = drafted(root, tmp_path / table, r"/(p\d)/")
    assert (rows[0]["laterality"], rows[0]["view"]) == ("L", "CC")
    assert truth(tmp_path / table) == {
        "p1": (False, None, []),
        "p2": (True, None, [("mass", "outline", (30, 20, 39, 29))]),
    }


def test_dicom_headers_give_patients_visits_and_sides(tmp_path):
    root = tmp_path / "export"
    for visit, seed in (("2023", 0), ("2024", 1)):
        (batch(root / visit, range(2), seed=seed, PatientID="MRN{n}", PatientAge="05{n}Y") / "manifest.csv").unlink()
    case, phantom = views_of(2, 0)[0]
    save_dicom(root / "IM0001", case, phantom, PatientID="ANONYMOUS")
    save_dicom(root / "raw.dcm", case, phantom, PresentationIntentType="FOR PROCESSING")
    texts(root, {"report.txt": "fine", "metadata.csv": "series,size\n1,2\n"})

    described = inspect_or_describe(root, silent)
    assert (described.layout, described.patients, described.images, described.images_left_out) == (
        "unlabelled",
        None,
        9,
        1,
    )
    assert described.counts["formats"] == {"DICOM": 9} and "metadata.csv: no column named" in str(described)

    rows = drafted(root, tmp_path / "draft.csv", None)
    assert [(row["patient"], row["age"], row["exclude"]) for row in rows[-3:]] == [
        ("MRN2", "52", ""),
        ("", "", ""),
        ("", "", "1"),
    ]
    save_table(tmp_path / "draft.csv", [row | {"patient": row["patient"] or "other", "label": 0} for row in rows])
    counts = import_dataset(tmp_path / "draft.csv", tmp_path / "data").inspection
    assert (counts.patients, counts.breasts, counts.images, counts.images_excluded, counts.problems) == (3, 9, 9, 1, ())


def test_public_names_and_altered_copies_are_known_through_roboflow(tmp_path):
    pictures(tmp_path, f"benign/mdb003{RF}", f"benign/mdb004{RF}", "benign/mdb004_png.rf.ffff.jpg")
    draft = draft_manifest(tmp_path)
    assert {row.patient for row in draft.rows} == {"mias-002"}
    assert [problem.file for problem in draft.problems if "augmentation" in problem.cause] == ["1 images"]


def test_an_unfinished_draft_of_many_rows_gives_a_short_message(tmp_path):
    save_table(tmp_path / "manifest.csv", [{"path": f"{n}.png", "patient": "", "label": 0} for n in range(500)])
    with pytest.raises(UserError, match="495 more") as refusal:
        import_dataset(tmp_path, tmp_path.parent / "data")
    assert len(str(refusal.value).splitlines()) == 7


def test_inspect_describes_class_folders(tmp_path):
    for index, (case, phantom) in enumerate(views_of(0, 0)):
        save_picture(tmp_path / ("normal", "cancer")[case.malignant] / f"{index}.png", eight_bits(phantom))
    described = inspect_or_describe(tmp_path, silent)
    assert (described.layout, described.counts["labels"]) == ("class folders", {"malignant": 2, "normal": 2})
    with pytest.raises(UserError, match="mammocad manifest"):
        read_dataset(tmp_path)
