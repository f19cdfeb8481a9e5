from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.networks import cohort, sample, with_truth

from mammocad.core.errors import UserError
from mammocad.training.patches.sampling import outline_mm
from mammocad.training.patches.table import TABLE, build_patch_table, read_patch_table
from mammocad.training.settings import PatchSettings


def test_positions_lie_on_their_lesion_or_in_the_breast_with_the_right_distances(tmp_path):
    samples = cohort(tmp_path, 4)
    table = read_patch_table(tmp_path, samples[1:2])
    assert table["role"].value_counts().to_dict() == {"tissue": 256, "mass": 32}
    assert table["malignant"].tolist() == (table["role"] == "mass").tolist()
    centre = outline_mm(samples[1].case.lesions[0], samples[1])[:-1].mean(0)
    beyond_edge = np.hypot(table["x"] - centre[0], table["y"] - centre[1]) - 6
    np.testing.assert_allclose(table["mass_mm"], beyond_edge.clip(0), atol=1, rtol=0.06)
    assert (np.hypot(table["x"] / 56, table["y"] / 40 - 1) < 1.02).all()


def test_positions_follow_the_file_and_not_the_code_that_prepared_it(tmp_path):
    (first,) = cohort(tmp_path, 1)
    before = read_patch_table(tmp_path, [first])
    again = replace(first, pixels_path=first.pixels_path.rename(tmp_path / "another-key.npy"))
    build_patch_table([again], PatchSettings(), tmp_path)
    assert read_patch_table(tmp_path, [again]).equals(before)


def test_only_new_or_remarked_images_are_drawn_again(tmp_path):
    samples = cohort(tmp_path, 4)
    before, totals = read_patch_table(tmp_path, samples[:3]), set()
    changed = [*samples[:3], replace(samples[3], case=replace(samples[3].case, lesions=())), sample(tmp_path, 4)]
    build_patch_table(changed, PatchSettings(), tmp_path, lambda task, done, total: totals.add(total))
    assert totals == {2}
    assert read_patch_table(tmp_path, samples[:3]).equals(before)
    with pytest.raises(UserError, match="out of date"):
        read_patch_table(tmp_path, samples[3:])


def test_the_table_of_an_earlier_release_is_drawn_again(tmp_path):
    samples = cohort(tmp_path, 2)
    before = read_patch_table(tmp_path, samples)
    pd.read_parquet(tmp_path / TABLE).rename(columns={"version": "recipe"}).to_parquet(tmp_path / TABLE)
    build_patch_table(samples, PatchSettings(), tmp_path)
    assert read_patch_table(tmp_path, samples).equals(before)


def test_a_relabelled_breast_relabels_its_patches_and_moves_none(tmp_path):
    positive = sample(tmp_path, 1)
    unlabelled = (replace(positive.case.lesions[0], malignant=None),)
    tables = []
    for malignant in (True, False):
        samples = [with_truth(positive, lesions=unlabelled, malignant=malignant, image=f"{malignant}")]
        build_patch_table(samples, PatchSettings(), tmp_path)
        tables.append(read_patch_table(tmp_path, samples))
    assert [table["malignant"].sum() for table in tables] == [32, 0]
    assert tables[0][["x", "y"]].equals(tables[1][["x", "y"]])
