"""The stage that hashes what DVC cannot see of each stage's inputs: its code, above all.

The settings and the data are hashed too. DVC notes them only when a stage has ended, but a fingerprint is written
before the stage starts, so a change at any moment in between makes the stage run again.
"""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.code.fingerprint import PACKAGE, code_fingerprint, source_files
from mammocad.core.model import MODEL_NAMES
from mammocad.core.storage import atomic, digest, file_digest
from mammocad.experiments.setup import FAMILY_CODE, TRAINING_MODULES, external_inputs_digest
from mammocad.pipeline.dvc_file import CACHE_MODULES, Stage, study_stages
from mammocad.pipeline.study import Study
from mammocad.pipeline.user_files import protect_user_files

STAGES = (
    *("split", "prepare", "candidates", "patches", "evaluate", "report"),
    *(f"{stage}@{model}" for stage in ("tune", "train") for model in MODEL_NAMES),
)

Fingerprint = dict[str, str]
"""A hash for each of "code", "settings", "data" and "weights" that the stage has."""


def stage_fingerprints() -> dict[str, str]:
    """The hash of each stage's code, by the name of its fingerprint's file."""
    return {stage.replace("@", "-"): stage_code(stage) for stage in STAGES}


def stage_code(stage: str) -> str:
    hashes = (code_fingerprint(module, without=without) for module, without in _modules(stage))
    return digest(*hashes, *map(file_digest, _templates(stage)))


def stage_files(stage: str) -> list[Path]:
    """The files that `stage_code` is made from."""
    files = (path for module, without in _modules(stage) for path in source_files(module, without=without))
    return [*files, *_templates(stage)]


def _modules(stage: str) -> list[tuple[str, tuple[str, ...]]]:
    name, _, model = stage.partition("@")
    if model:
        return [(f"pipeline.{name}", FAMILY_CODE), (TRAINING_MODULES[model], ())]
    return [(module, ()) for module in (f"pipeline.{name}", CACHE_MODULES.get(name)) if module]


def _templates(stage: str) -> list[Path]:
    return sorted((PACKAGE / "reporting" / "templates").glob("*.j2")) if stage == "report" else []


def fingerprint(study: Study, stage: Stage) -> Fingerprint:
    parts = {"code": stage_code(stage.name)}
    if stage.params:
        values = study.params.model_dump(mode="json")
        parts["settings"] = digest(json.dumps([reduce(getitem, key.split("."), values) for key in stage.params]))
    if study.data.name in stage.deps:
        # A data set's header names its table of cases by their hash.
        headers = sorted(study.data.glob("[!.]*/*.json"))
        parts["data"] = digest(*(path.parent.name + file_digest(path) for path in headers))
    for model in study.params.models:
        if stage.name.endswith(f"@{model}"):
            parts["weights"] = external_inputs_digest(model, study.params)
    return parts


def write_fingerprint(study: Study, stage: str, parts: Fingerprint) -> None:
    if read_fingerprint(study, stage) != parts:
        with atomic(study.fingerprint_file(stage)) as partial:
            partial.write_text("".join(f"{part} {value}\n" for part, value in parts.items()))


def read_fingerprint(study: Study, stage: str) -> Fingerprint:
    path = study.fingerprint_file(stage)
    words = path.read_text().split() if path.exists() else []
    return dict(zip(words[::2], words[1::2], strict=False))


def run(study: Study) -> list[str]:
    """This stage runs first, so a fault in params.yaml, a lack of data or a file in danger stops the pipeline here."""
    stages = study_stages(study)
    if not any(study.data.glob("[!.]*")):
        raise UserError(f"{study.data} holds no data; run `mammocad import PATH`, `mammocad demo` or `dvc pull`")
    notes: list[str] = []
    protect_user_files(study, stages.values(), notes.append)
    if not study.data.with_suffix(".dvc").exists():
        notes.append(f"{study.data} is not under DVC, as after a killed import; run `dvc add data` before `dvc push`")
    for name in STAGES:
        write_fingerprint(study, name, fingerprint(study, stages.get(name, Stage(name))))
    return notes
