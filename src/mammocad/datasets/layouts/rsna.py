"""RSNA Screening Mammography Breast Cancer Detection, 2022: labels by breast and no marks."""

from pathlib import PurePosixPath

from mammocad.core.records import Case
from mammocad.datasets.dataset import Collector
from mammocad.datasets.layouts.folder import Folder
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, has_columns, read_table

COLUMNS = Columns(("patient_id", "image_id", "laterality", "cancer"), ("view", "density"))


def recognise(folder: Folder) -> bool:
    """Whether the folder holds RSNA's train.csv."""
    return bool(_tables(folder))


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each row of train.csv."""
    for row in read_table(folder.root / _tables(folder)[0], COLUMNS):
        with collector.attempt(row.place):
            patient, image = row.need("patient_id", cells.identifier), row.need("image_id", cells.identifier)
            file = folder.image(image, parent=patient) or folder.image(f"{patient}_{image}", image)
            collector.cases.append(
                Case(
                    dataset="",
                    image=f"{patient}_{image}",
                    patient=patient,
                    path=str(file or f"train_images/{patient}/{image}.dcm"),
                    malignant=row.need("cancer", cells.malignant),
                    laterality=row.need("laterality", cells.side),
                    view=row.get("view", cells.view),
                    density=row.get("density", cells.density),
                )
            )


def _tables(folder: Folder) -> list[PurePosixPath]:
    """Many folders have a train.csv. This one names the machine of each image."""
    return [file for file in folder.tables("train") if has_columns(folder.root / file, Columns(("machine_id",)))]
