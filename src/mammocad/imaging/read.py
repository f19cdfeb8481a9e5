"""One file to the picture that models see. Training, scoring and serving all come through here."""

from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Acquisition, Mammogram
from mammocad.core.records import ReadHints
from mammocad.core.settings.prepare import PrepareSettings, VoiPolicy
from mammocad.imaging.breast import extract_breast
from mammocad.imaging.ddsm_film import decode_film, film_header, film_hints
from mammocad.imaging.dicom_header import open_dicom
from mammocad.imaging.dicom_pixels import decode_dicom
from mammocad.imaging.errors import naming
from mammocad.imaging.picture import Picture
from mammocad.imaging.polarity import has_white_background
from mammocad.imaging.raster import decode_raster, raster_header
from mammocad.imaging.source import Source
from mammocad.imaging.spacing import choose_spacing

NO_HINTS = ReadHints()


def read_mammogram(
    source: Path | bytes,
    settings: PrepareSettings,
    hints: ReadHints = NO_HINTS,
    *,
    pixel_mm: float | None = None,
    name: str | None = None,
) -> Mammogram:
    """`pixel_mm` overrides the file's spacing, and `name` is what errors call the file."""
    file = Source(source)
    with naming(name or file.name):
        picture = _decode(file, hints, settings.voi)
        spacing = choose_spacing(picture.header, pixel_mm, hints.pixel_mm)
        working_mm = max(settings.pixel_mm, spacing.x, spacing.y)
        pixels, frame = extract_breast(picture.pixels, spacing, working_mm)
    acquisition = Acquisition(spacing.mm, spacing.source, picture.header.laterality, picture.header.view)
    return Mammogram(pixels, working_mm, frame, acquisition)


def read_picture(source: Path | bytes, hints: ReadHints = NO_HINTS) -> Picture:
    """The whole file, for drawing on."""
    file = Source(source)
    with naming(file.name):
        return _decode(file, hints, "curves")


def _decode(source: Source, hints: ReadHints, voi: VoiPolicy) -> Picture:
    match source.format():
        case "dicom":
            dataset, header = open_dicom(source)
            pixels = decode_dicom(source, dataset, voi)
        case "ljpeg":
            hints = film_hints(source, hints)
            header = film_header(source, hints)
            pixels = decode_film(source, header, hints.digitiser)
        case "raster":
            header = raster_header(source)
            pixels = decode_raster(source)
            if has_white_background(pixels):
                pixels = pixels.max() - pixels
    sample = pixels[::16, ::16]
    if sample.min() == sample.max() and pixels.min() == pixels.max():
        raise UserError("is blank: every pixel has the same value")
    return Picture(pixels, header)
