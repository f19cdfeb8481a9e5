"""The size of a file's pixels, from the best source at hand, and whether a breast can have it."""

from mammocad.core.errors import UserError
from mammocad.imaging.decoded import Header, Spacing
from mammocad.imaging.limits import MAX_BREAST_MM, MAX_PICTURE_MM, MAX_PIXEL_MM, MIN_BREAST_MM, MIN_PIXEL_MM
from mammocad.imaging.pitch import DDSM_LENGTHS, DDSM_MM, estimate_pixel_mm

FIX = "give the right spacing with --pixel-mm, or as pixel_mm in a manifest or request"


def choose_spacing(header: Header, given_mm: float | None, data_set_mm: float | None) -> Spacing:
    """The given spacing, else the header's, the data set's or an estimate. Refused if no mammogram has that size."""
    if given_mm is not None:
        spacing = checked_spacing(given_mm, "given")
    elif header.spacing and (data_set_mm is None or not _impossible(header, header.spacing)):
        spacing = header.spacing
    elif data_set_mm is not None:
        spacing = checked_spacing(data_set_mm, "data set")
    else:
        spacing = checked_spacing(_estimate(header), "estimated from size")
    if problem := _impossible(header, spacing):
        raise _refusal(spacing, problem)
    return spacing


def check_breast_size(shape: tuple[int, ...], pixel_mm: float, spacing: Spacing) -> None:
    """`shape` is that of the breast's box, in pixels of `pixel_mm`. `spacing` is the file's."""
    length = max(shape) * pixel_mm
    if not MIN_BREAST_MM <= length <= MAX_BREAST_MM:
        size = "small" if length < MIN_BREAST_MM else "large"
        raise _refusal(spacing, f"makes the breast {length:.0f} mm long, which is impossibly {size}")


def checked_spacing(mm: float, source: str) -> Spacing:
    """Square pixels of `mm`. Raises `UserError` for a size that no mammogram has."""
    if not MIN_PIXEL_MM <= mm <= MAX_PIXEL_MM:
        raise UserError(f"a pixel size of {mm:g} mm is outside {MIN_PIXEL_MM:g} to {MAX_PIXEL_MM:g} mm")
    return Spacing(mm, mm, source)


def _estimate(header: Header) -> float:
    if header.from_ddsm and header.rows in DDSM_LENGTHS:
        return DDSM_MM
    return estimate_pixel_mm(header.rows, header.columns) / header.magnification


def _impossible(header: Header, spacing: Spacing) -> str | None:
    length = max(header.columns * spacing.x, header.rows * spacing.y)
    if not MIN_BREAST_MM <= length <= MAX_PICTURE_MM:
        size = "small" if length < MIN_BREAST_MM else "large"
        return f"makes the picture {length:.0f} mm long, which is impossibly {size} for a breast"
    if not all(MIN_PIXEL_MM <= mm <= MAX_PIXEL_MM for mm in (spacing.x, spacing.y)):
        return f"is outside {MIN_PIXEL_MM:g} to {MAX_PIXEL_MM:g} mm"
    return None


def _refusal(spacing: Spacing, problem: str) -> UserError:
    return UserError(f"a pixel size of {spacing.mm:g} mm ({spacing.source}) {problem}; {FIX}")
