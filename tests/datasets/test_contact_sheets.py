import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.images import SETTINGS
from support.layouts import write_manifest

from mammocad.core.errors import UserError
from mammocad.core.records import Lesion
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.marks import shapes
from mammocad.reporting import contact_sheets
from mammocad.reporting.contact_sheets import GAP, LINE, TILE, write_contact_sheets


def test_sheets_show_masks_and_marks_where_they_are_and_stay_out_of_git(tmp_path, monkeypatch, one_worker):
    views = {case.image: phantom for case, phantom in write_manifest(tmp_path / "source", 1, "boxes")}
    dataset = read_dataset(tmp_path / "source")
    marked = [case for case in dataset.cases if case.lesions]
    pixels = views[marked[0].image.removeprefix("images/").removesuffix(".dcm")].pixels
    air = 5 if pixels[5, 5] == 0 and not pixels[len(pixels) // 2, 5] else pixels.shape[1] - 15
    astray = replace(marked[0], image="astray é", lesions=(Lesion("mass", "box", shapes.box(air, 5, air + 9, 14)),))
    dataset = replace(dataset, cases=(marked[0], astray, replace(astray, image="lost", path="lost.png")))
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    monkeypatch.setattr(contact_sheets, "COLUMNS", 2)
    monkeypatch.setattr(contact_sheets, "ROWS", 1)

    sheets = write_contact_sheets(dataset, tmp_path / "sheets", SETTINGS)

    assert [(problem.file, problem.left_out) for problem in sheets.problems] == [("astray é", False), ("lost", True)]
    tile = cv2.imread(str(sheets.files[0]))[2 * LINE : 2 * LINE + TILE[1], GAP : GAP + TILE[0]].astype(int)
    zoom = TILE[1] / len(pixels)
    rows, columns = np.nonzero(pixels)
    for channel, box in ((2, marked[0].lesions[0].box), (1, (columns.min(), rows.min(), columns.max(), rows.max()))):
        y, x = np.nonzero(tile[..., channel] > tile[..., 0] + 40)
        assert np.array([x.min(), y.min(), x.max(), y.max()]) / zoom == pytest.approx(box, abs=3)
    assert "sheets" not in subprocess.run(["git", "status", "-s"], cwd=tmp_path, capture_output=True, text=True).stdout

    write_contact_sheets(replace(dataset, cases=(astray,)), tmp_path / "sheets", SETTINGS)
    assert [file.exists() for file in sheets.files] == [True, False]
    with pytest.raises(UserError, match="is one of the images"):
        write_contact_sheets(dataset, tmp_path / "source/lost.png", SETTINGS)
