"""The stage that cross-validates one model and refits it on all training patients."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Outcome
from mammocad.core.storage import file_digest, read_json, write_json
from mammocad.core.tables import write_records
from mammocad.experiments.card import CARD, OUTCOMES, PARENT_PATIENTS, TRAINING_CASES, WEIGHTS, ModelCard
from mammocad.experiments.cross_validation import cross_validate, fit_share
from mammocad.experiments.ranks import Rank, is_under_torchrun, share_out
from mammocad.experiments.tuning.result import TuningResult
from mammocad.pipeline.inputs import Inputs, load_inputs
from mammocad.pipeline.study import LEFT_OUT, Study


def run(study: Study, model: str, progress: Progress, confirm: Callable[[], None] = lambda: None) -> list[str]:
    """The model's folder is put together in the scratch folder, and appears only when it is whole.

    `confirm` is called just before that. If it raises, the finished fits stay for the next run.
    """
    inputs = load_inputs(study, model)
    scratch = study.scratch / model
    if is_under_torchrun() and not share_out(partial(_fit_share, study, inputs, scratch / "fits", progress)):
        return []
    draft = scratch / "model"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    if reason := inputs.why_untrainable:
        (draft / LEFT_OUT).write_text(reason)
        notes = [reason]
    else:
        notes = _train(study, inputs, scratch / "fits", draft, progress)
    confirm()
    folder = study.model_folder(model)
    folder.parent.mkdir(exist_ok=True)
    if folder.exists():
        folder.rename(tempfile.mkdtemp(dir=scratch))
    draft.rename(folder)
    shutil.rmtree(scratch)
    return notes


def _fit_share(study: Study, inputs: Inputs, scratch: Path, progress: Progress, rank: Rank) -> None:
    if not inputs.why_untrainable:
        tuned = _tuned(study, inputs.spec.name)
        fit_share(inputs.spec, inputs.samples, inputs.parts, tuned.best, scratch, progress, rank)


def _train(study: Study, inputs: Inputs, scratch: Path, folder: Path, progress: Progress) -> list[str]:
    spec = inputs.spec
    tuned = _tuned(study, spec.name)
    result = cross_validate(spec, inputs.samples, inputs.parts, tuned.best, scratch, progress)
    card = ModelCard(
        model=spec.name,
        settings=result.settings,
        prepare=study.params.prepare,
        datasets=inputs.split.datasets,
        data_hash=inputs.split.data_hash,
        split=inputs.split.description,
        curves=result.curves,
        trials=tuned.trials,
        family=study.params.family_name(spec.name),
        notes=(*result.notes, *inputs.lineage.notes, *tuned.notes),
    )
    shutil.copytree(result.weights, folder / WEIGHTS)
    write_records(folder / OUTCOMES, result.outcomes, Outcome)
    write_records(folder / TRAINING_CASES, result.training_cases, Case)
    write_json(folder / CARD, card, ModelCard)
    if inputs.lineage.patients:
        shutil.copyfile(inputs.lineage.patients, folder / PARENT_PATIENTS)
    return [*result.notes, *inputs.lineage.notes]


def _tuned(study: Study, model: str) -> TuningResult:
    """Settings that were tuned under another split have seen this one's test patients."""
    if not study.params.search(model).trials:
        return TuningResult()
    path = study.tuning_file(model)
    if not path.exists() or (tuned := read_json(path, TuningResult)).split != file_digest(study.split_file):
        raise UserError(f"{path}: missing or made for another split; run `dvc repro train@{model}`")
    return tuned
