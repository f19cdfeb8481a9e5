"""The three models on one core: from a file to findings, and the networks' training on patches."""

from dataclasses import asdict
from functools import cache
from statistics import fmean

import torch
from torch import nn

from mammocad.benchmark.patch_training import PAPER, patch_training_seconds
from mammocad.benchmark.plain_cascade import plain_features
from mammocad.benchmark.timing import Timing, Workload, one_core, seconds, spread
from mammocad.core.errors import UserError
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.imaging.read import decode_image, read_mammogram
from mammocad.models.curriculum.model import CurriculumModel
from mammocad.models.curriculum.network import CurriculumNetwork, WideResNet
from mammocad.models.curriculum.settings import SCALES
from mammocad.scoring.bundle import LoggedModel
from mammocad.training.hardware.devices import best_device, has_bfloat16
from mammocad.training.weights import placed

PLAIN_TILES = (70, 12)
"""The tiles of 256 pixels that cover a whole file at the paper's two sizes."""


def cascade(workload: Workload) -> Timing:
    """The cascade from file to findings, beside OpenCV's openings and scikit-image's features."""
    with one_core():
        ours = _seconds_an_image(workload, workload.champion("cascade"))
        plain = []
        for path, case in workload.images:
            pixel_mm = read_mammogram(path, PrepareSettings(), case.hints).acquisition.pixel_mm
            plain.append(seconds(lambda: plain_features(decode_image(path, case.hints).pixels, pixel_mm)))  # noqa: B023
    method = f"{workload.images_text}; plain: sifting, SLIC, shape and texture, without rings or SVMs"
    return Timing(fmean(plain), ours, "speed-up", 10, method)


def default_model(workload: Workload) -> Timing:
    """The model that `score` picks, from file to findings, beside one pass of the paper's CNN."""
    model = workload.champion()
    with one_core():
        plain, ours = _plain_pass(workload), _seconds_an_image(workload, model)
    method = f"{model.manifest.model}, {workload.images_text}; plain: one float32 pass of the paper's CNN over 82 tiles"
    return Timing(plain, ours, "speed-up", 2.5, method)


def ten_passes(workload: Workload) -> Timing:
    """The curriculum's CNN at five sizes, plain and mirrored, beside ten plain passes."""
    model = CurriculumModel(placed(CurriculumNetwork(PAPER), best_device()), PAPER)

    def score_all() -> None:
        for path, case in workload.images:
            model.predict(read_mammogram(path, PrepareSettings(), case.hints))

    with one_core():
        plain, ours = 10 * _plain_pass(workload), workload.best(score_all, 2) / len(workload.images)
    return Timing(plain, ours, "speed-up", 5, f"untrained weights, {workload.images_text}; plain: 10 × that one pass")


def patch_training(workload: Workload) -> Timing:
    """Steps of patch training with their sampling, beside an ordinary float32 loop."""
    samples, device = spread(workload.cached_samples("curriculum"), workload.size(48, 8)), best_device()
    steps, scales = workload.size(100 if device.type == "cuda" else 8), SCALES[: workload.size(len(SCALES))]
    with one_core():
        plain, ours = map(fmean, patch_training_seconds(samples, workload.study.work / "patches", scales, steps))
    target = 3 if device.type == "cuda" else 2.5 if has_bfloat16(device) else 1
    method = f"a step of 32 patches of 256 pixels, mean of {steps} at {len(scales)} scales; plain: float32 eager"
    return Timing(plain, ours, "speed-up", target, method)


def _seconds_an_image(workload: Workload, model: LoggedModel) -> float:
    runtime = model.start()

    def score_all() -> None:
        for path, case in workload.images:
            if error := runtime.score(path, {"hints": asdict(case.hints)})["error"]:
                raise UserError(error)

    score_all()  # Loads the compiled kernels.
    return workload.best(score_all) / len(workload.images)


@cache
def _plain_pass(workload: Workload) -> float:
    """Every tile in one batch, in float32 on the CPU. Reading and tiling are left out, which favours this side."""
    work = [
        (_plain_network(PAPER.of(scale).blocks), torch.randn(tiles, 1, PAPER.tile, PAPER.tile))
        for scale, tiles in zip(SCALES, PLAIN_TILES, strict=True)
    ]
    with torch.no_grad():
        return workload.best(lambda: [layers(tiles).mean((2, 3)) for layers, tiles in work])


def _plain_network(blocks: int) -> nn.Module:
    """The project's layers with PyTorch's defaults: channels first, nothing folded, and ReLUs that copy."""
    layers = WideResNet(blocks).layers.eval()
    for layer in layers.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = False
    return layers
