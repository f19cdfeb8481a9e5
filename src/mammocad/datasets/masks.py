"""Lesions given as mask pictures."""

from pathlib import Path

from PIL import Image


def image_size(path: Path) -> tuple[int, int]:
    """Rows and columns."""
    with Image.open(path) as image:
        return image.height, image.width
