"""What a folder without a table holds, for `inspect` and `preview`."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Case, DatasetInfo, Lesion
from mammocad.datasets.dataset import Collector, Dataset, NoLabels, Problem, listed_error
from mammocad.datasets.drafting.classes import MALIGNANT
from mammocad.datasets.drafting.draft import Draft, DraftRow, NoImages, draft_manifest
from mammocad.datasets.drafting.table import image_labels
from mammocad.datasets.folder import ANNOTATION_ENDINGS, TABLE_ENDINGS
from mammocad.datasets.importing.image_checks import check_images, same_pictures
from mammocad.datasets.importing.inspection import Inspection, inspect_folder, problem_lines
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.layouts.manifest import NO_LABEL
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.masks import image_size, mask_outlines

NOT_GIVEN = "not given"
MOST_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Description:
    """Counts are of the readable images."""

    layout: str
    """COCO, YOLO, class folders or unlabelled."""
    patients: int | None
    """None unless every image's patient is known."""
    images: int
    lesions: int
    counts: dict[str, dict[str, int]]
    """For labels, formats, sizes, views and so on, the images of each, commonest first."""
    images_left_out: int
    problems: tuple[Problem, ...]

    def as_json(self) -> dict[str, Any]:
        """What `inspect --json` prints."""
        return asdict(self) | {"problems": [asdict(problem) for problem in self.problems]}

    def __str__(self) -> str:
        lines = [
            f"layout    {self.layout}",
            f"patients  {'not known' if self.patients is None else self.patients}",
            f"images    {self.images}",
            f"lesions   {self.lesions}",
        ]
        for name, counts in self.counts.items():
            shown = [f"{value} ({count})" for value, count in counts.items()][:MOST_SHOWN]
            more = [f"{len(counts) - MOST_SHOWN} more"] * (len(counts) > MOST_SHOWN)
            lines.append(f"{name:<9} {', '.join(shown + more)}")
        advice = "To import it, draft a manifest first: mammocad manifest PATH --out manifest.csv"
        return "\n".join([*lines, *problem_lines(self.problems), advice])


def is_collection(path: Path) -> bool:
    """Whether the path stands for many images: a folder, a table or an annotation file."""
    return path.is_dir() or path.suffix.lower() in (*TABLE_ENDINGS, *ANNOTATION_ENDINGS)


def inspect_or_describe(path: Path, progress: Progress) -> Inspection | Description:
    """A data set's inspection or, for images that no table labels, their description."""
    try:
        return inspect_folder(path, progress)
    except NoLabels as reason:
        return _describe(_draft(path, reason, progress), progress)


def read_or_draft(path: Path, progress: Progress) -> tuple[Dataset, dict[str, str]]:
    """Images and marks to be looked at and, where positive or negative will not do, the words for an image's label."""
    try:
        dataset = read_dataset(path, progress=progress, unfinished=True)
        labels = {problem.file: "no label" for problem in dataset.problems if problem.cause == NO_LABEL}
    except NoLabels as reason:
        draft = _draft(path, reason, progress)
        dataset = _drafted_dataset(draft, progress)
        labels = {str(file): label or "no label" for file, label in image_labels(draft).items()}
    if not dataset.cases:
        raise listed_error(f"{path}: no image can be read:", dataset.problems)
    return dataset, labels


def _draft(path: Path, reason: NoLabels, progress: Progress) -> Draft:
    try:
        draft = draft_manifest(path, progress=progress)
    except NoImages:
        raise reason from None
    # It may be a manifest with a misspelt heading.
    unread = [Problem("a table is not read", str(reason.__cause__))] if reason.__cause__ else []
    return replace(draft, problems=(*unread, *draft.problems))


def _drafted_dataset(draft: Draft, progress: Progress) -> Dataset:
    """A draft's images and marks, to be looked at and never learnt from: a patient or a label may be missing."""
    collector = Collector(progress, problems=list(draft.problems))
    images = grouped((row for row in draft.rows if not row.exclude), lambda row: str(row.image.file))

    def case(rows: list[DraftRow]) -> Case:
        path, first = str(rows[0].image.file), rows[0]
        lesions = tuple(lesion for row in rows for lesion in _lesions(draft.root, row))
        malignant = any(row.label == MALIGNANT for row in rows)
        return Case("", path, first.patient, path, malignant, path, first.laterality, first.view or None, None, lesions)

    collector.add_each(case, list(images.items()))
    cases = sorted(collector.cases, key=lambda case: case.image)
    return Dataset(DatasetInfo("", draft.format), tuple(cases), draft.root, tuple(collector.problems))


def _describe(draft: Draft, progress: Progress) -> Description:
    """Decode every image, as an import would, and count what the folder says of them."""
    checked = check_images(_drafted_dataset(draft, progress), progress)
    cases, labels = checked.dataset.cases, image_labels(draft)
    copies = same_pictures(checked.dataset, (), checked.summaries)
    problems = (
        *checked.dataset.problems,
        *(Problem(one.path, f"the same picture as {copy.path}") for one, copy in copies),
    )
    files = {str(row.image.file): row.image for row in draft.rows}
    facts = []
    for case in cases:
        image = files[case.path]
        assert image.header
        facts.append(
            {
                "labels": labels[image.file],
                "formats": "DICOM" if image.is_dicom else image.file.suffix[1:].upper(),
                "sizes": f"{image.header.columns} × {image.header.rows}",
                "spacing": f"{image.header.spacing.mm:.3g} mm" if image.header.spacing else "",
                "views": " ".join(filter(None, (case.laterality, case.view))),
            }
            | {name: value for name, value in image.attributes if name != "age"}
        )
    return Description(
        layout=draft.format,
        patients=len({case.patient for case in cases}) if all(case.patient for case in cases) else None,
        images=len(cases),
        lesions=sum(len(case.lesions) for case in cases),
        counts={
            name: dict(Counter(each.get(name) or NOT_GIVEN for each in facts).most_common())
            for name in dict.fromkeys(name for each in facts for name in each)
        },
        images_left_out=sum(problem.left_out for problem in problems),
        problems=problems,
    )


def _lesions(root: Path, row: DraftRow) -> list[Lesion]:
    kind, malignant = row.kind or "mass", row.label == MALIGNANT if row.label else None
    if row.mask:
        outlines = mask_outlines(root / row.mask, image_size(root / row.image.file), kind)
        return [Lesion(kind, "outline", outline, malignant) for outline in outlines]
    if not (row.mark and row.mark.box):
        return []
    return [
        Lesion(kind, "outline" if row.mark.polygon else "box", row.mark.polygon or shapes.box(*row.mark.box), malignant)
    ]
