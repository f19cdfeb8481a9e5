"""Where everything lies in a study folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.study_folder import PARAMS_FILE, STAGES_FILE, is_study, study_root
from mammocad.experiments.params import Params, load_params

LEFT_OUT = "left-out.txt"
"""Stands alone in the folder of a model that the data cannot train, and says why."""


@dataclass(frozen=True)
class Study:
    """A study's folder: its settings, and where each stage's files lie."""

    root: Path

    @classmethod
    def find(cls, start: Path | None = None) -> "Study":
        """The study that holds `start`, by default the current folder."""
        if is_study(root := study_root(start)):
            return cls(root)
        here = (start or Path.cwd()).resolve()
        raise UserError(f"{here} is not in a study (no dvc.yaml and params.yaml); make one with `mammocad init DIR`")

    @cached_property
    def params(self) -> Params:
        return load_params(self.params_file)

    @property
    def params_file(self) -> Path:
        return self.root / PARAMS_FILE

    @property
    def stages_file(self) -> Path:
        return self.root / STAGES_FILE

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def commands(self) -> Path:
        return self.work / "bin"

    @property
    def prepared(self) -> Path:
        return self.work / "prepared"

    @property
    def split_file(self) -> Path:
        return self.work / "split.json"

    @property
    def scratch(self) -> Path:
        """What lets killed work resume. It is no DVC output, since DVC clears outputs before their stage runs."""
        return self.work / "scratch"

    @property
    def set_aside(self) -> Path:
        """Files that DVC was about to delete and that may be the user's. Nothing here is ever deleted."""
        return self.work / "set-aside"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def metrics_file(self) -> Path:
        return self.reports / "metrics.json"

    @property
    def plots(self) -> Path:
        return self.reports / "plots"

    @property
    def figures(self) -> Path:
        """A folder of its own, since DVC clears it and people keep their figures in reports/figures."""
        return self.reports / "figures" / "mammocad"

    @property
    def report_file(self) -> Path:
        return self.reports / "report.html"

    @property
    def report_draft(self) -> Path:
        """The report before its models have versions."""
        return self.work / "report" / "report.html"

    @property
    def predictions_file(self) -> Path:
        return self.reports / "predictions.csv"

    @property
    def findings_file(self) -> Path:
        return self.reports / "findings.csv"

    def require_listed(self, model: str) -> None:
        """Raise `UserError` for a model that `models` does not list."""
        if model not in self.params.models:
            raise UserError(f"{self.params_file}: {model} is not among `models`: {', '.join(self.params.models)}")

    def fingerprint_file(self, stage: str) -> Path:
        return self.work / "code" / f"{stage.replace('@', '-')}.txt"

    def cache_key_file(self, model: str) -> Path:
        """Names what the model's cache was made from, so that one stage definition can depend on any cache."""
        return self.work / "cache-keys" / f"{model}.txt"

    def tuning_file(self, model: str) -> Path:
        return self.work / "tuning" / f"{model}.json"

    def calibration_file(self, model: str) -> Path:
        return self.work / "calibration" / f"{model}.json"

    def model_folder(self, model: str) -> Path:
        return self.root / "models" / model


def current_params() -> Params:
    """The settings of the study around the current folder or, outside any, the defaults."""
    try:
        study = Study.find()
    except UserError:
        return Params()
    return study.params
