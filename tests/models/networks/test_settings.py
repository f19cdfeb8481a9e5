"""Presets are named defaults, and every setting is used, logged, tunable and documented."""

import re
import subprocess
import sys

import pytest
from support.networks import cohort, with_truth
from support.studies import REPOSITORY

from mammocad.core.errors import UserError
from mammocad.core.settings.base import Section
from mammocad.experiments.cohort import REFIT, Partition
from mammocad.experiments.cross_validation import cross_validate
from mammocad.experiments.params import Params
from mammocad.experiments.spec import ModelSpec

DOCS = REPOSITORY / "docs"


def leaves(section, prefix=""):
    for name, value in section:
        if isinstance(value, Section):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def family(name, folder, **sections):
    return ModelSpec(name, Params.model_validate(sections), folder)


@pytest.mark.parametrize("model", ["curriculum", "dense"])
def test_every_preset_fills_every_setting_and_logged_values_repeat_a_run(model):
    settings = type(Params().section(model))
    for preset in settings.presets:
        resolved = settings(preset=preset).resolved([])
        assert [key for key, value in leaves(resolved) if value is None] == []
        for other in settings.presets:
            pasted = settings.model_validate(resolved.model_dump(mode="json") | {"preset": other}).resolved([])
            assert pasted == resolved.model_copy(update={"preset": other})


def test_what_is_left_out_or_null_follows_the_preset_and_auto_follows_the_data(tmp_path):
    (phantom,) = cohort(tmp_path, 1)
    dense = family("dense", tmp_path, dense={"pixel_mm": None, "mass": {"batch": 5, "patch": None, "mix": None}})
    quick, real = (dense.settings({}, [each]) for each in (phantom, with_truth(phantom, dataset="clinic")))
    assert (quick.preset, quick.weights, quick.mass.batch, quick.mass.patch) == ("quick", "none", 5, 96)
    assert (real.preset, real.weights, real.mass.batch, real.mass.patch) == ("two-core", "imagenet", 5, 144)
    assert (real.pixel_mm, real.calcification.batch, real.mass.mix.lesions) == (0.45, 24, 0.375)
    with pytest.raises(UserError, match=r"dense: mass: min_zoom \(2.0\) exceeds max_zoom \(1.45\)"):
        dense.settings({"mass.min_zoom": 2}, [phantom])


def test_part_of_the_last_svms_settings_keeps_its_other_default():
    assert Params.model_validate({"cascade": {"last": {"c": 2}}}).section("cascade").last.gamma == 0.25


@pytest.mark.parametrize("model", ["curriculum", "dense"])
def test_every_number_can_be_searched_by_its_dotted_key(model):
    resolved = Params().section(model).resolved([])
    space = {key: {"choices": [value]} for key, value in leaves(resolved) if not isinstance(value, tuple)}
    space["inputs.band_mm.0"] = {"low": 0.3, "high": 1}
    params = Params.model_validate({"tune": {model: {"trials": 2, "space": space}}})
    assert params.search_space(model).keys() == space.keys()


def test_a_trials_values_reach_the_training_and_the_card(tmp_path):
    (tmp_path / "patches").mkdir()
    samples = cohort(tmp_path / "patches", 2)
    patients = frozenset(sample.case.patient_key for sample in samples)
    tiny = {"epochs": 0, "least_steps": 2, "batch": 2, "patch": 40, "mining": {"rounds": 0}}
    dense = family("dense", tmp_path, dense={"mass": tiny, "calcification": tiny, "classifier": {"use": False}})
    tuned = {REFIT: {"mass.least_steps": 3}}
    result = cross_validate(
        dense, samples, [Partition(REFIT, patients, frozenset(), frozenset())], tuned, tmp_path / "fits"
    )
    assert {point.name: point.step for point in result.curves[REFIT]} == {"mass_loss": 3, "calcification_loss": 2}
    logged = result.settings["dense"]
    assert (logged["preset"], logged["mass"]["least_steps"], logged["mass"]["max_zoom"]) == ("quick", 3, 1.45)


@pytest.mark.parametrize(
    ("page", "sections"),
    [("network-settings", ["curriculum", "dense", "patches"]), ("cascade", ["candidates", "cascade"])],
)
def test_the_manual_lists_every_setting(page, sections):
    listed = set(re.findall(r"^\| `([\w.]+)` \|", (DOCS / f"{page}.md").read_text(encoding="utf-8"), re.MULTILINE))
    keys = {key for section in sections for key, _ in leaves(Params().section(section))}
    assert {re.sub(r"^(mass|calcification|inputs|clusters)\.", "", key) for key in keys} <= listed


def test_settings_and_the_weights_digest_need_no_torch():
    code = """
import sys
from mammocad.experiments.spec import ModelSpec, Params
ModelSpec("dense", Params(), None).weights_digest()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
