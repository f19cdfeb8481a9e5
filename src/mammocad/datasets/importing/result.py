"""What a change to a stored set did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.importing.inspection import Inspection
from mammocad.datasets.importing.merging import Changes

Status = Literal["added", "updated", "unchanged"]


@dataclass(frozen=True, slots=True)
class ImportResult:
    """The set as it is stored now, and what an import or an exclusion changed."""

    dataset: Dataset
    status: Status
    inspection: Inspection
    """It counts the whole stored set. Its problems are this import's, and name the source's files."""
    phantoms_removed: bool
    changes: Changes

    @classmethod
    def of(
        cls,
        before: Dataset,
        after: Dataset,
        identified: Dataset,
        problems: Sequence[Problem],
        *,
        phantoms_removed: bool = False,
    ) -> "ImportResult":
        """`before` has no cases for a new set. `identified` is `after` with its women known."""
        changes = Changes.between(before, after)
        unchanged = changes.unchanged == len(after.cases) == len(before.cases)
        status: Status = "unchanged" if unchanged else "updated" if before.cases else "added"
        inspection = Inspection.of(identified, [*problems, *_other_views(before, after)])
        return cls(after, status, inspection, phantoms_removed, changes)

    def __str__(self) -> str:
        counts = self.inspection
        return (
            f"{self.dataset.info.name} {self.status}: {counts.images} images of {counts.patients} patients, "
            f"{counts.lesions} lesions"
            + (f"; {counts.images_left_out} unreadable left out" if counts.images_left_out else "")
            + (f"; {counts.images_excluded} excluded" if counts.images_excluded else "")
            + ("; the phantoms were removed" if self.phantoms_removed else "")
            + (f"\nImages: {self.changes}" if self.status == "updated" else "")
            + (f"\nSubgroups: {', '.join(counts.attributes)}" if counts.attributes else "")
        )


def _other_views(before: Dataset, after: Dataset) -> list[Problem]:
    """A wrong label is mostly the whole breast's."""
    earlier = {case.image for case in before.set_aside}
    breasts = {(case.breast_key, case.malignant) for case in after.set_aside if case.image not in earlier}
    cause = "shows the same breast as an excluded image, and keeps the same label; if that is wrong, exclude it too"
    return [Problem(case.image, cause) for case in after.cases if (case.breast_key, case.malignant) in breasts]
