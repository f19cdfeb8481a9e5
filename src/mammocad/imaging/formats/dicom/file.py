"""A DICOM file parsed within limits, since a small file can hold a header that takes minutes and gigabytes."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileDataset
from pydicom.filereader import read_dataset, read_partial, read_preamble, read_sequence
from pydicom.valuerep import ALLOW_BACKSLASH, STR_VR

from mammocad.core.errors import UserError
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.formats.dicom.elements import first_item
from mammocad.imaging.limits import MAX_HEADER_ELEMENTS, check_bytes

DEFERRED_BYTES = 2**18
PIXEL_DATA = 0x7FE00010
ITEM = b"\xfe\xff\x00\xe0"
IDENTIFYING_GROUPS = (0x0008, 0x0010, 0x0020)
FRAME_MACROS = (
    "PixelMeasuresSequence",
    "FrameAnatomySequence",
    "FrameVOILUTSequence",
    "PixelValueTransformationSequence",
)


class _Budget:
    """The work that a header may still cause, counted in elements."""

    def __init__(self) -> None:
        self.left: float = MAX_HEADER_ELEMENTS

    def spend(self, elements: float = 0) -> None:
        self.left -= elements
        if self.left < 0:
            raise UserError(f"has a DICOM header of more than {MAX_HEADER_ELEMENTS:,} elements, which is the limit")


class _Reader:
    """Bytes as a file that never closes, and whose reads are paid from a budget."""

    def __init__(self, content: memoryview | bytes, budget: _Budget) -> None:
        self.content, self.budget, self.position = memoryview(content), budget, 0

    def read(self, size: int = -1) -> bytes:
        piece = self.content[self.position :][: size if size >= 0 else None]
        # Each element and item begins with a read of 8 bytes. Values and pixel fragments cost far less.
        self.budget.spend(1 if size == 8 else 0.05 + len(piece) / 2**14)
        self.position += len(piece)
        return bytes(piece)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, len(self.content))[whence])
        return self.position

    def tell(self) -> int:
        return self.position


def parse_dicom(content: memoryview) -> Dataset:
    """The elements up to the pixel data. Large values stay in `content` until they are asked for."""
    with _limited() as budget:
        file: Any = _Reader(content, budget)
        preamble = read_preamble(file, force=True)
        meta = FileMetaDataset(read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2))
        check_class_is_image(class_name(meta.get("MediaStorageSOPClassUID")))  # A DICOMDIR may rightly be huge.
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            file = _Reader(_inflated(content[file.tell() :]), budget)
            elements = read_dataset(file, False, True, stop_when=_AfterPixels(), defer_size=DEFERRED_BYTES)
            dataset = FileDataset(file, elements, preamble, meta, is_implicit_VR=False)
            dataset.set_original_encoding(False, True, elements.original_character_set)
        else:
            file.seek(0)
            dataset = read_partial(file, _AfterPixels(), DEFERRED_BYTES, force=True)
        _count_unparsed(dataset, file.content, budget)
    _convert_identifiers(dataset)
    _lift_frame_macros(dataset)
    return dataset


def class_name(sop_class: object) -> str:
    """The standard's name for a kind of object, or nothing for a private one."""
    known = uid.UID(str(sop_class or ""))
    return known.name if known.keyword else ""


def check_class_is_image(name: str) -> None:
    """Raise `NotAnImage` for the name of a SOP class that holds no image."""
    if name and "Image" not in name:
        raise NotAnImage(f"is a DICOM object of class {name}, not an image")


@contextmanager
def _limited() -> Iterator[_Budget]:
    budget = _Budget()
    try:
        yield budget
    finally:
        budget.spend()  # pydicom replaces or swallows some errors of the file that it reads.
    budget.left = float("inf")


class _AfterPixels:
    """Stops the parser there, since the zeros that pad some files would read as empty elements."""

    seen = False

    def __call__(self, tag: int, vr: str | None, length: int) -> bool:
        stop, self.seen = self.seen, self.seen or tag == PIXEL_DATA
        return stop


def _inflated(deflated: memoryview) -> bytes:
    """Measured first, piece by piece, so that a file past the limit takes no memory."""
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    for start in range(0, len(deflated), 2**10):
        size += len(inflater.decompress(deflated[start : start + 2**10]))
        check_bytes(size)
        if inflater.eof:
            break
    return zlib.decompress(deflated, -zlib.MAX_WBITS, size)


def _count_unparsed(dataset: Dataset, content: memoryview, budget: _Budget) -> None:
    """Pay for what pydicom parses only when it is asked for: lists of values, and sequences of a stated length."""
    for element in dataset.values():
        items: Any = element.value if element.VR == "SQ" else ()
        if isinstance(element, RawDataElement):
            items = _raw_items(element, content, budget)
        for item in items:
            _count_unparsed(item, content, budget)


def _raw_items(element: RawDataElement, content: memoryview, budget: _Budget) -> list[Dataset]:
    value = content[element.value_tell :][: element.length] if element.value is None else element.value
    is_public = dictionary_has_tag(element.tag)
    vr = dictionary_VR(element.tag) if is_public and element.VR in (None, "UN") else element.VR
    if is_public and vr in STR_VR - ALLOW_BACKSLASH:
        budget.spend(len(value) / 32)
    if vr == "SQ" or (vr in (None, "UN") and value[:4] == ITEM):
        file: Any = _Reader(value, budget)
        with suppress(Exception):  # A damaged sequence matters only if it is used.
            return list(read_sequence(file, element.is_implicit_VR, element.is_little_endian, len(value), "latin_1"))
        budget.spend()
    return []


def _convert_identifiers(dataset: Dataset) -> None:
    """pydicom converts a value on first use, and quotes it if it is irregular. That happens here, in silence."""
    for tag in list(dataset.keys()):
        if tag.group in IDENTIFYING_GROUPS:
            with suppress(Exception):
                dataset.get(tag)


def _lift_frame_macros(dataset: Dataset) -> None:
    """The tomosynthesis class keeps spacing, side and grey scale with its frames. Put them where other classes do."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for macro in FRAME_MACROS:
            for element in first_item(first_item(dataset, groups), macro):
                if element.tag not in dataset:
                    dataset.add(element)
