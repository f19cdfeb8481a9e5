"""Small batches of made-up women, as clinics export them."""

import zlib
from functools import cache

import pyarrow.parquet as pq
from support.layouts import eight_bits, save_dicom, save_picture, save_table

from mammocad.datasets.phantoms.cohort import phantom_patient

views_of = cache(lambda woman, seed: list(phantom_patient(woman, seed, 0.6)))


def batch(folder, women=range(4), *, seed=0, view="CC", ending="dcm", patient="{n}", row=None, **tags):
    """Both breasts of each woman in one view, under a manifest. Another `seed` gives other pictures.

    In `patient`, in the further columns of `row` and in the header's `tags`, {n} is her number from 1, {side} the
    image's side and {view} its view. By default a header's PatientID is empty and each batch has its own studies.
    """
    rows = []
    for woman in women:
        for case, phantom in (pair for pair in views_of(woman, seed) if pair[0].view == view):
            words = {"n": woman + 1, "side": case.laterality, "view": view}
            path = f"{woman + 1}_{case.laterality}_{view}.{ending}"
            if ending == "dcm":
                header = {"PatientID": "", "StudyInstanceUID": f"2.25.{zlib.crc32(folder.name.encode())}.{{n}}"} | tags
                save_dicom(folder / path, case, phantom, **{key: text.format(**words) for key, text in header.items()})
            else:
                save_picture(folder / path, eight_bits(phantom))
            cells = {"patient": patient, "label": str(int(case.malignant)), "side": "{side}", "view": view}
            cells |= {"pixel_mm": "0.6"} | (row or {})
            rows.append({"path": path} | {column: text.format(**words) for column, text in cells.items()})
    save_table(folder / "manifest.csv", rows)
    return folder


def as_first_stored(folder):
    """Take from a stored set what the first sets of format 1 did not have."""
    (table,) = folder.glob("cases-*.parquet")
    later = ["header", "hidden", "links", "inherited", "attributes", "header_attributes"]
    pq.write_table(pq.read_table(table).drop_columns(later), table)
    (folder / "looks.parquet").unlink()
