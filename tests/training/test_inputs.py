from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support.networks import sample

from mammocad.training.inputs import normalised_input
from mammocad.training.patches.clusters import add_spots, draw_clusters
from mammocad.training.settings import ClusterSettings, InputSettings

each_scale = pytest.mark.parametrize(("kind", "pixel_mm"), [("mass", 0.45), ("calcification", 0.2)])


@each_scale
def test_inputs_do_not_depend_on_the_scanners_gain(tmp_path, kind, pixel_mm):
    mammogram = sample(tmp_path, 1).load()
    dim, plain = (
        normalised_input(each, kind, pixel_mm, InputSettings())
        for each in (replace(mammogram, pixels=(mammogram.pixels + 1) // 2), mammogram)
    )
    np.testing.assert_allclose(dim.pixels, plain.pixels, atol=700)


def test_a_film_with_little_fine_contrast_is_shown_as_a_digital_image_is(tmp_path):
    digital = sample(tmp_path, 0).load()
    fine, coarse = (
        cv2.GaussianBlur(np.random.default_rng(s).normal(size=digital.pixels.shape), (0, 0), s) for s in (2, 40)
    )
    digital, film = (
        replace(
            digital,
            pixels=((30000 + gain * fine / fine.std() + 5000 * coarse / coarse.std()) * digital.mask).astype(np.uint16),
        )
        for gain in (1500, 500)
    )

    def fine_contrast(pixels):
        return cv2.Laplacian(pixels.astype(np.float32), cv2.CV_32F)[50:120, 10:70].std()

    assert fine_contrast(film.pixels) / fine_contrast(digital.pixels) == pytest.approx(1 / 3, abs=0.02)
    shown = [fine_contrast(normalised_input(each, "mass", 0.45, InputSettings()).pixels) for each in (film, digital)]
    assert shown[0] / shown[1] == pytest.approx(1, abs=0.15)


@each_scale
@pytest.mark.parametrize("side", [8, 200])
def test_a_flat_or_tiny_breast_gives_a_flat_input(tmp_path, kind, pixel_mm, side):
    flat = replace(sample(tmp_path, 0).load(), pixels=np.full((side, side), 30000, np.uint16))
    pixels = normalised_input(flat, kind, pixel_mm, InputSettings()).pixels
    assert 0 < pixels.min() == pixels.max()


@pytest.mark.parametrize("seed", range(5))
def test_a_synthetic_cluster_lies_in_its_hull_and_spares_the_background(seed):
    patch = torch.full((2, 1, 112, 112), 0.25)
    patch[..., :8] = 0
    spots, hulls = draw_clusters(np.array([False, True]), 112, 0.2, ClusterSettings(), np.random.default_rng(seed))
    spared, added = (add_spots(patch, torch.from_numpy(spots)) - patch)[:, 0].numpy()
    bright = np.argwhere(added > 0.05)
    assert len(bright) >= 3 and not added[:, :8].any() and not spared.any()
    assert all(cv2.pointPolygonTest(hulls[1], (float(x), float(y)), True) > -3 for y, x in bright)
