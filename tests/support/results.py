"""`score --out` without a trained model, and its page in Chromium."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support.images import PIXEL_MM

from mammocad.reporting.results.outputs import Outputs
from mammocad.reporting.results.score_files import score_files
from mammocad.scoring.answer import completed

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium, which .ci/packages installs")


def found(kind, score, x0, y0, x1, y1, marked=True):
    outline = [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]
    return {"kind": kind, "score": score, "marked": marked, "box": [x0, y0, x1, y1], "outline": outline}


class Scripted:
    """Answers by a file's name with the score and findings given for it, and fails on any other file."""

    sees_exams = False

    def __init__(self, script):
        self.script = script

    def score_views(self, views):
        return [self._answer(options["file"]) for _, options in views]

    def _answer(self, file):
        labels = {"file": file, "model": "scripted-1", "synthetic": False}
        if Path(file).name not in self.script:
            return completed(labels | {"error": f"{file}: is empty", "error_kind": "refused"})
        score, findings = self.script[Path(file).name]
        scored = {"score": score, "findings": findings, "pixel_mm": PIXEL_MM, "breast_threshold": 0.5}
        return completed(labels | scored) | {"heat_map": np.full((72, 56), score, np.float32)}


def scored_into(out, files, script):
    outputs = Outputs(out)
    outputs.prepare(files)
    return list(score_files(Scripted(script), files, PIXEL_MM, outputs))


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
