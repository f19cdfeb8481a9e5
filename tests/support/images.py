"""A small breast-like picture, and files that hold it."""

import io
import struct
from functools import cache

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from mammocad.core.settings.prepare import PrepareSettings
from mammocad.imaging.read import read_mammogram

PIXEL_MM = 0.25
SETTINGS = PrepareSettings(pixel_mm=0.5)
SPOT = (140, 330)
"""(x, y) of the breast's brightest place."""
PRIVATE = {"PatientName": "Zyxwv^Qrstu", "PatientBirthDate": "19470312", "AccessionNumber": "ACC7781234"}


def radius(rows=720, columns=560, depth=360, half_height=290):
    y, x = np.mgrid[:rows, :columns]
    return np.hypot(x / depth, (y - rows / 2) / half_height)


def texture(shape, seed=0):
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 4)
    return field / field.std()


@cache
def breast():
    """12 bits, on black, chest wall on the left, with the sharp skin line of a processed digital image."""
    y, x = np.indices(radius().shape)
    spot = 1300 * np.exp(-((x - SPOT[0]) ** 2 + (y - SPOT[1]) ** 2) / 200)
    pixels = np.where(radius() < 1, 2500 - 700 * radius() ** 2 + 90 * texture(x.shape) + spot, 0).astype(np.uint16)
    pixels.flags.writeable = False
    return pixels


def film(**shape):
    """8 bits on grey, fading towards the skin."""
    reach = radius(**shape)
    thickness = np.clip((1 - reach) / 0.15, 0, 1)
    grain = np.random.default_rng(1).normal(0, 1, reach.shape)
    return (25 + thickness * (130 + 6 * texture(reach.shape)) + grain).astype(np.uint8)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def dicom(pixels=None, photometric="MONOCHROME2", bits=None, **elements):
    """A mammogram's dataset; an element given as None is left out."""
    pixels = breast() if pixels is None else pixels
    dataset = item(
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation,
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
        PatientID="P-17",
        Modality="MG",
        PixelSpacing=[PIXEL_MM, PIXEL_MM],
        **PRIVATE,
    )
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits or 8 * pixels.itemsize)
    for keyword, value in elements.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def with_lut(dataset, keyword, table):
    lut = Dataset()
    lut.add_new("LUTDescriptor", "US", [len(table), 0, 16])
    lut.add_new("LUTData", "OW", np.rint(table).astype("<u2").tobytes())
    setattr(dataset, keyword, [lut])
    return dataset


def saved(dataset, syntax=None):
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def encoded(pixels, ending=".png"):
    return cv2.imencode(ending, pixels)[1].tobytes()


def read(content, **options):
    content = saved(content) if isinstance(content, Dataset) else content
    return read_mammogram(content, options.pop("settings", SETTINGS), **options)


@cache
def plain():
    return read(dicom())


def difference(mammogram):
    """Root mean square difference from the plain form, as a share of the grey range."""
    assert mammogram.pixels.shape == plain().pixels.shape
    return np.sqrt(np.mean((mammogram.pixels - plain().pixels.astype(float)) ** 2)) / 65535


def ljpeg(pixels, predictor=7):
    """Encode 16-bit pixels as DDSM's encoder does, with a five-bit code for each category."""
    bits, above = [], [32768] * pixels.shape[1]
    for row in pixels.tolist():
        for x, value in enumerate(row):
            a, b, c = row[x - 1], above[x], above[x - 1]
            guesses = (a, b, c, a + b - c, a + (b - c) // 2, b + (a - c) // 2, (a + b) // 2)
            error = (value - (guesses[predictor - 1] if x else b) + 32767) % 65536 - 32767
            size = abs(error).bit_length()
            bits.append(f"{size:05b}")
            if 0 < size < 16:
                bits.append(f"{error if error > 0 else error + 2**size - 1:0{size}b}")
        above = row
    stream = np.packbits([bit == "1" for bit in "".join(bits)]).tobytes().replace(b"\xff", b"\xff\0")
    segments = {
        0xFFC3: struct.pack(">BHH4B", 16, *pixels.shape, 1, 1, 0x11, 0),
        0xFFC4: bytes([0, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]),
        0xFFDA: bytes([1, 1, 0, predictor, 0, 0]),
    }
    header = b"".join(struct.pack(">HH", marker, len(body) + 2) + body for marker, body in segments.items())
    return b"\xff\xd8" + header + stream + b"\xff\xd9"


def ics(rows, columns, digitiser="LUMISYS LASER", case="C-0001-1", microns=50):
    view = f"LEFT_CC LINES {rows} PIXELS_PER_LINE {columns} BITS_PER_PIXEL 12 RESOLUTION {microns} NON_OVERLAY"
    return f" \nics_version 1.0\nfilename {case}\nDENSITY 3\nDIGITIZER {digitiser}\nSEQUENCE\n{view}\n"
