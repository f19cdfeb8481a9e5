"""timm's networks, with ImageNet weights from the hub or from a folder."""

from pathlib import Path
from typing import Any

import timm
from torch import nn

from mammocad.core.errors import UserError


def create_backbone(name: str, weights: str, **options: Any) -> nn.Module:
    """`weights` is imagenet, none, or a folder that holds the model's model.safetensors."""
    if not timm.is_model(name):
        raise UserError(f"params.yaml: timm has no model named {name!r}")
    if weights not in ("imagenet", "none"):
        file = Path(weights).expanduser() / "model.safetensors"
        if not file.is_file():
            raise UserError(f"{file}: no such file. Get it with: hf download timm/{name} --local-dir {weights}")
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    try:
        return timm.create_model(name, pretrained=weights != "none", **options)
    except OSError as error:
        raise UserError(
            f"cannot download the weights of {name}. On a machine with a network, run "
            f"`hf download timm/{name} --local-dir FOLDER`, then give FOLDER as the weights (dense.weights)"
        ) from error
