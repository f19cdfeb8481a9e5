from collections import Counter

import numpy as np
import pytest
from support.layouts import mask_of

from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.importing.inspection import inspect_folder
from mammocad.datasets.phantoms.cohort import write_phantoms
from mammocad.datasets.phantoms.image import PhantomLesion, phantom_image
from mammocad.imaging.read import read_mammogram


def test_the_seed_decides_every_byte(tmp_path):
    first, same, other = (
        [case.content for case in write_phantoms(tmp_path / name, 1, seed).cases]
        for name, seed in (("a", 0), ("b", 0), ("b", 1))
    )
    assert first == same
    assert not set(first) & set(other)


def test_a_cohort_has_every_kind_of_case(tmp_path):
    dataset = write_phantoms(tmp_path, 10)
    inspection = inspect_folder(dataset.root)
    assert (inspection.synthetic, inspection.images, inspection.malignant_patients, inspection.problems) == (
        True,
        40,
        6,
        (),
    )
    views = Counter(
        (case.breast_key, lesion.kind, lesion.malignant) for case in dataset.cases for lesion in case.lesions
    )
    assert set(views.values()) == {2}
    assert len({key[1:] for key in views}) == 4

    mirrored = set()
    for case in dataset.cases[::3]:
        mammogram = read_mammogram(dataset.root / case.path, PrepareSettings())
        read = mammogram.acquisition
        assert (read.laterality, read.view, read.pixel_mm) == (case.laterality, case.view, 0.2)
        mirrored.add(mammogram.frame.step_x < 0)
    assert mirrored == {False, True}


@pytest.mark.parametrize("kind", ["mass", "calcification"])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_outline_holds_what_was_added(kind, mirrored):
    phantom = phantom_image(5, [PhantomLesion(kind, False)], view="MLO", mirrored=mirrored)
    added = phantom.pixels.astype(float) - phantom_image(5, view="MLO", mirrored=mirrored).pixels
    brightest = added > added.max() * 0.7
    assert np.mean(mask_of(phantom.lesions[0], added.shape)[brightest] > 0) > 0.95
