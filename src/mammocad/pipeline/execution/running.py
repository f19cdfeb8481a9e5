"""What surrounds every stage, so that its result is recorded with the inputs that made it and no file is lost."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.errors import UserError
from mammocad.core.storage import DIGEST_PATTERN
from mammocad.experiments.ranks import is_under_torchrun
from mammocad.pipeline.execution.dvc_file import Stage, study_stages
from mammocad.pipeline.execution.user_files import Listing, listing, noting_outputs, protect_user_files
from mammocad.pipeline.stages.fingerprint import (
    fingerprint,
    read_fingerprint,
    stage_code,
    stage_files,
    write_fingerprint,
)
from mammocad.pipeline.study import Study


class _InputsAtStart:
    """A stage's inputs as they were when it started."""

    def __init__(self, study: Study, stage: Stage) -> None:
        self.study, self.stage, self.started = study, stage, time.time()
        self.fingerprint = fingerprint(study, stage)
        self.source_files = stage_files(study, stage.name)
        # DVC reads the file when the stage ends, so it records these inputs even if the first stage saw others.
        write_fingerprint(study, stage.name, self.fingerprint)
        self.files = self._files()

    def _files(self) -> Listing:
        own = self.study.fingerprint_file(self.stage.name)
        return listing(self.study, (path for path in self.stage.deps if self.study.root / path != own))

    def confirm(self) -> None:
        if self.has_new_code():
            changed = ["its code"]
        else:
            now, files = fingerprint(Study(self.study.root), self.stage), self._files()
            names = {
                "settings": "its settings in params.yaml",
                "data": "the data",
                "weights": "its pretrained weights",
                "parent": "the model that it starts from",
            }
            changed = [name for part, name in names.items() if now.get(part) != self.fingerprint.get(part)]
            changed += sorted(path for path, _ in files.items() ^ self.files.items())
        if changed:
            raise UserError(
                f"{self.stage.name}: {changed[0]} changed while it ran, so its result is not recorded; "
                "run `dvc repro` again, which reuses all finished work that still applies"
            )

    def has_new_code(self) -> bool:
        code_fingerprint.cache_clear()
        try:
            return stage_code(self.study, self.stage.name) != self.fingerprint["code"]
        except (SyntaxError, ImportError, OSError):
            return True

    def drop_work_of_new_code(self) -> None:
        """A worker that started after the edit ran the new code, and kept its results under the old code's hash."""
        times = (path.stat().st_ctime for path in self.source_files if path.exists())
        edited = min((moment for moment in times if moment >= self.started), default=self.started)
        name, _, model = self.stage.name.partition("@")
        kept = [
            *(path for out in self.stage.persistent for path in (self.study.root / out).rglob(f"{DIGEST_PATTERN}.*")),
            *(path for out in self.stage.persistent for path in (self.study.root / out).glob("*.parquet")),
            *((self.study.scratch / (model if name == "train" else "tuning")).rglob("*") if model else ()),
        ]
        for path in kept:
            if path.is_file() and path.stat().st_mtime >= edited:
                path.unlink()


@contextmanager
def running(study: Study, name: str, note: Callable[[str], None]) -> Iterator[Callable[[], None]]:
    """Fail the stage `name` if its settings, code or input files change while the block runs.

    Yields that check, for a stage to call before it replaces its output and drops its scratch work. `note` is told of
    any file that was moved out of DVC's way.
    """
    stages = study_stages(study)
    if name not in stages or (is_under_torchrun() and os.environ["RANK"] != "0"):
        yield lambda: None
        return
    protect_user_files(study, [stages[name]], note)
    inputs = _InputsAtStart(study, stages[name])

    def confirm() -> None:
        inputs.confirm()
        protect_user_files(study, [stages[name]], note, may_refuse=False)

    try:
        with noting_outputs(study, stages[name]):
            yield confirm
        inputs.confirm()
    except BaseException:
        if inputs.has_new_code():
            inputs.drop_work_of_new_code()
        raise
    if _is_under_dvc():
        # Hours may have passed since the first stage looked, and a refusal now would waste them.
        protect_user_files(study, stages.values(), note, may_refuse=False)


@contextmanager
def writing(study: Study, name: str, note: Callable[[str], None]) -> Iterator[None]:
    """For a stage that runs every time, and so has no inputs to hold still: only keep the user's files safe."""
    stage = study_stages(study).get(name, Stage(name))
    protect_user_files(study, [stage], note)
    with noting_outputs(study, stage):
        yield


def confirm_trained_code(study: Study) -> None:
    """A model is logged with the code that is installed now, which must be the code that trained it."""
    if _is_under_dvc():
        for stage in ("prepare", *(f"train@{model}" for model in study.params.models)):
            if read_fingerprint(study, stage).get("code") != stage_code(study, stage):
                raise UserError(f"the code of {stage} has changed since it ran; run `dvc repro` again")


def _is_under_dvc() -> bool:
    return "DVC_STAGE" in os.environ
