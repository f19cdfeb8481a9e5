import io
import random
import tracemalloc
from itertools import count, product
from statistics import fmean

import numpy as np
import pytest

from mammocad.core.errors import UserError
from mammocad.datasets.phantoms.cohort import phantom_dicom
from mammocad.datasets.phantoms.image import Phantom
from mammocad.scoring import exams
from mammocad.scoring.answer import completed
from mammocad.scoring.grouping import ImageInput, group_views

FOUR = list(product("LR", ("CC", "MLO")))
STUDY = "1.2.826.0.1.3680043.8.498.7731942865"
INSTANCES = count(1)


def dicom(side, view, patient="MRN4821", study=STUDY, name=None, **elements):
    image = phantom_dicom(Phantom(np.ones((64, 64), np.uint16), (), 0.1), side, view, patient)
    image.update({"StudyInstanceUID": study, "SOPInstanceUID": f"1.2.{next(INSTANCES)}", **elements})
    image.save_as(file := io.BytesIO(), enforce_file_format=True)
    return ImageInput(file.getvalue(), name)


def exams_of(images):
    return [place.exam for place in group_views(images)]


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("1_0123456789abcdef_MG_R_CC_ANON.dcm", "2_0123456789abcdef_MG_R_ML_ANON.dcm", "breast"),
        ("1_0123456789abcdef_MG_R_CC_ANON.dcm", "2_0123456789abcdef_MG_L_CC_ANON.dcm", "exam"),
        ("Mass-Training_P_00001_LEFT_CC/1/1.dcm", "Mass-Training_P_00001_LEFT_MLO/2/1.dcm", "breast"),
        ("P_00001_LEFT_CC/1.png", "P_00001_RIGHT_CC/1.png", "exam"),
        ("north/P_00001_LEFT_CC.png", "south/P_00001_LEFT_MLO.png", None),
        ("A_0001_1.LEFT_CC.LJPEG", "A_0001_1.LEFT_MLO.LJPEG", "breast"),
        ("7/LCC.png", "7/l-mlo.png", "breast"),
        ("7\\LCC.png", "7\\RCC.png", "exam"),
        ("7/LCC.png", "8/LMLO.png", None),
        ("7_L_CC.png", "8_L_MLO.png", None),
        ("L_CC_7.png", "L_MLO_8.png", None),
        ("L_CC_7.png", "L_MLO_7.png", "breast"),
        ("upload_L_CC.png", "upload_L_CC.png", None),
        ("mdb001.pgm", "mdb002.pgm", "exam"),
        ("mdb002.pgm", "mdb003.pgm", None),
        ("a.png", "b.png", None),
    ],
)
def test_paths_and_labels_are_grouped_by_their_names(first, second, shared):
    for images in ([ImageInput(first), ImageInput(second)], [ImageInput(b"", first), ImageInput(b"", second)]):
        one, other = group_views(images)
        assert (one.exam == other.exam, one.breast == other.breast) == (shared is not None, shared == "breast")


def test_a_study_is_one_exam_with_its_retakes_its_copies_and_its_refused_raw_images():
    views = [dicom(*view) for view in FOUR]
    raw = [dicom(*view, PresentationIntentType="FOR PROCESSING") for view in FOUR]
    places = group_views([*views, *views, *raw, dicom("L", "CC"), dicom("L", "CC", study=f"{STUDY}1")])
    assert [place.exam for place in places] == [1] * 13 + [2]
    assert [place.breast for place in places] == [1, 1, 2, 2] * 3 + [1, 3]
    assert exams_of([dicom(*view, patient="ANONYMOUS") for view in FOUR]) == [1] * 4


@pytest.mark.parametrize("patient", ["", "ANONYMOUS", "0000", "12345", "Site4"])
def test_women_under_one_placeholder_are_told_apart_by_name_or_not_grouped(patient):
    assert exams_of([dicom(*view, patient) for view in FOUR * 2]) == list(range(1, 9))
    named = [dicom(side, view, patient, name=f"{who}_L_{view}.dcm") for who in "ab" for side, view in FOUR[:2]]
    assert exams_of(named) == [1, 1, 2, 2]


