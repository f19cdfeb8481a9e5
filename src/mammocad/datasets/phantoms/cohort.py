"""The embedded data set: a seeded cohort of synthetic patients, written as DICOM."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom.sr.coding import Code
from pydicom.uid import DigitalMammographyXRayImageStorageForPresentation, ExplicitVRLittleEndian, generate_uid

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import FINDING_KINDS, PHANTOM_DATASET, Case, DatasetInfo, FindingKind, Side
from mammocad.core.storage import file_digest
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.phantoms.image import BITS, PIXEL_MM, Phantom, PhantomLesion, phantom_image
from mammocad.datasets.store import IMAGES, commit, dataset_folders, staging

DEFAULT_PATIENTS = 30
INFO = DatasetInfo(
    PHANTOM_DATASET, PHANTOM_DATASET, synthetic=True, label="synthetic", credit="Synthetic phantoms made by mammocad"
)
VIEWS = {
    "CC": Code("399162004", "SCT", "cranio-caudal"),
    "MLO": Code("399368009", "SCT", "medio-lateral oblique"),
}

Breast = tuple[tuple[FindingKind, bool], ...]
# The two breasts' lesions as (kind, malignant). Patients take these in turn, so even four have both labels twice.
HISTORIES: tuple[tuple[Breast, Breast], ...] = (
    ((("mass", True),), ()),
    ((("mass", False),), (("calcification", False),)),
    ((("calcification", True),), (("mass", False),)),
    ((), ()),
    ((("mass", True), ("calcification", True)), ()),
    ((("mass", False),), ()),
    ((("mass", True),), (("mass", False),)),
    ((("calcification", False),), ()),
    ((("mass", True),), ()),
    ((("calcification", True),), ()),
)


@dataclass(frozen=True, slots=True, eq=False)
class CohortPhantom(Phantom):
    """A phantom that knows its cohort."""

    seed: int
    """Every cohort has a P001. Her study UID tells them apart."""


def write_phantoms(
    data_folder: Path, patients: int = DEFAULT_PATIENTS, seed: int = 0, progress: Progress = silent
) -> Dataset:
    """Write `data_folder/phantom` in the stored form. The same arguments give the same bytes."""
    if patients < 1 or seed < 0:
        raise UserError(f"phantoms need one patient or more and a seed of 0 or more, not {patients} and {seed}")
    if real := [folder.name for folder in dataset_folders(data_folder) if folder.name != PHANTOM_DATASET]:
        raise UserError(f"{data_folder}: holds {', '.join(real)}; phantoms are not mixed with real data")
    with staging(data_folder / PHANTOM_DATASET) as stage:
        write = partial(_write_patient, stage, seed)
        written = parallel_map(write, range(patients), "Writing phantoms", progress, prefer="threads")
        dataset = Dataset(INFO, tuple(case for cases in written for case in cases), data_folder / PHANTOM_DATASET)
        commit(dataset, stage)
    return dataset


def phantom_patient(index: int, seed: int = 0, pixel_mm: float = PIXEL_MM) -> Iterator[tuple[Case, Phantom]]:
    """A patient's four views, with their truth."""
    rng = np.random.default_rng([seed, index])
    patient = f"P{index + 1:03d}"
    density, size = rng.uniform(), rng.uniform(0.92, 1.08)
    mirrored_side = "R" if rng.uniform() < 0.7 else "L"
    sides: tuple[Side, Side] = ("L", "R") if rng.uniform() < 0.5 else ("R", "L")
    for side, history in zip(sides, HISTORIES[index % len(HISTORIES)], strict=True):
        lesions = [
            PhantomLesion(kind, malignant, rng.uniform(8, 18 if kind == "mass" else 13), rng.uniform(0.3, 0.6))
            for kind, malignant in history
        ]
        for view in VIEWS:
            phantom = phantom_image(
                int(rng.integers(2**62)),
                lesions,
                view=view,
                density=density,
                mirrored=side == mirrored_side,
                pixel_mm=pixel_mm,
                breast_mm=(100 * size, 60 * size * rng.uniform(0.95, 1.05)),
            )
            case = Case(
                dataset=PHANTOM_DATASET,
                image=f"{patient}_{side}_{view}",
                patient=patient,
                path=f"{IMAGES}/{patient}_{side}_{view}.dcm",
                malignant=any(lesion.malignant for lesion in lesions),
                laterality=side,
                view=view,
                density="ABCD"[int(4 * density)],
                lesions=phantom.lesions,
                annotated=FINDING_KINDS,
            )
            yield case, CohortPhantom(phantom.pixels, phantom.lesions, phantom.pixel_mm, seed)


def phantom_dicom(phantom: Phantom, side: Side = "L", view: str = "CC", patient: str = "P001") -> pydicom.Dataset:
    """A digital mammogram for presentation. Save it with `enforce_file_format=True`."""
    dicom = pydicom.Dataset()
    dicom.file_meta = pydicom.dataset.FileMetaDataset()
    dicom.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dicom.set_pixel_data(phantom.pixels, "MONOCHROME2", BITS, generate_instance_uid=False)
    picture = [PHANTOM_DATASET, patient, side, view, str(phantom.pixels.sum())]
    dicom.SOPClassUID = DigitalMammographyXRayImageStorageForPresentation
    dicom.SOPInstanceUID = generate_uid(entropy_srcs=["instance", *picture])
    dicom.SeriesInstanceUID = generate_uid(entropy_srcs=["series", *picture])
    cohort = [f"seed {phantom.seed}"] if isinstance(phantom, CohortPhantom) and phantom.seed else []
    dicom.StudyInstanceUID = generate_uid(entropy_srcs=["study", PHANTOM_DATASET, patient, *cohort])
    dicom.PatientID, dicom.PatientName, dicom.PatientSex = patient, "Synthetic^Phantom", "F"
    for unknown in (
        "PatientBirthDate",
        "StudyDate",
        "StudyTime",
        "StudyID",
        "AccessionNumber",
        "ReferringPhysicianName",
    ):
        setattr(dicom, unknown, "")
    dicom.Modality, dicom.BodyPartExamined, dicom.Manufacturer = "MG", "BREAST", "mammocad"
    dicom.ImageType, dicom.PresentationIntentType = ["DERIVED", "SECONDARY"], "FOR PRESENTATION"
    dicom.SeriesNumber = dicom.InstanceNumber = 1
    dicom.ImageLaterality, dicom.ViewPosition = side, view
    code = pydicom.Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = VIEWS[view][:3]
    dicom.ViewCodeSequence = [code]
    dicom.PixelSpacing = dicom.ImagerPixelSpacing = [phantom.pixel_mm] * 2
    dicom.WindowCenter, dicom.WindowWidth = 2 ** (BITS - 1), 2**BITS
    return dicom


def _write_patient(stage: Path, seed: int, index: int) -> list[Case]:
    cases = []
    for case, phantom in phantom_patient(index, seed):
        dicom = phantom_dicom(phantom, case.laterality or "L", case.view or "CC", case.patient)
        dicom.save_as(stage / case.path, enforce_file_format=True)
        cases.append(replace(case, content=file_digest(stage / case.path)))
    return cases
