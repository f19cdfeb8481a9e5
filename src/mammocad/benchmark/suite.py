"""The benchmark's rows, and the table that they make."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import joblib
import psutil
import torch

from mammocad.benchmark import commands, folds, models, resampling, serving
from mammocad.benchmark.timing import Timing, Workload
from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, tracked
from mammocad.training.hardware.devices import best_device, has_bfloat16

ROWS: dict[str, tuple[str, Callable[[Workload], Timing]]] = {
    "cascade": ("Cascade, file to findings, one core", models.cascade),
    "default": ("Default model, file to findings, one core", models.default_model),
    "passes": ("Curriculum CNN, the paper's ten passes, one core", models.ten_passes),
    "patches": ("Patch training with sampling, one core", models.patch_training),
    "folds": ("Folds of cascades on cached features, one core", folds.cascade_folds),
    "bootstrap": ("Bootstrap of AUC and FROC, one core", resampling.bootstrap),
    "import": ("Import and prepare", commands.import_and_prepare),
    "help": ("`mammocad --help`", commands.help_text),
    "cold": ("First score from cold", commands.first_score),
    "serve": ("A served request, beyond MLflow's transport", serving.served_request),
}
FORMATS = {
    "speed-up": ("{}× as fast", "≥ {}×"),
    "slow-down": ("{}× the time", "≤ {}×"),
    "seconds": ("{} s", "≤ {} s"),
}


@dataclass(frozen=True, slots=True)
class Measurement:
    """One row of the benchmark."""

    name: str
    work: str
    result: Timing | str
    """Or why there is none."""

    def as_json(self) -> dict[str, Any]:
        result = self.result
        if isinstance(result, str):
            return {"name": self.name, "work": self.work, "error": result}
        return {"name": self.name, "work": self.work, **asdict(result), "value": result.value, "met": result.met}

    def cells(self) -> list[str]:
        result = self.result
        if isinstance(result, str):
            return [self.work, "", "", "not measured", "", "", " ".join(result.replace("|", r"\|").split())]
        value, target = FORMATS[result.measure]
        figures = [f"{_rounded(result.plain)} s", f"{_rounded(result.ours)} s", value.format(_rounded(result.value))]
        return [self.work, *figures, target.format(result.target), "yes" if result.met else "no", result.method]


def measure(workload: Workload, only: Sequence[str], progress: Progress) -> list[Measurement]:
    """The named rows, or all. One that the study cannot give says why, and does not stop the others."""
    if unknown := [name for name in only if name not in ROWS]:
        raise UserError(f"--only {unknown[0]}: no such row; choose from {', '.join(ROWS)}")
    if workload.data and not workload.images:
        raise UserError(f"{workload.data}: holds no readable image")
    names, rows = [name for name in ROWS if name in only or not only], []
    for name in tracked(names, "Benchmark", len(names), progress):
        work, run = ROWS[name]
        try:
            rows.append(Measurement(name, work, run(workload)))
        except (UserError, OSError) as error:
            rows.append(Measurement(name, work, str(error)))
    return rows


def markdown(rows: Sequence[Measurement]) -> str:
    """The rows as a Markdown table."""
    header = ["Work", "Plain", "mammocad", "Result", "Target", "Met", "Method"]
    first, *others = (f"| {' | '.join(cells)} |" for cells in (header, *(row.cells() for row in rows)))
    return "\n".join([first, "|---" * len(header) + "|", *others])


def hardware() -> str:
    """The processor, memory and device that the times hold for."""
    device, processor = best_device(), torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    networks = torch.cuda.get_device_name() if device.type == "cuda" else "the CPU"
    return (
        f"{processor}, {joblib.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB; networks on "
        f"{networks} {'with' if has_bfloat16(device) else 'without'} bfloat16; {platform.system()}, "
        f"Python {platform.python_version()}, PyTorch {torch.__version__}"
    )


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"
