"""The five rows of the CNN paper's table, on the same folds and the same training budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.mammogram import Sample
from mammocad.core.model import Trainer
from mammocad.core.progress import Progress
from mammocad.core.records import Outcome
from mammocad.core.workspace import Workspace
from mammocad.experiments.cohort import REFIT, Partition
from mammocad.experiments.cross_validation import cross_validate
from mammocad.experiments.spec import ModelSpec, Overrides
from mammocad.models.curriculum.inception import InceptionTrainer
from mammocad.training.pretrained import local_weights_sha256


@dataclass(frozen=True, slots=True)
class AblationRow:
    """A row of the paper's table, with the AUC that the paper gives it."""

    network: str
    pretraining: str
    augmentation: str
    published_auc: float
    """On DDSM."""

    @property
    def name(self) -> str:
        return f"{self.network}, {self.pretraining}, {self.augmentation}"


MULTI_SCALE, INCEPTION = "Multi-scale CNN", "InceptionV3"
ROWS = (
    AblationRow(MULTI_SCALE, "lesions", "size and flips", 0.92),
    AblationRow(MULTI_SCALE, "lesions", "flips", 0.89),
    AblationRow(MULTI_SCALE, "none", "flips", 0.65),
    AblationRow(INCEPTION, "ImageNet", "flips", 0.77),
    AblationRow(INCEPTION, "none", "flips", 0.59),
)


@dataclass(frozen=True)
class RowSpec(ModelSpec):
    """The curriculum, changed as one row says."""

    row: AblationRow
    imagenet: str
    """Where InceptionV3's ImageNet weights come from."""

    @property
    def weights(self) -> str:
        return self.imagenet if self.row.pretraining == "ImageNet" else "none"

    def settings(self, overrides: Overrides, samples: Sequence[Sample] = ()) -> Any:
        size, lesions = "size" in self.row.augmentation, self.row.pretraining == "lesions"
        return super().settings({**overrides, "size_augmentation": size, "lesion_pretraining": lesions}, samples)

    def sections(self, overrides: Overrides, samples: Sequence[Sample] = ()) -> Overrides:
        code = code_fingerprint(InceptionTrainer.__module__)
        return super().sections(overrides, samples) | {"row": [self.row.name, code, local_weights_sha256(self.weights)]}

    def trainer(self, overrides: Overrides, checkpoints: Path | None = None, threads: int = 1) -> Trainer[Any]:
        if self.row.network == MULTI_SCALE:
            return super().trainer(overrides, checkpoints, threads)
        return InceptionTrainer(self.settings(overrides), self.weights, Workspace(self.work, threads=threads))


def row_outcomes(
    spec: RowSpec, samples: Sequence[Sample], parts: Sequence[Partition], scratch: Path, progress: Progress
) -> list[Outcome]:
    """Nothing is registered, so the first fold stands in for the refit and none is trained."""
    folds = [part for part in parts if part.name != REFIT]
    return cross_validate(spec, samples, [*folds, replace(folds[0], name=REFIT)], {}, scratch, progress).outcomes
