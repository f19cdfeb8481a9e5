"""Silence from the libraries that parse files, for as long as one is being read.

pydicom quotes any value that it finds irregular, be it a patient's name, and a bad file should get one line, ours.
"""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cv2

IGNORED = ("ignore", None, Warning, re.compile(r"(pydicom|highdicom|PIL)(\.|$)"), 0)


class _Silence:
    """Begins with the first reader and ends with the last. `warnings.catch_warnings` is not safe in threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._readers:
                self._silence_logs()
            self._readers += 1
            filters: Any = warnings.filters
            if filters[:1] != [IGNORED]:  # Another thread may have changed the filters meanwhile.
                filters.insert(0, IGNORED)
                self._undo.callback(_remove_filter, filters)
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1
                if not self._readers:
                    self._undo.close()

    def _silence_logs(self) -> None:
        logger, opencv = logging.getLogger("pydicom"), cv2.utils.logging
        self._undo.callback(setattr, logger, "propagate", logger.propagate)
        self._undo.callback(opencv.setLogLevel, opencv.getLogLevel())
        logger.propagate = False
        opencv.setLogLevel(opencv.LOG_LEVEL_SILENT)


def _remove_filter(filters: list[Any]) -> None:
    if IGNORED in filters:
        filters.remove(IGNORED)


quietly = _Silence()
