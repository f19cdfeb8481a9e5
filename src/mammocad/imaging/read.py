"""One file to the picture that models see. Training, scoring and serving all come through here."""

from collections.abc import Callable
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Acquisition, Mammogram
from mammocad.core.records import ReadHints
from mammocad.core.settings.prepare import PrepareSettings, VoiPolicy
from mammocad.imaging.breast.extraction import extract_breast
from mammocad.imaging.breast.polarity import has_white_background
from mammocad.imaging.decoded import DecodedImage, Grey, Header
from mammocad.imaging.errors import naming
from mammocad.imaging.formats.ddsm_film import decode_film, film_header, film_hints
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.dicom.pixels import decode_dicom
from mammocad.imaging.formats.raster import decode_raster, raster_header
from mammocad.imaging.formats.source import Source
from mammocad.imaging.spacing import check_breast_size, choose_spacing

NO_HINTS = ReadHints()


def read_mammogram(
    source: Path | bytes,
    settings: PrepareSettings,
    hints: ReadHints = NO_HINTS,
    *,
    pixel_mm: float | None = None,
    name: str | None = None,
) -> Mammogram:
    """Decode a file and cut out its breast, as every model sees it.

    Parameters
    ----------
    source : Path or bytes
        A DICOM, PNG, TIFF, JPEG, PGM or LJPEG file.
    settings : PrepareSettings
        The working pixel size, and which VOI transforms apply. A coarser file is not enlarged.
    hints : ReadHints
        What the file's data set knows of it.
    pixel_mm : float, optional
        The size of the file's pixels, in place of what its header or its size says.
    name : str, optional
        What errors call the file.

    Raises
    ------
    UserError
        If the file is no readable mammogram, or its spacing gives a breast of impossible size.
    """
    return read_with_picture(source, settings, hints, pixel_mm=pixel_mm, name=name)[0]


def read_with_picture(
    source: Path | bytes,
    settings: PrepareSettings,
    hints: ReadHints = NO_HINTS,
    *,
    pixel_mm: float | None = None,
    name: str | None = None,
) -> tuple[Mammogram, Grey]:
    """As `read_mammogram`, with the whole decoded file too, so that drawing on it needs no second decoding."""
    file = Source(source)
    with naming(name or file.name):
        header, decode = _open(file, hints, settings.voi)
        spacing = choose_spacing(header, pixel_mm, hints.pixel_mm)
        working_mm = max(settings.pixel_mm, spacing.x, spacing.y)
        picture = _not_blank(decode())
        pixels, frame = extract_breast(picture, spacing, working_mm)
        check_breast_size(pixels.shape, working_mm, spacing)
    acquisition = Acquisition(
        spacing.mm, spacing.source, header.laterality, header.view, header.implant, header.synthetic_2d
    )
    return Mammogram(pixels, working_mm, frame, acquisition), picture


def decode_image(source: Path | bytes, hints: ReadHints = NO_HINTS) -> DecodedImage:
    """The whole file, for drawing on."""
    file = Source(source)
    with naming(file.name):
        header, decode = _open(file, hints, "curves")
        return DecodedImage(_not_blank(decode()), header)


def _open(source: Source, hints: ReadHints, voi: VoiPolicy) -> tuple[Header, Callable[[], Grey]]:
    """The header, and a function that decodes the pixels."""
    match source.format():
        case "dicom":
            dataset, header = open_dicom(source)
            return header, lambda: decode_dicom(source, dataset, voi)
        case "ljpeg":
            film = film_hints(source, hints)
            header = film_header(source, film)
            return header, lambda: decode_film(source, header, film.digitiser)
        case "raster":
            return raster_header(source), lambda: _on_black(decode_raster(source))


def _on_black(pixels: Grey) -> Grey:
    return pixels.max() - pixels if has_white_background(pixels) else pixels


def _not_blank(pixels: Grey) -> Grey:
    sample = pixels[::16, ::16]
    if sample.min() == sample.max() and pixels.min() == pixels.max():
        raise UserError("is blank: every pixel has the same value")
    return pixels
