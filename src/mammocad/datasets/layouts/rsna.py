"""RSNA Screening Mammography Breast Cancer Detection, 2022: labels by breast and no marks."""

from pathlib import PurePosixPath

from mammocad.core.records import Case
from mammocad.datasets.attributes.columns import attributes_of
from mammocad.datasets.attributes.names import AGE, IMPLANT, MACHINE, SITE, attribute_name
from mammocad.datasets.dataset import Collector
from mammocad.datasets.folder import Folder
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, has_columns, read_table

COLUMNS = Columns(("patient_id", "image_id", "laterality", "cancer"), ("view", "density"))
ATTRIBUTES = (AGE, SITE, MACHINE, IMPLANT)
"""Its other columns, such as biopsy and BIRADS, follow from the label."""


def recognise(folder: Folder) -> bool:
    """Whether the folder holds RSNA's train.csv."""
    return bool(_tables(folder))


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each row of train.csv."""
    rows = read_table(folder.root / _tables(folder)[0], COLUMNS)
    further = {heading: name for heading in rows[0].further if (name := attribute_name(heading)) in ATTRIBUTES}
    for row in rows:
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
                    attributes=attributes_of([row], further),
                )
            )


def _tables(folder: Folder) -> list[PurePosixPath]:
    """Many folders have a train.csv. This one names the machine of each image."""
    return [file for file in folder.tables("train") if has_columns(folder.root / file, Columns(("machine_id",)))]
