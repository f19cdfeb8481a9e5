"""The three models on one core: from a file to findings, and the networks' training on patches."""

from dataclasses import asdict
from functools import cache
from statistics import fmean

import torch
from torch import nn

from mammocad.benchmark.patch_training import PAPER, patch_training_seconds
from mammocad.benchmark.plain_cascade import plain_features
from mammocad.benchmark.timing import Bench, Timing, one_core, seconds, spread
from mammocad.core.errors import UserError
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.imaging.read import read_mammogram, read_picture
from mammocad.models.curriculum.model import CurriculumModel
from mammocad.models.curriculum.network import CurriculumNetwork, WideResNet
from mammocad.models.curriculum.settings import SCALES
from mammocad.scoring.bundle import LoggedModel
from mammocad.training.devices import best_device, has_bfloat16
from mammocad.training.weights import placed

PLAIN_TILES = (70, 12)
"""The tiles of 256 pixels that cover a whole file at the paper's two sizes."""


def cascade(bench: Bench) -> Timing:
    with one_core():
        ours = _seconds_an_image(bench, bench.champion("cascade"))
        plain = []
        for path, case in bench.images:
            pixel_mm = read_mammogram(path, PrepareSettings(), case.hints).acquisition.pixel_mm
            plain.append(seconds(lambda: plain_features(read_picture(path, case.hints).pixels, pixel_mm)))  # noqa: B023
    method = f"{bench.images_text}; plain: sifting, SLIC, shape and texture, without rings or SVMs"
    return Timing(fmean(plain), ours, "speed-up", 10, method)


def default_model(bench: Bench) -> Timing:
    model = bench.champion()
    with one_core():
        plain, ours = _plain_pass(bench), _seconds_an_image(bench, model)
    method = f"{model.manifest.model}, {bench.images_text}; plain: one float32 pass of the paper's CNN over 82 tiles"
    return Timing(plain, ours, "speed-up", 2.5, method)


def ten_passes(bench: Bench) -> Timing:
    model = CurriculumModel(placed(CurriculumNetwork(PAPER), best_device()), PAPER)

    def score_all() -> None:
        for path, case in bench.images:
            model.predict(read_mammogram(path, PrepareSettings(), case.hints))

    with one_core():
        plain, ours = 10 * _plain_pass(bench), bench.best(score_all, 2) / len(bench.images)
    return Timing(plain, ours, "speed-up", 5, f"untrained weights, {bench.images_text}; plain: 10 × that one pass")


def patch_training(bench: Bench) -> Timing:
    samples, device = spread(bench.cached_samples("curriculum"), bench.size(48, 8)), best_device()
    steps, scales = bench.size(100 if device.type == "cuda" else 8), SCALES[: bench.size(len(SCALES))]
    with one_core():
        plain, ours = map(fmean, patch_training_seconds(samples, bench.study.work / "patches", scales, steps))
    target = 3 if device.type == "cuda" else 2.5 if has_bfloat16(device) else 1
    method = f"a step of 32 patches of 256 pixels, mean of {steps} at {len(scales)} scales; plain: float32 eager"
    return Timing(plain, ours, "speed-up", target, method)


def _seconds_an_image(bench: Bench, model: LoggedModel) -> float:
    runtime = model.start()

    def score_all() -> None:
        for path, case in bench.images:
            if error := runtime.score(path, {"hints": asdict(case.hints)})["error"]:
                raise UserError(error)

    score_all()  # Loads the compiled kernels.
    return bench.best(score_all) / len(bench.images)


@cache
def _plain_pass(bench: Bench) -> float:
    """Every tile in one batch, in float32 on the CPU. Reading and tiling are left out, which favours this side."""
    work = [
        (_plain_network(PAPER.of(scale).blocks), torch.randn(tiles, 1, PAPER.tile, PAPER.tile))
        for scale, tiles in zip(SCALES, PLAIN_TILES, strict=True)
    ]
    with torch.no_grad():
        return bench.best(lambda: [layers(tiles).mean((2, 3)) for layers, tiles in work])


def _plain_network(blocks: int) -> nn.Module:
    """The project's layers with PyTorch's defaults: channels first, nothing folded, and ReLUs that copy."""
    layers = WideResNet(blocks).layers.eval()
    for layer in layers.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = False
    return layers
