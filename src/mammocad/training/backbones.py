"""timm's networks, with ImageNet weights from the hub or from a folder."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from mammocad.core.errors import UserError
from mammocad.core.storage import file_digest
from mammocad.training.pretrained import WEIGHTS_NAME, local_weights

IMAGENET = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
TISSUE_LEVEL, CONTRAST = 0.35, 5.0
"""An input image's typical level, and the gain that gives it the contrast of a standardised photograph."""


def create_backbone(name: str, weights: str, **options: Any) -> nn.Module:
    """Make the timm model `name`, passing `options` to `timm.create_model`.

    `weights` is imagenet, none, or a folder that holds model.safetensors. A file that lacks any of the model's
    tensors, apart from the classifier's, raises UserError.
    """
    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained()):
        raise UserError(f"params.yaml: timm has no model named {name!r}")
    if weights == "none":
        return timm.create_model(name, **options)
    state = _checked_state(name, _weights_file(name, weights))
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"state_dict": state}, **options)


def create_features(name: str, weights: str, strides: Sequence[int]) -> tuple[nn.Module, list[int]]:
    """A backbone for grey images that returns its feature maps at these strides, and the channels of each."""
    with torch.device("meta"):
        stages = create_backbone(name, "none", features_only=True).feature_info.reduction()  # type: ignore[union-attr,operator]
    if not set(strides) <= set(stages):
        raise UserError(f"params.yaml: the backbone {name} has no features at strides {list(strides)}")
    wanted = [stages.index(stride) for stride in strides]
    backbone = create_backbone(name, weights, features_only=True, out_indices=wanted, in_chans=1)
    return backbone, backbone.feature_info.channels()  # type: ignore[union-attr,operator]


def input_line(name: str) -> tuple[float, float]:
    """The gain and offset that take an input image to the scale on which this backbone was pretrained."""
    config = timm.get_pretrained_cfg(name)
    mean, spread = (fmean(values) for values in ((config.mean, config.std) if config else IMAGENET))
    usual_mean, usual_spread = map(fmean, IMAGENET)
    gain = CONTRAST * usual_spread / spread
    return gain, (usual_mean - mean) / spread - TISSUE_LEVEL * gain


def weights_origin(name: str, weights: str) -> str:
    """In words, for a model's notes: what the backbone started from, with the file's SHA-256."""
    if weights == "none":
        return "random weights"
    return f"pretrained weights of {name} (SHA-256 {file_digest(_weights_file(name, weights))})"


def _weights_file(name: str, weights: str) -> Path:
    if file := local_weights(weights):
        if not file.is_file():
            raise UserError(f"{file}: no such file. Get it with: hf download timm/{name} --local-dir {weights}")
        return file
    config = timm.get_pretrained_cfg(name)
    if not (config and config.hf_hub_id):
        raise UserError(f"params.yaml: timm has no pretrained weights named {name!r}; give a folder as the weights")
    try:
        return Path(hf_hub_download(config.hf_hub_id, WEIGHTS_NAME))
    except OSError as error:
        raise UserError(
            f"cannot download the weights of {name}. On a machine with a network, run "
            f"`hf download timm/{name} --local-dir FOLDER`, then give FOLDER as the backbone's weights"
        ) from error


def _checked_state(name: str, file: Path) -> dict[str, torch.Tensor]:
    """timm loads many models leniently, and would leave the tensors that a file lacks at their random start."""
    try:
        stored = load_file(file)
    except SafetensorError as error:
        raise UserError(f"{file}: is not a safetensors file ({error})") from None
    with torch.device("meta"):
        whole, headless = timm.create_model(name), timm.create_model(name, num_classes=0)
    config: Any = whole.pretrained_cfg
    needed = {key: value for key, value in headless.state_dict().items() if not key.endswith("num_batches_tracked")}

    def fits(key: str) -> bool:
        shape = needed[key].shape
        grey = (shape[0], 1, *shape[2:]) if key == f"{config['first_conv']}.weight" else shape
        return key in stored and stored[key].shape in (shape, grey)

    if wrong := [key for key in needed if not fits(key)]:
        raise UserError(
            f"{file}: these are not the weights of {name}. Of its {len(needed)} tensors, {len(wrong)} are missing or "
            f"have another shape, such as {wrong[0]}; the file's names begin with {', '.join(sorted(stored)[:2])}"
        )
    # The classifier is never used, but a strict load asks for it.
    return {
        key: stored[key] if key in needed else torch.zeros_like(value, device="cpu")
        for key, value in whole.state_dict().items()
    }
