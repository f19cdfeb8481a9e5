"""The networks of a dense model that is being continued."""

import json
from dataclasses import dataclass, field

import torch
from safetensors.torch import load_file

from mammocad.core.records import FINDING_KINDS, FindingKind
from mammocad.core.workspace import Parent
from mammocad.models.dense.network import parts_of
from mammocad.training.weights import CONFIG_FILE, WEIGHTS_FILE


@dataclass(frozen=True, slots=True)
class Inheritance:
    tensors: dict[str, dict[str, torch.Tensor]] = field(default_factory=dict)
    """By a kind of finding, or as the classifier's."""
    located: tuple[FindingKind, ...] = ()
    """The kinds whose detectors have learnt from real marks."""


def inheritance(parent: Parent | None) -> Inheritance:
    if parent is None:
        return Inheritance()
    config = json.loads((parent.weights / CONFIG_FILE).read_bytes())
    if isinstance(config, list):  # Model format 1 had both detectors, and did not record what had taught them.
        parts, located = parts_of(FINDING_KINDS, False), ["mass"]
    else:
        parts, located = (
            parts_of(config["settings"]["finds"], config["settings"]["classifier"]["use"]),
            config["located"],
        )
    tensors: dict[str, dict[str, torch.Tensor]] = {part: {} for part in parts}
    for key, value in load_file(parent.weights / WEIGHTS_FILE).items():
        index, _, name = key.partition(".")
        tensors[parts[int(index)]][name] = value
    return Inheritance(tensors, tuple(kind for kind in FINDING_KINDS if kind in located))
