"""Files that are whole or absent, and content hashes."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")

DIGEST_PATTERN = "[0-9a-f]" * 32
"""Matches, in a glob, what `digest` returns."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which takes the place of `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: T, kind: type[T]) -> None:
    """Write `value`, whose type is `kind`, whole or not at all."""
    with atomic(path) as partial:
        partial.write_bytes(TypeAdapter(kind).dump_json(value, indent=2) + b"\n")


def read_json(path: Path, kind: type[T]) -> T:
    """The file's content, validated as the type `kind`."""
    return TypeAdapter(kind).validate_json(path.read_bytes())


def file_digest(path: Path) -> str:
    """The SHA-256 of the file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: str) -> str:
    """A short name for a combination of texts."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
