"""What a folder holds and what is wrong with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mammocad.core.progress import Progress, silent
from mammocad.datasets.dataset import Dataset, Problem, abridged
from mammocad.datasets.importing.dataset_checks import check_dataset
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.patients.exams import with_exams_joined


@dataclass(frozen=True, slots=True)
class Inspection:
    """Counts are of the readable images. A lesion counts once in each view."""

    layout: str
    label: str
    synthetic: bool
    patients: int
    malignant_patients: int
    breasts: int
    malignant_breasts: int
    images: int
    malignant_images: int
    lesions: int
    lesions_by_kind: dict[str, int]
    images_left_out: int
    problems: tuple[Problem, ...]
    images_excluded: int
    attributes: tuple[str, ...]
    """The names of those that differ between its images."""

    @classmethod
    def of(cls, dataset: Dataset, problems: Sequence[Problem]) -> "Inspection":
        """Count a set whose patients are identified."""
        cases = dataset.cases
        malignant = [case for case in cases if case.malignant]
        kinds = Counter[str](lesion.kind for case in cases for lesion in case.lesions)
        attributes = [case.all_attributes for case in cases]
        names = sorted({name for values in attributes for name in values})
        return cls(
            layout=dataset.info.layout,
            label=dataset.info.label,
            synthetic=dataset.info.synthetic,
            patients=len({case.patient_key for case in cases}),
            malignant_patients=len({case.patient_key for case in malignant}),
            breasts=len({case.breast_key for case in cases}),
            malignant_breasts=len({case.breast_key for case in malignant}),
            images=len(cases),
            malignant_images=len(malignant),
            lesions=kinds.total(),
            lesions_by_kind=dict(sorted(kinds.items())),
            images_left_out=sum(problem.left_out for problem in problems),
            problems=tuple(problems),
            images_excluded=len(dataset.exclusions),
            attributes=tuple(name for name in names if len({values.get(name) for values in attributes}) > 1),
        )

    def as_json(self) -> dict[str, Any]:
        """What `inspect --json` prints."""
        return asdict(self) | {"problems": [asdict(problem) for problem in self.problems]}

    def __str__(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.lesions_by_kind.items())
        lines = [
            f"layout    {self.layout}",
            f"label     {self.label}",
            f"patients  {self.patients} ({self.malignant_patients} positive)",
            f"breasts   {self.breasts} ({self.malignant_breasts} positive)",
            f"images    {self.images} ({self.malignant_images} positive)",
            f"lesions   {self.lesions}" + (f" ({kinds})" if kinds else ""),
            *([f"excluded  {self.images_excluded}"] if self.images_excluded else []),
            *([f"subgroups {', '.join(self.attributes)}"] if self.attributes else []),
            *problem_lines(self.problems),
        ]
        return "\n".join(lines)


def problem_lines(problems: Sequence[Problem]) -> list[str]:
    """How `inspect` ends: a count, and the problems `abridged`."""
    lost = sum(problem.left_out for problem in problems)
    return [
        f"problems  {len(problems)}" + (f" ({lost} unreadable)" if problems else ""),
        *(f"  {'unreadable' if problem.left_out else 'warning'}: {problem}" for problem in abridged(problems)),
    ]


def inspect_folder(path: Path, progress: Progress = silent) -> Inspection:
    """Make every check that an import makes within one data set, and write nothing."""
    dataset = check_dataset(read_dataset(path, progress=progress), progress).dataset
    return Inspection.of(replace(dataset, cases=tuple(with_exams_joined(dataset.cases))), dataset.problems)
