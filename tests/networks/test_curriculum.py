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
from mammocad.core.settings.curriculum import CurriculumSettings
from mammocad.networks.curriculum.model import CurriculumModel
from mammocad.networks.curriculum.network import CurriculumNetwork, WideResNet
from mammocad.networks.curriculum.schedule import MULTIPLY_ADDS, PRESETS, Layout, Scale, schedule_for
from mammocad.networks.curriculum.tiling import Sheet, cell_lengths, tile, tile_starts
from mammocad.networks.extraction import InputImage, extract_patch


def test_the_paper_preset_is_the_published_schedule():
    paper = schedule_for(CurriculumSettings(), "paper")
    calcification, mass = paper.lessons
    assert calcification.detection == mass.detection == ((500_000, 0.5), (1_875_000, 0.25))
    assert (calcification.malignancy, calcification.three_way, calcification.shares) == (3_375_000, True, (1 / 3,) * 3)
    assert (mass.malignancy, mass.three_way, mass.shares) == (2_250_000, False, (0.2, 0.4, 0.4))
    assert (paper.method, paper.learning_rate, paper.batch, paper.patch) == ("rmsprop", 2e-4, 32, 256)
    assert paper.whole_image == ((100_000, 2e-4), (50_000, 4e-5))
    assert paper.layout == Layout(
        (Scale("calcification", (2750, 1500), 2), Scale("mass", (1100, 600), 4)), 256, 5, True
    )
    assert paper.layout.pooling == "mean" and not any(scale.evened for scale in paper.layout.scales)
    assert not calcification.synthetic and not paper.cell_loss and not paper.head_images


def test_the_resize_range_is_the_papers_example():
    sheet = Sheet(Frame(0, 0, -2, 2, file_columns=2000, file_rows=3000), crop_mm=0.2)
    np.testing.assert_allclose(np.array(sheet.factors(Layout().scales[0])) * 0.1, (0.75, 2750 / 3000))


def test_two_core_sees_any_file_as_the_papers_rule_sees_a_large_inbreast_one():
    for scale, target in zip(PRESETS["two-core"].layout.scales, [(1600, 900), (1100, 600)], strict=True):
        np.testing.assert_allclose(scale.factors((50, 900)), sorted(np.divide(target, (4084, 3328)) / 0.07), rtol=0.01)


@pytest.mark.parametrize("preset", ["quick", "two-core"])
def test_black_margins_change_no_score(tmp_path, preset):
    layout, tight = PRESETS[preset].layout, sample(tmp_path, 1).load()
    model = CurriculumModel(CurriculumNetwork(layout), layout).single_pass()
    padded = replace(tight, frame=replace(tight.frame, file_columns=900, file_rows=700))
    assert model.predict(padded) == model.predict(tight)


@pytest.mark.parametrize("blocks", [2, 4])
def test_the_wide_resnet_has_the_papers_shape_and_the_cost_that_budgets_assume(blocks):
    network = WideResNet(blocks).eval()
    with FlopCounterMode(display=False) as counter:
        assert network(torch.zeros(1, 1, 256, 256)).shape == (1, 96, 5, 5)
    widths = [m.out_channels for m in network.modules() if isinstance(m, nn.Conv2d) and m.kernel_size == (3, 3)]
    assert widths == [width for width in (16, 32, 48, 64, 96) for _ in range(2 * blocks)]
    assert counter.get_total_flops() / 2 == pytest.approx(MULTIPLY_ADDS * blocks * 256**2, rel=0.1)


def test_leaving_out_the_patch_stages_keeps_the_budget():
    whole, without = (schedule_for(CurriculumSettings(lesion_pretraining=each), "two-core") for each in (True, False))
    assert without.whole_image[0][0] * without.multiply_adds_an_image == pytest.approx(whole.multiply_adds, rel=0.01)
    assert without.multiply_adds == pytest.approx(whole.multiply_adds, rel=0.01)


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
    picture, sheet = InputImage(pixels, 1.0), Sheet(Frame(0, 0, 1, 1, 300, 400), 1.0)
    tiling = tile(picture, sheet, 1.0, 144, mirrored)
    cells = np.array([extract_patch(picture, each, 144).reshape(3, 48, 3, 48).mean((1, 3)) for each in tiling.affines])
    assert (cells * tiling.weights).sum() == pytest.approx(pixels.sum() / (300 * 400))


def test_the_paper_scores_with_five_sizes_and_two_flips(tmp_path):
    layout = replace(Layout(), scales=(Scale("mass", (300, 150), 2),))
    scans = list(CurriculumModel(CurriculumNetwork(layout), layout).scans(sample(tmp_path, 0).load(), 0))
    steps = np.array([scan.tiling.affines[0, 0, 0] for scan in scans])
    np.testing.assert_allclose(0.25 / steps[::2], np.linspace(150 / 264, 300 / 340, 5))
    np.testing.assert_allclose(steps[1::2], -steps[::2])
