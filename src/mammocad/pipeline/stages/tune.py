"""The stage that searches for one model's settings."""

import os
from collections.abc import Sequence
from dataclasses import replace

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress
from mammocad.core.storage import file_digest, write_json
from mammocad.experiments.card import Trial
from mammocad.experiments.tuning.result import TuningResult
from mammocad.pipeline.study import Study

STORAGE_VARIABLE = "MAMMOCAD_OPTUNA_STORAGE"


def run(study: Study, model: str, progress: Progress) -> list[str]:
    """Run the model's searches and store what they chose. Returns the lines to print."""
    study.require_listed(model)
    if not study.params.search(model).trials:
        write_json(study.tuning_file(model), TuningResult(), TuningResult)
        return [f"No search for {model}: tune.{model}.trials is 0"]
    tuned = replace(_search(study, model, progress), split=file_digest(study.split_file))
    write_json(study.tuning_file(model), tuned, TuningResult)
    changed = ", ".join(search for search, settings in tuned.best.items() if settings)
    verdict = f"better settings for {changed}" if changed else "none clearly beat params.yaml"
    return [*tuned.notes, *([f"{len(tuned.trials)} trials of {model}: {verdict}"] if tuned.trials else [])]


def _search(study: Study, model: str, progress: Progress) -> TuningResult:
    from optuna.exceptions import StorageInternalError
    from sqlalchemy import URL
    from sqlalchemy.exc import SQLAlchemyError

    from mammocad.experiments.tuning.nested import tune
    from mammocad.pipeline.inputs import load_inputs
    from mammocad.registry.tracking import trial_logger

    def log(trials: Sequence[Trial]) -> None:
        with trial_logger(study.root, model, trials[0].search) as log_trial:
            for trial in trials:
                log_trial(trial)

    inputs = load_inputs(study, model)
    if inputs.why_untrainable:
        return TuningResult()
    scratch = study.scratch / "tuning"
    scratch.mkdir(parents=True, exist_ok=True)
    shared, local = os.environ.get(STORAGE_VARIABLE), scratch / "optuna.db"
    storage = shared or URL.create("sqlite", database=str(local)).render_as_string()
    try:
        return tune(inputs.spec, inputs.samples, inputs.parts, storage, scratch, log, progress)
    except (SQLAlchemyError, StorageInternalError) as error:
        # The URL is left out of the message, since it may hold a password.
        cause = str(error.__cause__ or error).splitlines()[0]
        raise UserError(f"{STORAGE_VARIABLE if shared else local}: cannot store the trials: {cause}") from None
