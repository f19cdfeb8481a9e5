import tempfile

import pytest

from mammocad.scoring.code_cache import cached_copy


@pytest.fixture
def code(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "logged/inner").mkdir(parents=True)
    (tmp_path / "logged/inner/one.py").write_text("one = 1")
    return tmp_path / "logged"


def test_the_same_code_is_copied_once_and_other_code_elsewhere(code, tmp_path):
    file = cached_copy(code) / "inner/one.py"
    first = file.stat().st_ino
    assert file.is_relative_to(tmp_path / "cache") and (cached_copy(code) / "inner/one.py").stat().st_ino == first
    (code / "inner/one.py").write_text("one = 2")
    assert (cached_copy(code) / "inner/one.py").read_text() == "one = 2" != file.read_text()


def test_without_a_cache_folder_a_private_temporary_one_is_kept(code, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    copy = cached_copy(code)
    assert copy == cached_copy(code) and copy.parent.parent == tmp_path
    copy.parent.chmod(0o777)
    assert cached_copy(code).parent != copy.parent
