import struct
import zlib

import numpy as np
import pytest
from pydicom import uid
from support.images import dicom, item, plain, read, saved

from mammocad.core.errors import UserError
from mammocad.imaging import limits

PLAIN, DEFLATED = uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian
UNDEFINED = 0xFFFFFFFF
MANY = 1_000_000
EMPTY_ITEM = b"\xfe\xff\x00\xe0\0\0\0\0"
EMPTY_ELEMENT = b"\x09\x00\x10\x00LO\0\0"


def element(value, length=None, tag=(0x0054, 0x0220), vr=b"SQ"):
    return struct.pack("<HH2sHL", *tag, vr, 0, len(value) if length is None else length) + value


def in_item(value):
    return EMPTY_ITEM[:4] + struct.pack("<L", len(value)) + value


def beginning_with(elements, syntax):
    def meta_and_rest(content):
        end = 144 + int.from_bytes(content[140:144], "little")
        return content[:end], content[end:]

    body = elements + meta_and_rest(saved(dicom(), PLAIN))[1]
    meta, _ = meta_and_rest(saved(dicom(), syntax))
    return meta + (zlib.compress(body, 1, -zlib.MAX_WBITS) if syntax == DEFLATED else body)


ENDLESS = {
    "items": lambda: element(EMPTY_ITEM * MANY, UNDEFINED),
    "items of a stated length": lambda: element(EMPTY_ITEM * MANY),
    "elements": lambda: EMPTY_ELEMENT * MANY,
    "zeros": lambda: bytes(8 * MANY),
    "nested": lambda: element(in_item(element(in_item(EMPTY_ELEMENT * MANY)))),
    "private": lambda: element(EMPTY_ITEM * MANY, tag=(0x0009, 0x1001), vr=b"UN"),
    "values": lambda: element(b"1\\" * MANY, tag=(0x0018, 0x1164), vr=b"UN"),
}


@pytest.mark.parametrize("syntax", [PLAIN, DEFLATED], ids=["plain", "deflated"])
@pytest.mark.parametrize("kind", ENDLESS)
def test_a_header_of_a_million_parts_is_refused(kind, syntax):
    with pytest.raises(UserError, match="header of more than 15,000 elements"):
        read(beginning_with(ENDLESS[kind](), syntax))


def test_a_long_header_and_zeros_after_the_pixels_are_read():
    dataset = dicom(SourceImageSequence=[item(ReferencedSOPInstanceUID=f"1.2.{number}") for number in range(1000)])
    np.testing.assert_array_equal(read(saved(dataset) + bytes(2**20)).pixels, plain().pixels)


def test_a_deflated_file_without_a_preamble():
    np.testing.assert_array_equal(read(saved(dicom(), DEFLATED)[132:]).pixels, plain().pixels)


@pytest.mark.parametrize("start", [0, 132], ids=["preamble", "none"])
@pytest.mark.parametrize("syntax", [PLAIN, DEFLATED])
def test_the_size_limit_holds_for_deflated_files_too(monkeypatch, syntax, start):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(UserError, match="limit of 1 MiB"):
        read(saved(dicom(np.zeros((1024, 1024), np.uint16)), syntax)[start:])
