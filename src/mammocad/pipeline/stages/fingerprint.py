"""The stage that hashes what DVC cannot see of each stage's inputs: its code, above all.

The settings and the data are hashed too. DVC notes them only when a stage has ended, but a fingerprint is written
before the stage starts, so a change at any moment in between makes the stage run again.
"""

import json
from pathlib import Path
from typing import Any

from mammocad.core.code.fingerprint import PACKAGE, code_fingerprint, source_modules
from mammocad.core.errors import UserError
from mammocad.core.settings.editing import value_at
from mammocad.core.storage import atomic, digest, file_digest
from mammocad.experiments.params import Params
from mammocad.experiments.spec import ModelSpec
from mammocad.pipeline.declarations import check_declarations
from mammocad.pipeline.execution.dvc_file import Stage, study_stages
from mammocad.pipeline.execution.user_files import protect_user_files
from mammocad.pipeline.parents import named_parent
from mammocad.pipeline.stages.cache import cache_module
from mammocad.pipeline.study import Study

Fingerprint = dict[str, str]
"""A hash for each of "code", "settings", "data", "weights" and "parent" that the stage has."""


def fingerprinted_stages(params: Params) -> list[str]:
    """Their names as DVC has them: all but those that run every time."""
    by_model = (f"{stage}@{model}" for stage in ("tune", "train") for model in params.models)
    return ["split", "prepare", *params.caches, *by_model, "evaluate", "report"]


def stage_code(study: Study, stage: str) -> str:
    """The hash of all the code that a stage, such as "train@dense", runs."""
    return digest(code_fingerprint(*_modules(study, stage)), *map(file_digest, _templates(stage)))


def stage_files(study: Study, stage: str) -> list[Path]:
    """The files that `stage_code` is made from."""
    return [*source_modules(*_modules(study, stage)).values(), *_templates(stage)]


def _modules(study: Study, stage: str) -> tuple[str, ...]:
    name, _, model = stage.partition("@")
    if cache := study.params.caches.get(name):
        return f"{__package__}.cache", cache_module(cache)
    own = ModelSpec(model, study.params, study.work).training_code() if model else ()
    return f"{__package__}.{name}", *own


def _templates(stage: str) -> list[Path]:
    return sorted((PACKAGE / "reporting" / "templates").glob("*.j2")) if stage == "report" else []


def fingerprint(study: Study, stage: Stage) -> Fingerprint:
    """By name, a hash of each thing beside its files that the stage's result depends on."""
    parts = {"code": stage_code(study, stage.name), "settings": digest(json.dumps(_settings(study.params, stage)))}
    if study.data.name in stage.deps:
        # A data set's header names its table of cases by their hash.
        headers = sorted(study.data.glob("[!.]*/*.json"))
        parts["data"] = digest(*(path.parent.name + file_digest(path) for path in headers))
    if model := stage.name.partition("@")[2]:
        parts["weights"] = ModelSpec(model, study.params, study.work).weights_digest()
        if parent := named_parent(study, model):
            parts["parent"] = parent.manifest.content_hash
    return parts


def _settings(params: Params, stage: Stage) -> list[Any]:
    name, _, model = stage.name.partition("@")
    own = params.model_dump(mode="json", include=set(Params.model_fields))
    values = [value_at(own, key) for key in stage.params if key.partition(".")[0] in own.keys() - {"tune"}]
    if name in params.caches:
        values += [params.section(name).model_dump(mode="json"), sorted(map(params.family_name, params.models))]
    if model:
        values += [params.family_name(model), params.settings_of(model).model_dump(mode="json")]
    if name == "tune":
        values.append(params.search(model).model_dump(mode="json"))
    return values


def write_fingerprint(study: Study, stage: str, parts: Fingerprint) -> None:
    """Write the file that DVC watches, unless it already says this."""
    if read_fingerprint(study, stage) != parts:
        with atomic(study.fingerprint_file(stage)) as partial:
            partial.write_text("".join(f"{part} {value}\n" for part, value in parts.items()))


def read_fingerprint(study: Study, stage: str) -> Fingerprint:
    """What `write_fingerprint` last wrote; empty if it never did."""
    path = study.fingerprint_file(stage)
    words = path.read_text().split() if path.exists() else []
    return dict(zip(words[::2], words[1::2], strict=False))


def run(study: Study) -> list[str]:
    """This stage runs first, so a fault in params.yaml, a lack of data or a file in danger stops the pipeline here."""
    check_declarations(study.params)
    stages = study_stages(study)
    if not any(study.data.glob("[!.]*")):
        raise UserError(f"{study.data} holds no data; run `mammocad import PATH`, `mammocad demo` or `dvc pull`")
    notes: list[str] = []
    protect_user_files(study, stages.values(), notes.append)
    if not study.data.with_suffix(".dvc").exists():
        notes.append(f"{study.data} is not under DVC, as after a killed import; run `dvc add data` before `dvc push`")
    _check_stages_exist(study, stages)
    unlisted = [name for name in study.params.variants if name not in study.params.models]
    notes += [f"The variant {name} is not trained, since `models` in params.yaml does not list it" for name in unlisted]
    for name, family in study.params.families.items():
        if not family.cache:  # No stage writes its key, and DVC needs the file.
            with atomic(study.cache_key_file(name)) as partial:
                partial.write_text("no cache")
    for name in fingerprinted_stages(study.params):
        write_fingerprint(study, name, fingerprint(study, stages.get(name, Stage(name))))
    return notes


def _check_stages_exist(study: Study, stages: dict[str, Stage]) -> None:
    written = {study.root / path for stage in stages.values() for path in stage.cleared}
    if "report" in stages and study.report_file in (study.root / path for path in stages["report"].cleared):
        raise UserError(f"{study.stages_file} was written by an earlier release; run `mammocad init .`")
    for model in (*study.params.models, *study.params.variants):
        key = study.cache_key_file(study.params.family_name(model))
        is_too_old = model in study.params.variants and "${variants}" not in study.stages_file.read_text("utf-8")
        if is_too_old or (study.params.family(model).cache and key not in written):
            raise UserError(f"{study.stages_file} lacks a stage that {model} needs; run `mammocad init .`")
