import numpy as np
import pytest
from pydicom import Dataset, uid
from support.images import breast, dicom, saved

from mammocad.core.errors import UserError
from mammocad.imaging.formats.dicom.lut import looked_up
from mammocad.imaging.read import decode_image

CURVE = np.rint(255 * (np.arange(4096) / 4095) ** 2).astype(np.uint8)
FORMS = {
    "numbers": ("US", CURVE.tolist()),
    "one to a word": ("OW", CURVE.astype("<u2").tobytes()),
    "two to a word": ("OW", CURVE.tobytes()),
}


def lut(descriptor, vr, data):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", descriptor)
    table.add_new("LUTData", vr, data)
    return table


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("keyword", ["VOILUTSequence", "ModalityLUTSequence"])
@pytest.mark.parametrize("form", FORMS)
def test_entries_of_8_bits(form, keyword, syntax):
    pixels = decode_image(saved(dicom(**{keyword: [lut([4096, 0, 8], *FORMS[form])]}), syntax)).pixels
    expected = CURVE[breast()].astype(float)
    np.testing.assert_allclose(pixels, expected * 65535 / expected.max(), atol=1)


def test_a_table_that_starts_below_zero_and_levels_beyond_it():
    table = lut([3, 65535, 16], "OW", np.array([10, 20, 300], ">u2").tobytes())
    assert looked_up(np.arange(-2, 3), table, little_endian=False).tolist() == [10, 10, 20, 300, 300]


def test_a_table_cut_short():
    with pytest.raises(UserError, match="damaged look-up table"):
        decode_image(saved(dicom(VOILUTSequence=[lut([4096, 0, 16], "OW", bytes(1000))])))
