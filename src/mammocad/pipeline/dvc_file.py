"""What each stage reads and writes, as dvc.yaml declares it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from mammocad.experiments.params import read_yaml
from mammocad.pipeline.study import Study

CACHE_MODULES = {"candidates": "models.cascade.candidates.cache", "patches": "training.patches.table"}
"""A stage's cache is kept under the hash of this whole module, so the stage must rerun whenever that changes."""


@dataclass(frozen=True, slots=True)
class Stage:
    """Paths are relative to the study."""

    name: str
    """As DVC has it, such as "train@dense"."""
    deps: tuple[str, ...] = ()
    params: tuple[str, ...] = ()
    """Dotted keys of params.yaml."""
    cleared: tuple[str, ...] = ()
    """The outputs that DVC deletes before the stage runs."""
    persistent: tuple[str, ...] = ()


def study_stages(study: Study) -> dict[str, Stage]:
    return read_stages(study.stages_file, study.params.models)


def read_stages(path: Path, models: Sequence[str]) -> dict[str, Stage]:
    """mammocad's own stages by name, with one for each of `models` where a stage is repeated."""
    stages = []
    for name, entry in (read_yaml(path, YAML(typ="safe")) or {}).get("stages", {}).items():
        body = entry.get("do", entry)
        if "${mammocad}" in body.get("cmd", ""):
            stages += [_stage(f"{name}@{model}", body, model) for model in models if "foreach" in entry]
            stages += [] if "foreach" in entry else [_stage(name, body, "")]
    return {stage.name: stage for stage in stages}


def _stage(name: str, body: dict[str, Any], model: str) -> Stage:
    def filled(texts: Any) -> tuple[str, ...]:
        return tuple(text.replace("${item}", model) for text in texts if isinstance(text, str))

    options: dict[str, dict[str, bool]] = {}
    for out in (*body.get("outs", ()), *body.get("metrics", ())):
        options |= out if isinstance(out, dict) else {out: {}}
    return Stage(
        name,
        deps=filled(body.get("deps", ())),
        params=filled(body.get("params", ())),
        cleared=filled(path for path in options if not options[path].get("persist")),
        persistent=filled(path for path in options if options[path].get("persist")),
    )
