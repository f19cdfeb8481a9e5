"""Training that averages its weights, validates the average, and stops when that gets clearly worse."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from mammocad.core.mammogram import Sample
from mammocad.training.loop import Loop, Phase
from mammocad.training.settings import ValidationSettings
from mammocad.training.validation import BestWeights, chance_margin, evenly_spaced
from mammocad.training.weights import for_scoring

N = TypeVar("N", bound=nn.Module)


@dataclass(frozen=True)
class Validated:
    """Runs phases for one fit. Without validation `samples`, the average at the last step is kept."""

    loop: Loop
    samples: Sequence[Sample]
    settings: ValidationSettings

    def train(
        self,
        network: N,
        phase: Phase,
        measure: Callable[[N], Mapping[str, float]] | None,
        pauses: Sequence[int] = (),
        at_pause: Callable[[int], None] = lambda step: None,
    ) -> list[str]:
        """Leave `network` with the exponential moving average that validated best, and return notes for the user.

        Parameters
        ----------
        measure : callable, optional
            From a frozen network to its validation metrics, such as {"auc": 0.8}. None leaves validation out.
        pauses : sequence of int
            The steps before which `at_pause(step)` is called, to change what the next batches hold.
        """
        loop, settings, steps = self.loop, self.settings, phase.optimisation.steps
        decay = 1 - 1 / max(1, settings.averaging * steps / loop.replicas.size)
        average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
        both = nn.ModuleList([network, average.requires_grad_(False)])
        phase = replace(phase, after_step=lambda: average.update_parameters(network))

        def named() -> dict[str, float]:
            metrics = measure(for_scoring(average.module)) if measure else {}  # type: ignore[arg-type]
            return {f"{phase.name}_validation_{name}": value for name, value in metrics.items()}

        best = BestWeights(average.module, named, loop, chance_margin(self.samples), settings.patience)
        checks = evenly_spaced(steps, settings.checks) if measure and self.samples else []
        for start, stop in pairwise(sorted({0, *pauses, *checks, steps})):
            until = min((pause for pause in pauses if pause > start), default=steps)
            if start in pauses and not loop.has_finished(phase, until):
                at_pause(start)
            loop.run(both, phase, start, stop)
            if stop in checks:
                best.check(stop)
            if best.is_over:
                break
        best.restore()
        network.load_state_dict(average.module.state_dict())
        loop.progress(phase.name, steps, steps)
        stopped = f"Validation got clearly worse, so {phase.name} keeps the weights of step {best.kept} of {steps}."
        return [stopped] if best.short else []
