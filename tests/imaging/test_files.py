import pytest
from pydicom import uid
from pydicom.fileset import FileSet
from support.images import SETTINGS, dicom, saved

from mammocad.core.errors import UserError
from mammocad.imaging.files import find_images
from mammocad.imaging.read import read_mammogram


def test_a_folder_is_sorted_by_content(tmp_path):
    images = {"IM0001": saved(dicom()), "a.DICOM": saved(dicom(Modality="CT")), "deep/cut.png": b"", "x.dcm": b"text"}
    others = {"notes.txt": b"text", "report.dcm": saved(dicom(SOPClassUID=uid.BasicTextSRStorage, PixelData=None))}
    (tmp_path / "deep").mkdir()
    for name, content in (images | others | {"._a.dcm": b"resource fork"}).items():
        (tmp_path / name).write_bytes(content)
    FileSet().write(tmp_path)
    files, passed_over = find_images([tmp_path, tmp_path / "IM0001"])
    assert files == [tmp_path / name for name in images]
    assert passed_over == [tmp_path / name for name in ("DICOMDIR", *others)]


def test_a_named_path_is_kept_so_that_reading_reports_it(tmp_path):
    (missing,), _ = find_images([tmp_path / "gone.dcm"])
    with pytest.raises(UserError, match=r"gone\.dcm: cannot be read \(No such file"):
        read_mammogram(missing, SETTINGS)
