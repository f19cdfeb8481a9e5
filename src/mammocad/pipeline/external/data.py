"""A data set from outside the study, read as an import would read it and left where it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Case, DatasetInfo, Outcome
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.dataset import Dataset, Problem, abridged
from mammocad.datasets.importing.dataset_checks import CheckedDataset, check_dataset
from mammocad.datasets.importing.image_checks import summary_key
from mammocad.datasets.importing.privacy import pseudonymised
from mammocad.datasets.patients.exams import with_exams_joined
from mammocad.datasets.patients.identity import with_women
from mammocad.datasets.store import dataset_folders, is_stored, load_dataset
from mammocad.imaging.read import read_mammogram
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.overlap import refuse_calibration_overlap, refuse_overlap
from mammocad.scoring.predictions import predict_cases
from mammocad.scoring.training_patients import TrainingPatients


@dataclass(frozen=True)
class ExternalData:
    """The checked set, beside the study's own, which help to recognise its patients."""

    checked: CheckedDataset
    study: Sequence[Dataset]
    skip_unreadable: bool
    progress: Progress

    @classmethod
    def read(
        cls, dataset: Dataset, data_folder: Path | None, skip_unreadable: bool = False, progress: Progress = silent
    ) -> "ExternalData":
        """`dataset` is as its layout's reader gave it. Refuses a set that would silently lose images."""
        folders = filter(is_stored, dataset_folders(data_folder)) if data_folder else ()
        study = [load_dataset(folder, folder.name) for folder in folders]
        data = cls(check_dataset(dataset, progress), study, skip_unreadable, progress)
        data._refuse_losses(len(data.unreadable), list(map(str, abridged(data.unreadable))), len(data.cases))
        return data

    @property
    def info(self) -> DatasetInfo:
        return self.checked.dataset.info

    @cached_property
    def cases(self) -> list[Case]:
        """The readable ones."""
        return with_exams_joined(self.checked.dataset.cases)

    @property
    def unreadable(self) -> list[Problem]:
        return [problem for problem in self.checked.dataset.problems if problem.left_out]

    @property
    def warnings(self) -> list[str]:
        """The lines that an import would print about the set."""
        problems = abridged(self.checked.dataset.problems)
        return [f"{'Left out' if problem.left_out else 'Warning'}: {problem}" for problem in problems]

    def load(self, case: Case) -> Mammogram:
        """Under the default settings."""
        return read_mammogram(self.checked.dataset.root / case.path, PrepareSettings(), case.hints)

    def refuse_seen(self, model: LoggedModel, *, calibration: bool) -> list[str]:
        """Stop if the model trained on one of these women or, with `calibration`, was calibrated on one.

        Returns warnings of what cannot be ruled out.
        """
        given = model, self._as_stored, self.checked.summaries, self.study, self.progress
        problems = refuse_overlap(*given) + (refuse_calibration_overlap(*given) if calibration else [])
        return [f"Warning: {problem}" for problem in problems]

    def patients(self, cases: Sequence[Case]) -> TrainingPatients:
        """The record by which the women of these cases are recognised later, in whatever form they come."""
        *_, identified = with_women([*self.study, self._as_stored])
        summaries, contents = self.checked.summaries, {case.content for case in cases}
        own = (case for case in identified.cases if case.content in contents)
        return TrainingPatients.of([replace(case, sketch=summaries[summary_key(case)].sketch) for case in own])

    def predict(self, model: LoggedModel, cases: Sequence[Case]) -> tuple[list[Outcome], list[str]]:
        """The model's raw outcomes, and a line for each image that it could not score."""
        root = self.checked.dataset.root
        outcomes, errors = predict_cases(model, [(case, root / case.path) for case in cases], self.progress)
        self._refuse_losses(len(errors), errors, len(outcomes))
        return outcomes, [f"Left out: {error}" for error in errors]

    @cached_property
    def _as_stored(self) -> Dataset:
        dataset, stored = self.checked.dataset, [case for each in self.study for case in each.cases]
        return replace(dataset, cases=tuple(pseudonymised(dataset.cases, self.checked.revealing, stored)))

    def _refuse_losses(self, lost: int, causes: Sequence[str], left: int) -> None:
        if not left or (lost and not self.skip_unreadable):
            fix = "; --skip-unreadable leaves them out" if left else ", and no other is left"
            heading = f"{self.checked.dataset.root}: {lost} images cannot be scored{fix}"
            raise UserError("\n  ".join([heading, *causes]))
