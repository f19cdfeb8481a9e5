"""What each stage reads and writes, as dvc.yaml declares it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from mammocad.core.settings.editing import read_yaml
from mammocad.experiments.params import Params
from mammocad.pipeline.study import Study

TEMPLATE = Path(__file__).parents[1] / "template"
"""Its files have other endings, or DVC would take them for a second pipeline of this repository."""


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


def dvc_yaml(params: Params) -> str:
    """The stages, with one for each cache of the families that `params` knows."""
    from jinja2 import Template

    caches = {
        cache: [name for name, family in params.families.items() if family.cache == cache]
        for cache in params.caches.values()
    }
    text = (TEMPLATE / "dvc.yaml.j2").read_text(encoding="utf-8")
    return Template(text, trim_blocks=True, keep_trailing_newline=True).render(caches=caches)


def study_stages(study: Study) -> dict[str, Stage]:
    """By name, the stages that the study's dvc.yaml has for its models."""
    return stages_in(read_yaml(study.stages_file, YAML(typ="safe")), study.params.models)


def stages_in(document: Any, models: Sequence[str]) -> dict[str, Stage]:
    """mammocad's own stages in a parsed dvc.yaml, with one for each of `models` where a stage is repeated."""
    stages = []
    for name, entry in (document or {}).get("stages", {}).items():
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
