from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import sample
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mammocad.core.mammogram import Frame
from mammocad.models.curriculum.model import CurriculumModel
from mammocad.models.curriculum.network import CurriculumNetwork, WideResNet
from mammocad.models.curriculum.schedule import (
    MULTIPLY_ADDS,
    detection_phases,
    image_phases,
    malignancy_patches,
    multiply_adds,
)
from mammocad.models.curriculum.settings import SCALES, CurriculumSettings
from mammocad.models.curriculum.tiling import cell_count, cell_lengths, file_size_mm, resize_range, tile, tile_starts
from mammocad.training.patches.extraction import InputImage, extract_patch


def preset(name, **changes):
    return CurriculumSettings(preset=name, **changes).resolved([])


def test_the_paper_preset_is_the_published_schedule():
    paper = preset("paper")
    calcification, mass, stages = paper.calcification, paper.mass, paper.patch_stages
    assert [detection_phases(paper, kind) for kind in SCALES] == [[(500_000, 0.5), (1_875_000, 0.25)]] * 2
    assert [malignancy_patches(paper, kind) for kind in SCALES] == [3_375_000, 2_250_000]
    assert (calcification.three_way, calcification.normal_share, calcification.malignant_share) == (True, 1 / 3, 0.5)
    assert (mass.three_way, mass.normal_share, mass.malignant_share) == (False, 0.2, 0.5)
    assert (paper.optimiser, stages.learning_rate, stages.batch, stages.patch) == ("rmsprop", 2e-4, 32, 256)
    assert image_phases(paper) == [(100_000, 2e-4), (50_000, 4e-5)]
    sizes = [(scale.target_rows, scale.target_columns, scale.blocks) for scale in (calcification, mass)]
    assert sizes == [(2750, 1500, 2), (1100, 600, 4)]
    assert (paper.sizing, paper.tile, paper.pooling, paper.normalise) == ("file", 256, "mean", False)
    assert not calcification.synthetic and not stages.cell_loss and not paper.image_stage.probe_images


def test_the_resize_range_is_the_papers_example(tmp_path):
    image = replace(sample(tmp_path, 0), frame=Frame(0, 0, -2, 2, file_columns=2000, file_rows=3000), pixel_mm=0.2)
    factors = resize_range(preset("paper"), "calcification", file_size_mm(image))
    np.testing.assert_allclose(np.array(factors) * 0.1, (0.75, 2750 / 3000))


def test_two_core_sees_any_file_as_the_papers_rule_sees_a_large_inbreast_one():
    for kind, target in zip(SCALES, [(1600, 900), (1100, 600)], strict=True):
        wanted = sorted(np.divide(target, (4084, 3328)) / 0.07)
        np.testing.assert_allclose(resize_range(preset("two-core"), kind, (50, 900)), wanted, rtol=0.01)


@pytest.mark.parametrize("chosen", [preset("quick"), preset("two-core"), preset("quick", pooling="mean")])
def test_black_margins_change_no_score(tmp_path, chosen):
    tight, model = sample(tmp_path, 1).load(), CurriculumModel(CurriculumNetwork(chosen), chosen, single_pass=True)
    padded = replace(tight, frame=replace(tight.frame, file_columns=900, file_rows=700))
    assert model.predict(padded) == model.predict(tight)


@pytest.mark.parametrize("size", [48, 93, 94, 143, 144])
def test_cells_are_counted_as_the_network_makes_them(size):
    assert WideResNet(1).eval()(torch.zeros(1, 1, size, size)).shape[-1] == cell_count(size)


@pytest.mark.parametrize("blocks", [2, 4])
def test_the_wide_resnet_has_the_papers_shape_and_the_cost_that_budgets_assume(blocks):
    network = WideResNet(blocks).eval()
    with FlopCounterMode(display=False) as counter:
        assert network(torch.zeros(1, 1, 256, 256)).shape == (1, 96, 5, 5)
    widths = [m.out_channels for m in network.modules() if isinstance(m, nn.Conv2d) and m.kernel_size == (3, 3)]
    assert widths == [width for width in (16, 32, 48, 64, 96) for _ in range(2 * blocks)]
    assert counter.get_total_flops() / 2 == pytest.approx(MULTIPLY_ADDS * blocks * 256**2, rel=0.1)


def test_leaving_out_the_patch_stages_keeps_the_budget():
    whole, without = (preset("two-core", lesion_pretraining=each) for each in (True, False))
    assert multiply_adds(without) == pytest.approx(multiply_adds(whole), rel=0.01)
    # 10,000 patches of two blocks and 24,000 of four, in images of half 1600 × 900 and half 1100 × 600 pixels.
    patches_in_images = 144**2 * (20_000 + 96_000) / (1600 * 900 + 2 * 1100 * 600)
    assert image_phases(without) == [(pytest.approx(120 + patches_in_images, rel=0.01), 2e-4)]


@settings(derandomize=True, deadline=None)
@given(st.integers(256, 4000))
def test_the_fewest_tiles_cover_a_length_and_each_pixel_counts_once(length):
    starts = tile_starts(length, 256)
    assert (starts[0], starts[-1]) == (0, length - 256)
    assert np.diff(starts).max(initial=0) <= 256 and (len(starts) - 1) * 256 < length
    assert cell_lengths(starts, 256, 5).sum() == pytest.approx(length)


@pytest.mark.parametrize("mirrored", [False, True])
def test_pooling_cell_means_gives_the_mean_of_the_whole_file(mirrored):
    """Tiles overlap by whole cells here, so the identity is exact."""
    pixels = np.random.default_rng(0).integers(1, 65535, (240, 144, 1)).astype(np.uint16)
    pixels[:96, :48] //= 8
    source = InputImage(pixels, 1.0)
    tiling = tile(source, 1.0, 144, mirrored, (400, 300))
    cells = np.array([extract_patch(source, each, 144).reshape(3, 48, 3, 48).mean((1, 3)) for each in tiling.affines])
    assert (cells * tiling.weights).sum() == pytest.approx(pixels.sum() / (300 * 400))


def test_the_paper_scores_with_five_sizes_and_two_flips(tmp_path):
    paper = preset("paper", calcification={"target_rows": 300, "target_columns": 150})
    scans = list(CurriculumModel(CurriculumNetwork(paper), paper).passes(sample(tmp_path, 0).load(), 0))
    steps = np.array([scan.tiling.affines[0, 0, 0] for scan in scans])
    np.testing.assert_allclose(0.25 / steps[::2], np.linspace(150 / 264, 300 / 340, 5))
    np.testing.assert_allclose(steps[1::2], -steps[::2])
