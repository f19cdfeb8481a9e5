import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.images import SETTINGS, breast, dicom, plain, saved

from mammocad.core.errors import UserError
from mammocad.core.records import Case, Lesion, ReadHints
from mammocad.imaging.store import load_samples, prepare_samples

MASS = Lesion("mass", "outline", ((1.0, 2.0), (5.0, 2.0), (3.0, 8.5)))
CASES = [Case("own", "a", "p", "a.dcm", True, lesions=(MASS,)), Case("own", "b", "p", "b.dcm", False)]


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.setenv("MAMMOCAD_JOBS", "1")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/a.dcm").write_bytes(saved(dicom()))
    (tmp_path / "own/b.dcm").write_bytes(saved(dicom(breast()[::-1])))
    return lambda cases, settings=SETTINGS: prepare_samples(cases, tmp_path, tmp_path / "prepared", settings)


def test_samples_load_from_a_moved_folder(prepare, tmp_path):
    prepare(CASES)
    samples = load_samples((tmp_path / "prepared").rename(tmp_path / "moved"))
    assert [sample.case for sample in samples] == CASES
    assert (samples[0].frame, samples[0].acquisition) == (plain().frame, plain().acquisition)
    np.testing.assert_array_equal(samples[0].load().pixels, plain().pixels)


def test_images_are_reused_and_stale_ones_deleted(prepare):
    kept, dropped = (sample.pixels_path for sample in prepare(CASES))
    written = kept.stat().st_ino
    prepare([replace(CASES[0], malignant=False)])
    assert kept.stat().st_ino == written
    assert {path.stem for path in dropped.parent.iterdir()} == {kept.stem}


def test_the_key_follows_content_hints_and_settings(prepare):
    samples = prepare([*CASES, replace(CASES[0], hints=ReadHints(0.3))])
    samples += prepare(CASES[:1], SETTINGS.model_copy(update={"pixel_mm": 0.6}))
    assert len({sample.key for sample in samples}) == 4


def test_all_bad_images_are_reported_together(prepare, tmp_path):
    (tmp_path / "own/b.dcm").write_bytes(b"text")
    with pytest.raises(UserError, match=r"2 of 3 images.*\n.*b\.dcm: is not.*\n.*gone\.dcm: cannot be read"):
        prepare([*CASES, replace(CASES[0], path="gone.dcm", content="0")])
    with pytest.raises(UserError, match="no prepared images"):
        load_samples(tmp_path / "prepared")


def test_heavy_imports_wait_until_they_are_needed():
    check = "import sys, mammocad.imaging.{}; assert '{}' not in sys.modules"
    code = f"{check.format('store', 'pydicom')}; {check.format('read', 'numba')}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
