import logging
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
from support.images import dicom, read, saved

from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.source import Source

IMPORTING = """
import logging, warnings, cv2
before = cv2.utils.logging.getLogLevel()
import mammocad.imaging.read
assert logging.getLogger("pydicom").propagate and cv2.utils.logging.getLogLevel() == before
assert not [entry for entry in warnings.filters if "pydicom" in str(entry[3]) or "PIL" in str(entry[3])]
"""


def test_importing_changes_no_other_library():
    subprocess.run([sys.executable, "-c", IMPORTING], check=True)


def test_irregular_values_are_not_quoted_and_the_libraries_are_left_as_they_were(caplog, recwarn):
    content = saved(dicom(StudyInstanceUID="1.2.3.4.5.6")).replace(b"1.2.3.4.5.6", b"Zyxwv^Qrstu")

    def state():
        return list(warnings.filters), logging.getLogger("pydicom").propagate, cv2.utils.logging.getLogLevel()

    def study(_):
        read(content)
        return open_dicom(Source(content))[0].StudyInstanceUID

    study(0)
    before = state()
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(study, range(12))) == {"Zyxwv^Qrstu"}

    assert state() == before
    assert "Zyxwv" not in caplog.text + str([str(warning.message) for warning in recwarn])
