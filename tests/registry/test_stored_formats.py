"""Each archive holds a cascade as that format's release logged it, a phantom image, and the answer it gave then."""

import json
import zipfile
from pathlib import Path

import pytest

from mammocad import api
from mammocad.registry.bundle import FORMAT_VERSION, LoggedModel
from mammocad.registry.predictions import logged_outcomes, roster_of


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_format_still_answers_and_can_be_gated(version, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / f"model-format-{version}.zip") as archive:
        archive.extractall(tmp_path)
    model, then = LoggedModel(tmp_path / "model"), json.loads((tmp_path / "answer.json").read_bytes())

    result = api.load_model(str(model.folder), study=tmp_path).score(tmp_path / "image.png", pixel_mm=then["pixel_mm"])

    assert model.manifest.format_version == version
    assert result.score == pytest.approx(then["score"], abs=0.02)
    assert result.findings[0].box == pytest.approx(then["findings"][0]["box"], abs=3)
    outcomes = logged_outcomes(model)
    assert len(outcomes) == 8 and len(roster_of(model).seen([row.case for row in outcomes])) == 2
