"""Why a file gives no mammogram."""

from collections.abc import Iterator
from contextlib import contextmanager

from mammocad.core.errors import UserError
from mammocad.imaging.formats.quiet import quietly


class NotAnImage(UserError):
    """A report, a DICOMDIR or any other file without a picture: a folder walk passes over it and counts it."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name before the cause of any refusal."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{name}: {error}") from None
    except OSError as error:
        raise UserError(f"{name}: cannot be read ({error.strerror})") from None


@contextmanager
def failing_as(cause: str) -> Iterator[None]:
    """Replace whatever a third party's parser raises. Its messages and warnings may quote the header, so they go."""
    try:
        with quietly():
            yield
    except UserError:
        raise
    except Exception:
        raise UserError(cause) from None
