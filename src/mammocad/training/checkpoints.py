"""The state from which killed training resumes."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from mammocad.training.weights import save_tensors

SECONDS_BETWEEN = 120


@dataclass
class Checkpoints:
    """A file for each run of steps. The folder must be this fit's alone; with none, nothing is kept."""

    folder: Path | None = None
    read_only: bool = False
    saved_at: float = field(default_factory=time.monotonic)

    def due(self) -> bool:
        return time.monotonic() - self.saved_at > SECONDS_BETWEEN

    def save(
        self, name: str, network: nn.Module, optimiser: torch.optim.Optimizer, step: int, losses: torch.Tensor
    ) -> None:
        self.saved_at = time.monotonic()
        if self.folder and not self.read_only:
            tensors = {f"network/{key}": value for key, value in network.state_dict().items()}
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{index}/{key}": value for key, value in state.items()}
            save_tensors(tensors | {"loop/step": torch.tensor(step), "loop/losses": losses}, self.folder / name)

    def steps_done(self, name: str) -> int:
        if not self.folder or not (self.folder / name).exists():
            return 0
        with safe_open(self.folder / name, "pt") as file:
            return int(file.get_tensor("loop/step"))

    def restore(
        self, name: str, network: nn.Module, optimiser: torch.optim.Optimizer
    ) -> tuple[int, torch.Tensor] | None:
        """Load a saved state, if there is one, and give the steps done and their losses."""
        if not self.folder or not (self.folder / name).exists():
            return None
        groups: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        for path, tensor in load_file(self.folder / name).items():
            group, key = path.split("/")
            groups[group][key] = tensor
        network.load_state_dict(groups.pop("network"))
        loop = groups.pop("loop")
        parameters = optimiser.param_groups[0]["params"]
        for index, state in groups.items():
            parameter = parameters[int(index)]
            # Fused optimisers need their state laid out in memory as the parameter is.
            optimiser.state[parameter] = {
                key: value.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in state.items()
            }
        return int(loop["step"]), loop["losses"]
