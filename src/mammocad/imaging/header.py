"""What an image file says of itself, without decoding it."""

from pathlib import Path

from mammocad.core.records import ReadHints
from mammocad.imaging.decoded import Header
from mammocad.imaging.errors import naming
from mammocad.imaging.formats.ddsm_film import film_header, film_hints
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.raster import raster_header
from mammocad.imaging.formats.source import Source


def read_header(path: Path) -> Header:
    """Refuses all that `read_mammogram` refuses from the header."""
    source = Source(path)
    with naming(source.name):
        match source.format():
            case "dicom":
                return open_dicom(source)[1]
            case "ljpeg":
                return film_header(source, film_hints(source, ReadHints()))
            case "raster":
                return raster_header(source)