def test_any_sign_of_a_second_woman_keeps_two_images_apart():
    for first, second in [
        ({"patient": "A1"}, {"patient": "B2"}),
        ({"PatientBirthDate": "19600302"}, {"PatientBirthDate": "19710405"}),
        ({"patient": "", "study": "1.2.3.4"}, {"patient": "", "study": "1.2.3.4"}),
        ({"patient": "", "PatientAge": "051Y"}, {"patient": "", "PatientAge": "064Y"}),
        ({"patient": "", "name": "a/L_CC.dcm"}, {"patient": "", "name": "b/L_MLO.dcm"}),
        ({"patient": "A1", "study": "", "name": "x_L_CC.dcm"}, {"patient": "B2", "study": "", "name": "x_L_MLO.dcm"}),
    ]:
        assert exams_of([dicom("L", "CC", **first), dicom("L", "MLO", **second)]) == [1, 2], first


def test_the_caller_has_the_last_word():
    left = dicom("L", "CC").image
    places = group_views([ImageInput(left, exam="a"), ImageInput(left, exam="b"), ImageInput(b"", None, "a", "right")])
    assert [(place.exam, place.breast, place.side) for place in places] == [(1, 1, "L"), (2, 2, "L"), (1, 3, "R")]
    with pytest.raises(UserError, match="must be L, R"):
        ImageInput(left, laterality="both")


def test_a_damaged_file_counts_against_the_exam_of_its_header_name_or_folder():
    whole = dicom("R", "CC").image
    others = [dicom("L", "CC", "B2", f"{STUDY}1"), dicom("L", "CC")]
    assert exams_of([*others, ImageInput(whole[:-1000]), ImageInput(whole[: -2 * 64 * 64 - 50])]) == [1, 2, 2, 2]
    cut = whole[:200]
    assert exams_of([dicom("L", "CC", name="7_L_CC.dcm"), ImageInput(cut, "7_R_CC.dcm")]) == [1, 1]
    assert exams_of([dicom("L", "CC", name="7/1.dcm"), ImageInput(cut, "7/2.dcm"), ImageInput(cut, "8/2")]) == [1, 1, 2]


class Reader:
    """Takes each image's bytes for its score, and gives it a long outline."""

    sees_exams = False

    def score_views(self, views):
        return [
            completed({"file": options["file"]} | ({"score": float(image)} if image else {"error": "is empty"}))
            | {"findings": [{"outline": [[index / 7, 0.5] for index in range(100)]}]}
            for image, options in views
        ]


def test_a_failed_image_is_counted_and_an_unseen_side_leaves_its_exam_without_a_score():
    files = {"a_LCC": b".2", "a_LMLO": b"", "a_RCC": b".6", "b_LCC": b".1", "b_RCC": b""}
    answers = exams.score_images(Reader(), [ImageInput(score, name) for name, score in files.items()])
    assert [(one["breast_score"], one["exam_score"], one["exam_failed"]) for one in answers] == [
        (0.2, 0.6, 1),
        (None, None, 1),
        (0.6, 0.6, 1),
        (0.1, None, 1),
        (None, None, 1),
    ]


def test_scattered_exams_come_out_in_order_and_do_not_wait_in_memory(monkeypatch):
    monkeypatch.setattr(exams, "WAITING_BYTES", 1000)
    chance = random.Random(0)
    scores = {(woman, *view): chance.random() for view in FOUR for woman in range(100)}
    images = [ImageInput(str(score).encode(), "{}_{}_{}.png".format(*key)) for key, score in scores.items()]

    tracemalloc.start()
    for (woman, side, _), image, answer in zip(scores, images, exams.score_images(Reader(), images), strict=True):
        breasts = {each: fmean(scores[woman, each, view] for view in ("CC", "MLO")) for each in "LR"}
        assert (answer["file"], answer["exam"]) == (image.file, woman + 1)
        assert (answer["breast_score"], answer["exam_score"]) == (breasts[side], max(breasts.values()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # The 300 answers that wait would take over 3 MB.
