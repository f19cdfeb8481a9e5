"""A miniature of each layout as its publisher ships it, made of phantoms.

Each `write_*(folder, patients=6)` returns the views that it wrote as (Case, Phantom) pairs: the truth to compare with.
Six patients are enough for two folds. Every layout has a seed of its own, so they can share a study.
"""

import csv
import plistlib
from dataclasses import replace

import cv2
import numpy as np
import openpyxl
import xlwt
from pydicom.uid import generate_uid
from support.images import ljpeg

from mammocad.datasets.phantoms.cohort import phantom_dicom, phantom_patient

PIXEL_MM = 0.4
SIDES = {"L": "LEFT", "R": "RIGHT"}
CHAIN_CODES = {(0, -1): 0, (1, -1): 1, (1, 0): 2, (1, 1): 3, (0, 1): 4, (-1, 1): 5, (-1, 0): 6, (-1, -1): 7}


def cohort(seed, patients, pixel_mm=PIXEL_MM):
    return [view for index in range(patients) for view in phantom_patient(index, seed, pixel_mm)]


def number_of(case):
    return int(case.patient[1:])


def new_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_dicom(path, case, phantom, **tags):
    dicom = phantom_dicom(phantom, case.laterality, case.view, case.patient)
    dicom.update(tags)
    dicom.save_as(new_file(path), enforce_file_format=True)


def save_picture(path, pixels):
    new_file(path).write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


def eight_bits(phantom):
    return (phantom.pixels >> 4).astype(np.uint8)


