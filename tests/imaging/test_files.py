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


def test_links_are_followed_without_loops_and_no_file_comes_twice(tmp_path):
    for name in ("scans/own/a.dcm", "elsewhere/b.dcm", "beside.dcm"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(saved(dicom()))
    links = {"again": "own", "copy.dcm": "own/a.dcm", "far": "../elsewhere", "far2": "far", "up": "..", "own/in": ".."}
    for name, target in (links | {"far/back": "../scans", "gone": "nowhere", "self": "self"}).items():
        (tmp_path / "scans" / name).symlink_to(target)

    files, passed_over = find_images([tmp_path / "scans", tmp_path / "elsewhere"])

    assert files == [tmp_path / "scans" / name for name in ("far/b.dcm", "gone", "own/a.dcm", "self")]
    assert not passed_over
    with pytest.raises(UserError, match="gone: is a broken link"):
        read_mammogram(files[1], SETTINGS)


@pytest.mark.parametrize("name", ["a.png", "IM0001"])
def test_a_git_lfs_pointer_is_named(tmp_path, name):
    (tmp_path / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 27000000\n")
    (pointer,), _ = find_images([tmp_path])
    with pytest.raises(UserError, match="is a Git LFS pointer"):
        read_mammogram(pointer, SETTINGS)
