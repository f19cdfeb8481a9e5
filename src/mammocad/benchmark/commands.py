"""Whole commands, each in a new process: import and prepare, start-up, and a first score."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from mammocad.benchmark.timing import Timing, Workload, seconds, size_in_bytes
from mammocad.core.errors import UserError
from mammocad.core.storage import file_digest

SCRIPTS = Path(sysconfig.get_path("scripts"))
MAMMOCAD = SCRIPTS / "mammocad"


def import_and_prepare(workload: Workload) -> Timing:
    """`mammocad import` and `stage prepare`, beside reading and hashing each file once."""
    dataset = workload.dataset
    # Reading first leaves the files in the page cache for both sides, as far as memory allows.
    plain = workload.best(lambda: [file_digest(dataset.root / case.path) for case in dataset.cases], 2)
    workload.study.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=workload.study.scratch) as folder:
        _run(Path(folder), MAMMOCAD, "init", ".")
        source, before = (workload.data or dataset.root).resolve(), _children_cpu()
        importing = seconds(lambda: _run(Path(folder), MAMMOCAD, "import", source, "--join-duplicates"))
        preparing = seconds(lambda: _run(Path(folder), MAMMOCAD, "stage", "prepare"))
        cores = (_children_cpu() - before) / (importing + preparing)
    method = (
        f"{len(dataset.cases)} images, {size_in_bytes(dataset) / 1e9:.2g} GB: {importing:.1f} s to import, with "
        f"`dvc add`, and {preparing:.1f} s to prepare, {cores:.1f} cores busy; plain: SHA-256 of each file, on one core"
    )
    return Timing(plain, importing + preparing, "slow-down", 2, method)


def help_text(workload: Workload) -> Timing:
    """`mammocad --help`, beside importing Typer."""
    return _start_up(workload, ("--help",), "typer", 0.3, "best of a few")


def first_score(workload: Workload) -> Timing:
    """`mammocad score` of one file in a new process, beside importing PyTorch."""
    model, (path, _) = workload.champion(), workload.images[0]
    return _start_up(workload, ("score", path.resolve()), "torch", 5, f"{model.manifest.model}, in a new process")


def _start_up(
    workload: Workload, arguments: tuple[str | Path, ...], library: str, target: float, method: str
) -> Timing:
    plain = workload.best(lambda: _run(workload.study.root, sys.executable, "-c", f"import {library}"))
    ours = workload.best(lambda: _run(workload.study.root, MAMMOCAD, *arguments))
    return Timing(plain, ours, "seconds", target, f"{method}; plain: Python importing {library} and nothing else")


def _run(folder: Path, *command: str | Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UserError(f"`{' '.join(map(str, command))}` failed: {' '.join(done.stderr.split())}")


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
