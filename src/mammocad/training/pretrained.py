"""Where a backbone's starting weights are, and their hash. Importing this does not import torch."""

from pathlib import Path

from mammocad.core.storage import file_digest

WEIGHTS_NAME = "model.safetensors"
KEYWORDS = ("auto", "imagenet", "none")
"""The values of a `weights` setting that name no folder."""


def local_weights(weights: str) -> Path | None:
    """The file that a `weights` setting names, or None for a keyword."""
    return None if weights in KEYWORDS else Path(weights).expanduser() / WEIGHTS_NAME


def local_weights_sha256(weights: str) -> str | None:
    """None for a keyword, and for a missing file, which training reports."""
    file = local_weights(weights)
    return file_digest(file) if file and file.is_file() else None
