import contextlib
import io

import gdcm
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate, get_frame
from support.images import PRIVATE, SETTINGS, breast, dicom, difference, plain, read, saved, with_lut

from mammocad.core.errors import UserError
from mammocad.imaging.read import decode_image

INSIDE = breast() > 0
RAMP = np.arange(4096) / 4095
SIGMOID = {"VOILUTFunction": "SIGMOID", "WindowCenter": [30000, 100], "WindowWidth": [16000, 50]}


def before_sigmoid():
    return np.rint(30000 + 8000 * np.arctanh((breast() - 2048.0) / 2100)).astype(np.uint16)


def before_square():
    return np.rint(4095 * np.sqrt(breast() / 4095)).astype(np.uint16)


def signed():
    return (breast().astype(np.int16) - 2048).astype(np.int16)


IDENTICAL = {
    "monochrome1": lambda: dicom(4095 - breast(), "MONOCHROME1", 12),
    "monochrome1 and inverse": lambda: dicom(4095 - breast(), "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "inverse alone": lambda: dicom(PresentationLUTShape="INVERSE"),
    "several windows": lambda: dicom(WindowCenter=[2200, 900], WindowWidth=[600, 4000]),
    "empty window": lambda: dicom(WindowCenter="", WindowWidth="", VOILUTFunction="SIGMOID"),
    "rescaled": lambda: dicom(breast() + 1024, RescaleSlope=2, RescaleIntercept=-2048),
    "negative slope": lambda: dicom(4095 - breast(), RescaleSlope=-1, RescaleIntercept=4095),
    "signed": lambda: dicom(signed(), bits=12),
    "unused high bits": lambda: dicom(breast() | np.where(INSIDE, 0, 0x8000).astype(np.uint16), BitsStored=12),
    "rgb": lambda: dicom(np.dstack([breast()] * 3), "RGB"),
}
CLOSE = {
    "8 bits": lambda: dicom((breast() >> 4).astype(np.uint8)),
    "sigmoid": lambda: dicom(before_sigmoid(), **SIGMOID),
    "voi lut": lambda: with_lut(dicom(before_square()), "VOILUTSequence", 65535 * RAMP**2),
    "modality lut": lambda: with_lut(dicom(before_square()), "ModalityLUTSequence", 65535 * RAMP**2),
    "voi before inversion": lambda: with_lut(
        dicom(before_square(), "MONOCHROME1"), "VOILUTSequence", 65535 * (1 - RAMP**2)
    ),
    "modality before voi": lambda: with_lut(
        dicom(before_square() + 500, RescaleSlope=1, RescaleIntercept=-500), "VOILUTSequence", 65535 * RAMP**2
    ),
}


def recompressed(folder, syntax, dataset=None):
    (folder / "in.dcm").write_bytes(saved(dataset or dicom()))
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(folder / "in.dcm"))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(folder / "out.dcm"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    return folder / "out.dcm"


def with_frame(dataset, frame, syntax):
    dataset.PixelData = encapsulate([frame])
    dataset["PixelData"].VR = "OB"
    return saved(dataset, syntax)


@pytest.mark.parametrize("form", IDENTICAL)
def test_forms_that_lose_nothing_give_the_same_pixels(form):
    np.testing.assert_array_equal(read(IDENTICAL[form]()).pixels, plain().pixels)


@pytest.mark.parametrize("form", CLOSE)
def test_forms_that_round_give_nearly_the_same_pixels(form):
    assert difference(read(CLOSE[form]())) < 0.003


def test_the_voi_policy_none_leaves_curves_out():
    mammogram = read(dicom(**SIGMOID), settings=SETTINGS.model_copy(update={"voi": "none"}))
    np.testing.assert_array_equal(mammogram.pixels, plain().pixels)


@pytest.mark.parametrize(
    ("photometric", "low", "high"), [("MONOCHROME2", 4095, None), ("MONOCHROME2", 9000, 9040), ("MONOCHROME1", 0, None)]
)
def test_padding_is_black_and_in_no_statistic(photometric, low, high):
    padding = np.random.default_rng(0).integers(low, (high or low) + 1, INSIDE.shape)
    tissue = 4095 - breast() if photometric == "MONOCHROME1" else breast()
    dataset = dicom(np.where(INSIDE, tissue, padding).astype(np.uint16), photometric)
    dataset.add_new("PixelPaddingValue", "US", low)
    if high:
        dataset.add_new("PixelPaddingRangeLimit", "US", high)
    assert not decode_image(saved(dataset)).pixels[~INSIDE].any()
    assert difference(read(dataset)) < 0.003


@pytest.mark.parametrize("syntax", [uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_lossless_compression(tmp_path, syntax):
    np.testing.assert_array_equal(decode_image(recompressed(tmp_path, syntax)).pixels, breast())


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless], ids=lambda u: u.keyword
)
@pytest.mark.parametrize("on_disk", [False, True])
def test_other_transfer_syntaxes(tmp_path, syntax, on_disk):
    dataset = dicom()
    if syntax.is_compressed:
        dataset.compress(syntax)
    (path := tmp_path / "a").write_bytes(saved(dataset, syntax))
    np.testing.assert_array_equal(decode_image(path if on_disk else path.read_bytes()).pixels, breast())


def test_big_endian():
    dataset = dicom(PixelData=breast().astype(">u2").tobytes())
    np.testing.assert_array_equal(decode_image(saved(dataset, uid.ExplicitVRBigEndian)).pixels, breast())


def test_a_file_without_preamble_or_meta_information():
    dataset, file = dicom(), io.BytesIO()
    del dataset.file_meta
    dcmwrite(file, dataset, implicit_vr=True, little_endian=True)
    np.testing.assert_array_equal(decode_image(file.getvalue()).pixels, breast())


def test_baseline_jpeg():
    pixels, frame = (breast() >> 4).astype(np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(frame, "JPEG", quality=95)
    assert difference(read(with_frame(dicom(pixels), frame.getvalue(), uid.JPEGBaseline8Bit))) < 0.01


def test_12_bit_jpeg():
    frame = imagecodecs.jpeg8_encode(breast(), level=95, bitspersample=12)
    assert difference(read(with_frame(dicom(bits=12), frame, uid.JPEGExtended12Bit))) < 0.01


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
def test_signed_values_survive_compression(tmp_path, syntax):
    np.testing.assert_array_equal(
        decode_image(recompressed(tmp_path, syntax, dicom(signed(), bits=12))).pixels, breast()
    )


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_a_damaged_frame_never_ends_the_process(tmp_path, syntax):
    dataset = dcmread(recompressed(tmp_path, syntax, dicom(breast()[::8, ::8])))
    frame = get_frame(dataset.PixelData, 0)
    for position in range(80):
        with contextlib.suppress(UserError):
            damaged = frame[:position] + bytes([frame[position] ^ 0x15]) + frame[position + 1 :]
            assert decode_image(with_frame(dataset, damaged, syntax)).pixels.shape == (90, 70)
    with pytest.raises(UserError, match="cut short"):
        decode_image(with_frame(dataset, frame[: len(frame) // 2], syntax))


def test_an_undecodable_file_names_its_transfer_syntax_and_no_patient():
    with pytest.raises(UserError, match=r"^a\.dcm: .*JPEG 2000") as caught:
        read(with_frame(dicom(), b"no picture", uid.JPEG2000), name="a.dcm")
    assert not any(value in str(caught.value) for value in PRIVATE.values())


def test_a_file_cut_short():
    with pytest.raises(UserError, match="cut short"):
        read(saved(dicom())[:-1000])


def test_a_constant_image():
    with pytest.raises(UserError, match="every pixel has the same value"):
        read(dicom(np.full((400, 300), 7, np.uint16)))
