"""Lists of records as Parquet."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from mammocad.core.storage import atomic

T = TypeVar("T")


def write_records(path: Path, records: Iterable[T], kind: type[T]) -> None:
    """Write dataclasses of the type `kind` as a Parquet table, a row each, whole or not at all."""
    adapter = TypeAdapter(kind)
    with atomic(path) as partial:
        pq.write_table(pa.Table.from_pylist([adapter.dump_python(row, mode="json") for row in records]), partial)


def read_records(path: Path, kind: type[T]) -> list[T]:
    """The rows of a table from `write_records`, validated as the type `kind`."""
    adapter = TypeAdapter(kind)
    return [adapter.validate_python(row) for row in pq.ParquetFile(path).read().to_pylist()]
