import numpy as np
import pytest
import torch
from scipy import ndimage

from mammocad.training.hardware.devices import best_device
from mammocad.training.patches.extraction import (
    DeviceExtractor,
    HostExtractor,
    InputImage,
    extract_patch,
    patch_affines,
)
from mammocad.training.patches.sampling import Positions, draw_positions, fill_outline


def smooth_image(rng, rows, columns, pixel_mm):
    pixels = ndimage.gaussian_filter(rng.uniform(0, 65535, (rows, columns)), 1)
    return InputImage((pixels * 1.5).clip(0, 65535).astype(np.uint16)[..., None], pixel_mm)


def random_maps(rng, count, size):
    return patch_affines(
        rng.uniform(0, 25, (count, 2)),
        rng.uniform(0.2, 0.6, count),
        size,
        rng.uniform(0, 7, count),
        rng.random(count) < 0.5,
    )


def test_an_upright_patch_is_a_slice_and_a_mirrored_one_its_reverse():
    source = smooth_image(np.random.default_rng(0), 60, 50, 0.5)
    plain, mirrored = patch_affines([(10, 15)] * 2, 0.5, 16, 0.0, [False, True])
    np.testing.assert_array_equal(extract_patch(source, plain, 16), source.pixels[22:38, 12:28])
    np.testing.assert_array_equal(extract_patch(source, mirrored, 16), source.pixels[22:38, 27:11:-1])


def test_host_and_device_cut_what_scipy_interpolates():
    rng = np.random.default_rng(1)
    pictures = [smooth_image(rng, 60, 50, 0.5), smooth_image(rng, 90, 70, 0.3)]
    images, maps = rng.integers(2, size=12), random_maps(rng, 12, 24)
    grid = np.stack([*np.mgrid[:24, :24][::-1], np.ones((24, 24))])
    wanted = [
        ndimage.map_coordinates(
            pictures[image].pixels[..., 0] / 65535,
            (np.tensordot(each, grid, 1) / pictures[image].pixel_mm - 0.5)[::-1],
            order=1,
            mode="grid-constant",
        )
        for image, each in zip(images, maps, strict=True)
    ]
    host, device = HostExtractor(pictures.__getitem__, 24), best_device()
    for extractor in (host, DeviceExtractor(host, 2, device)):
        batch = {name: torch.from_numpy(array).to(device) for name, array in extractor.prepare(images, maps).items()}
        np.testing.assert_allclose(extractor.extract(batch)[:, 0].cpu(), wanted, atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_painted_outline_lies_on_the_lesion_in_the_patch(seed):
    pixels = np.zeros((100, 100, 1), np.uint16)
    pixels[40:60, 30:70] = 60000
    rng = np.random.default_rng(seed)
    affine = patch_affines([rng.uniform(8, 17, 2)], 0.2, 128, rng.uniform(0, 7), seed % 2 == 0)[0]
    canvas = np.zeros((64, 64), np.uint8)
    fill_outline(canvas, np.array([(30, 40), (70, 40), (70, 60), (30, 60)]) * 0.25, affine, 2, 1)
    seen = ndimage.center_of_mass(extract_patch(InputImage(pixels, 0.25), affine, 128)[..., 0])
    np.testing.assert_allclose(np.array(ndimage.center_of_mass(canvas)) * 2 + 0.5, seen, atol=1)


def test_batches_keep_the_class_shares_and_pass_over_an_empty_class():
    groups = [Positions(np.full(size, index), np.zeros((size, 2))) for index, size in enumerate((50, 3, 7))]
    rng = np.random.default_rng(0)
    positions, chosen = draw_positions(groups, (0.2, 0.4, 0.4), 20, rng)
    assert np.bincount(chosen).tolist() == [4, 8, 8]
    assert positions.images.tolist() == chosen.tolist()
    groups[1] = Positions(np.zeros(0, int), np.zeros((0, 2)))
    assert np.bincount(draw_positions(groups, (0.2, 0.4, 0.4), 30, rng)[1]).tolist() == [10, 0, 20]