def save_table(path, rows, delimiter=","):
    with new_file(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({column: None for row in rows for column in row}), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def save_workbook(path, **sheets):
    """Each sheet is a list of rows. The workbook is returned, to be changed and saved again."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(new_file(path))
    return workbook


def mask_of(lesion, shape):
    return cv2.fillPoly(np.zeros(shape, np.uint8), [np.rint(lesion.outline).astype(np.int32)], 255)


def write_inbreast(folder, patients=6):
    views, rows = cohort(101, patients), []
    for image, (case, phantom) in enumerate(views, 20_000_000):
        view = case.view.removesuffix("O")
        name = f"{image}_{number_of(case):016x}_MG_{case.laterality}_{view}_ANON.dcm"
        save_dicom(folder / "AllDICOMs" / name, case, phantom)
        regions = [
            {
                "Name": "Mass" if lesion.kind == "mass" else "Cluster",
                "Type": 15,
                "Point_px": [f"({x:f}, {y:f})" for x, y in lesion.outline],
            }
            for lesion in case.lesions
        ]
        if regions:
            new_file(folder / "AllXML" / f"{image}.xml").write_bytes(plistlib.dumps({"Images": [{"ROIs": regions}]}))
        rows.append(
            {
                "Patient ID": "removed",
                "Patient age": "removed",
                "Laterality": case.laterality,
                "View": case.view,
                "Acquisition date": 201001,
                "File Name": image,
                "ACR": "ABCD".index(case.density) + 1,
                "Bi-Rads": "4c" if case.malignant else 2 if case.lesions else 1,
            }
        )
    save_table(folder / "INbreast.csv", rows, ";")
    flags = [
        {"Mass ": "X" * bool(case.lesions_of("mass")), "Micros": "X" * bool(case.lesions_of("calcification"))}
        for case, _ in views
    ]
    lines = [[*rows[0], *flags[0]], *([*row.values(), *flag.values()] for row, flag in zip(rows, flags, strict=True))]
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Sheet1")
    for index, line in enumerate([*lines, [], ["", "", "", "", "", "", 28, 49, 108, 308]]):
        for column, value in enumerate(line):
            sheet.write(index, column, value)
    workbook.save(str(folder / "INbreast.xls"))
    return views


def write_mias(folder, patients=6):
    views, lines = [view for view in cohort(102, patients, 0.2) if view[0].view == "MLO"], []
    for index, (case, phantom) in enumerate(views, 1):
        film = f"mdb{index:03d}"
        phantom = replace(phantom, pixels=np.pad(phantom.pixels, [(0, 1024 - side) for side in phantom.pixels.shape]))
        views[index - 1] = case, phantom
        save_picture(folder / f"{film}.pgm", eight_bits(phantom))
        for lesion in case.lesions:
            x0, y0, x1, y1 = lesion.box
            kind = "CALC" if lesion.kind != "mass" else "SPIC" if lesion.malignant else "CIRC"
            x, y, radius = (x0 + x1) / 2, len(phantom.pixels) - 1 - (y0 + y1) / 2, max(x1 - x0, y1 - y0) / 2
            lines.append(f"{film} G {kind} {'BM'[lesion.malignant]} {x:.0f} {y:.0f} {radius:.0f}")
        if not case.lesions:
            lines.append(f"{film} F NORM ")
    (folder / "Info.txt").write_text("\n".join(lines) + "\n")
    return views


def overlay_text(lesions, shape, scale):
    lines = [f"TOTAL_ABNORMALITIES {len(lesions)}"]
    for index, lesion in enumerate(lesions, 1):
        mask = mask_of(lesion, shape).repeat(scale, 0).repeat(scale, 1)
        chain = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
        codes = " ".join(str(CHAIN_CODES[tuple(step)]) for step in np.diff(chain, axis=0))
        lines += [
            f"ABNORMALITY {index}",
            f"LESION_TYPE {lesion.kind.upper()} TYPE N/A",
            "ASSESSMENT 4",
            f"PATHOLOGY {'MALIGNANT' if lesion.malignant else 'BENIGN'}",
            "TOTAL_OUTLINES 1 ",
            "BOUNDARY",
            f"{chain[0][0]} {chain[0][1]} {codes} #",
        ]
    return "\n".join(lines) + "\n"


def _write_ddsm_cases(folder, views, scale, save_film):
    for case, phantom in views:
        name, view = f"C_{number_of(case):04d}_1", f"{SIDES[case.laterality]}_{case.view}"
        ics = new_file(folder / "cases" / f"case{number_of(case):04d}" / f"{name.replace('_', '-')}.ics")
        if not ics.exists():
            ics.write_text(f"ics_version 1.0\nfilename {ics.stem}\nDENSITY 2\nDIGITIZER LUMISYS LASER\nSEQUENCE\n")
        rows, columns = (scale * length for length in phantom.pixels.shape)
        with ics.open("a") as file:
            file.write(
                f"{view} LINES {rows} PIXELS_PER_LINE {columns} BITS_PER_PIXEL 12 "
                f"RESOLUTION {1000 * PIXEL_MM / scale:.0f} {'OVERLAY' if case.lesions else 'NON_OVERLAY'}\n"
            )
        save_film(ics.parent / f"{name}.{view}", phantom)
        if case.lesions:
            (ics.parent / f"{name}.{view}.OVERLAY").write_text(overlay_text(case.lesions, phantom.pixels.shape, scale))
    return views


def write_ddsm(folder, patients=6):
    def save_film(stem, phantom):
        stem.with_name(f"{stem.name}.LJPEG").write_bytes(ljpeg((1070 + phantom.pixels * 0.72).astype(np.uint16)))

    return _write_ddsm_cases(folder, cohort(103, patients), 1, save_film)


def write_mini_ddsm(folder, patients=6):
    def save_film(stem, phantom):
        save_picture(stem.with_name(f"{stem.name}.jpg"), eight_bits(phantom))

    return _write_ddsm_cases(folder, cohort(104, patients), 2, save_film)


def write_cbis_ddsm(folder, patients=6, jpeg=False):
    """Only views with a lesion. The fifth patient and later ones are the official test set."""
    views = [view for view in cohort(105, patients + 1) if view[0].lesions]
    tables = {}

    def save(subject, uid, index, case, phantom):
        if jpeg:
            save_picture(folder / "jpeg" / uid / f"{index}-{len(subject):03d}.jpg", eight_bits(phantom))
        else:
            path = folder / "CBIS-DDSM" / subject / f"1.000000-images-{uid[-5:]}" / f"1-{index}.dcm"
            save_dicom(path, case, phantom, SeriesInstanceUID=uid)
        return f"{subject}/1.2.3/{uid}/00000{index}.dcm"

    for index, (case, phantom) in enumerate(views):
        for lesion in case.lesions:
            kind, split = lesion.kind[:4], "test" if number_of(case) >= 5 else "train"
            patient = f"P_{number_of(case):05d}"
            subject = f"{kind.title()}-{split.title()}_{patient}_{SIDES[case.laterality]}_{case.view}"
            image_uid, mask_uid = (generate_uid(entropy_srcs=[subject, part]) for part in ("image", "mask"))
            x0, y0, x1, y1 = map(round, lesion.box)
            crop = phantom.pixels[max(y0 - 16, 0) : y1 + 16, max(x0 - 16, 0) : x1 + 16]
            mask = mask_of(lesion, phantom.pixels.shape).astype(np.uint16) << 4
            if index % 3 == 0:
                mask = cv2.resize(mask, None, fx=0.87, fy=0.87, interpolation=cv2.INTER_NEAREST_EXACT)
            pair = [crop, mask] if index % 2 else [mask, crop]
            paths = [save(f"{subject}_1", mask_uid, n, case, replace(phantom, pixels=pair[n])) for n in (0, 1)]
            tables.setdefault(f"{kind}_case_description_{split}_set.csv", []).append(
                {
                    "patient_id": patient,
                    "breast_density" if kind == "mass" else "breast density": "ABCD".index(case.density) + 1,
                    "left or right breast": SIDES[case.laterality],
                    "image view": case.view,
                    "abnormality id": 1,
                    "abnormality type": lesion.kind,
                    "pathology": "MALIGNANT" if lesion.malignant else "BENIGN_WITHOUT_CALLBACK",
                    "image file path": save(subject, image_uid, 0, case, phantom),
                    "cropped image file path": paths[0],
                    "ROI mask file path": paths[1] + "\n",
                }
            )
    for name, rows in tables.items():
        save_table(folder / ("csv" if jpeg else "") / name, rows)
    return views


def write_cbis_ddsm_jpeg(folder, patients=6):
    return write_cbis_ddsm(folder, patients, jpeg=True)


def write_vindr(folder, patients=6):
    views, images, findings = cohort(106, patients), [], []
    for index, (case, phantom) in enumerate(views):
        study, image = f"a{number_of(case):031x}", f"b{index:031x}"
        save_dicom(folder / "images" / study / f"{image}.dicom", case, phantom)
        row = {
            "study_id": study,
            "series_id": study,
            "image_id": image,
            "laterality": case.laterality,
            "view_position": case.view,
            "height": phantom.pixels.shape[0],
            "width": phantom.pixels.shape[1],
            "breast_birads": f"BI-RADS {4 if case.malignant else 3 if case.lesions else 1}",
            "breast_density": f"DENSITY {case.density}",
            "split": "test" if number_of(case) >= 5 else "training",
        }
        images.append(row)
        for lesion in case.lesions:
            category = "Mass" if lesion.kind == "mass" else "Suspicious Calcification"
            found = {"finding_categories": [category], "finding_birads": f"BI-RADS {3 + lesion.malignant}"}
            findings.append(row | found | dict(zip(("xmin", "ymin", "xmax", "ymax"), lesion.box, strict=True)))
        if not case.lesions:
            findings.append(row | {"finding_categories": ["No Finding"]})
    save_table(folder / "breast-level_annotations.csv", images)
    save_table(folder / "finding_annotations.csv", findings)
    return views


def write_rsna(folder, patients=6):
    views, rows = cohort(107, patients), []
    for image, (case, phantom) in enumerate(views, 462_822_612):
        patient = 10_000 + number_of(case)
        inverted = replace(phantom, pixels=4095 - phantom.pixels)
        path = folder / "train_images" / str(patient) / f"{image}.dcm"
        save_dicom(path, case, inverted, PhotometricInterpretation="MONOCHROME1")
        rows.append(
            {"site_id": 1, "patient_id": patient, "image_id": image, "laterality": case.laterality, "view": case.view}
            | {"age": 61, "cancer": int(case.malignant), "BIRADS": "", "density": case.density, "machine_id": 29}
        )
    save_table(folder / "train.csv", rows)
    return views


def write_manifest(folder, patients=6, marks="masks", seed=108):
    """Odd patients are DICOM and even ones 16-bit PNG. `marks` is "masks", "boxes" or "labels"."""
    views, rows = cohort(seed, patients), []
    for case, phantom in views:
        path = f"images/{case.image}.{'dcm' if number_of(case) % 2 else 'png'}"
        if path.endswith("dcm"):
            save_dicom(folder / path, case, phantom)
        else:
            save_picture(folder / path, phantom.pixels)
        row = {"path": path, "patient": case.patient[1:], "label": int(case.malignant)}
        row |= {"laterality": case.laterality, "view": case.view, "pixel_mm": PIXEL_MM}
        for lesion in case.lesions if marks != "labels" else ():
            if marks == "masks":
                mark = {"mask": f"masks/{case.image}_{lesion.kind}.png"}
                save_picture(folder / mark["mask"], mask_of(lesion, phantom.pixels.shape))
            else:
                mark = dict(zip(("x0", "y0", "x1", "y1"), lesion.box, strict=True))
            rows.append(row | {"kind": lesion.kind} | mark)
        if marks == "labels" or not case.lesions:
            rows.append(row)
    save_table(folder / "manifest.csv", rows)
    return views


WRITERS = {
    "inbreast": write_inbreast,
    "mias": write_mias,
    "ddsm": write_ddsm,
    "mini-ddsm": write_mini_ddsm,
    "cbis-ddsm": write_cbis_ddsm,
    "cbis-ddsm-jpeg": write_cbis_ddsm_jpeg,
    "vindr": write_vindr,
    "rsna": write_rsna,
    "manifest": write_manifest,
}
"""By layout; both editions of CBIS-DDSM have the layout "cbis-ddsm"."""
