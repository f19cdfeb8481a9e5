"""The smallest thing that the training loop can fit."""

import numpy as np
import torch
from torch import nn

from mammocad.training.hardware.devices import best_device
from mammocad.training.loop import Optimisation, Phase


def line_fit(method, rate):
    torch.manual_seed(0)
    network = nn.Linear(3, 1).to(best_device())

    def draw(rng):
        # Two shapes, so that a GPU replays two graphs.
        x = rng.normal(size=(rng.choice([8, 16]), 3)).astype(np.float32)
        return {"x": x, "y": x.sum(1, keepdims=True)}

    return network, Phase(
        "line", Optimisation(method, 30, rate, warm_up=0.1), draw, lambda b: (network(b["x"]) - b["y"]).square().mean()
    )
