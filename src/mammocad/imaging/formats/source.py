"""An image file, on disk or in memory, and its format by content."""

import io
import mmap
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from mammocad.core.errors import UserError
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.limits import check_bytes

Format = Literal["dicom", "ljpeg", "raster"]

SIGNATURES: dict[Format, bytes] = {
    # DICOM comes first, as its preamble may hold a TIFF header. Old files start at their first element.
    "dicom": rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00(?:[A-Z]{2}|.\x00\x00\x00)",
    "ljpeg": rb"\xff\xd8\xff\xc3",
    "raster": rb"\x89PNG|\xff\xd8\xff|II[*+]\x00|MM\x00[*+]|P[2356]\s+[\d#]",
}
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
IMAGE_ENDINGS = (".dcm", ".dicom", ".ljpeg", ".pgm", ".png", ".tif", ".tiff", ".ppm", ".jpg", ".jpeg")
"""Where a data set has one picture in several forms, the earliest of these is read."""


@dataclass(frozen=True, slots=True)
class Source:
    """An image file, given as a path or as its bytes."""

    origin: Path | bytes

    @property
    def name(self) -> str:
        return str(self.origin) if isinstance(self.origin, Path) else "image"

    def open(self) -> BinaryIO:
        """For reading, from the start."""
        return self.origin.open("rb") if isinstance(self.origin, Path) else io.BytesIO(self.origin)

    def content(self) -> memoryview:
        """The bytes without a copy: of a file, only the pages that are used get read."""
        if not isinstance(self.origin, Path):
            return memoryview(self.origin)
        with self.open() as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def format(self) -> Format:
        """Which decoder the file needs, going by its content."""
        if isinstance(self.origin, Path) and self.origin.is_symlink() and not self.origin.exists():
            raise UserError("is a broken link: what it points to does not exist")
        with self.open() as file:
            start = file.read(132)
            size = file.seek(0, io.SEEK_END)
        for kind, signature in SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                check_bytes(size)
                return kind
        if start.startswith(LFS_POINTER):
            raise UserError("is a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`")
        # A file that calls itself an image is a failure, not something to pass over.
        refusal = UserError if Path(self.name).suffix.lower() in IMAGE_ENDINGS else NotAnImage
        raise refusal("is not a DICOM, PNG, TIFF, JPEG, PGM or LJPEG image" if size else "is empty")
