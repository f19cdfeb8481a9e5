import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pytest

from mammocad.core.errors import UserError
from mammocad.core.records import Lesion, Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.phantoms.cohort import write_phantoms
from mammocad.imaging.store import prepare_samples
from mammocad.metrics.summary import point_metrics
from mammocad.models.cascade.candidates.cache import build_candidates
from mammocad.models.cascade.images import cached_image
from mammocad.models.cascade.model import load
from mammocad.models.cascade.settings import CandidateSettings, CascadeSettings, ThresholdSettings
from mammocad.models.cascade.training import CascadeTrainer

TRAINING = 24


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("cascade")
    with joblib.parallel_config("sequential"):
        samples = prepare_samples(write_phantoms(root / "data", 9).cases, root / "data", root, PrepareSettings())
        build_candidates(samples, CandidateSettings(), root / "candidates")
    trainer = CascadeTrainer(CandidateSettings(), CascadeSettings(), root / "candidates")
    return trainer, samples, trainer.fit(samples[:TRAINING], 0)


def with_case(sample, **changes):
    return replace(sample, case=replace(sample.case, **changes))


def unseen_rate(trainer, model, samples):
    outcomes = [Outcome(s.case, trainer.predict(model, s), s.acquisition.pixel_mm) for s in samples[TRAINING:]]
    return point_metrics(outcomes, EvaluateSettings())["tpr_at_1_fpi"]


def test_finds_the_masses_of_unseen_patients(study):
    trainer, samples, fitted = study
    assert unseen_rate(trainer, fitted.model, samples) >= 0.66


def test_learns_from_boxes(study):
    def boxed(lesion):
        x0, y0, x1, y1 = lesion.box
        return Lesion(lesion.kind, "box", ((x0, y0), (x1, y0), (x1, y1), (x0, y1)))

    trainer, samples, _ = study
    boxes = [with_case(s, lesions=tuple(map(boxed, s.case.lesions))) for s in samples[:TRAINING]]
    assert unseen_rate(trainer, trainer.fit(boxes, 0).model, samples) >= 0.66


def test_counts_survivors_and_covered_masses(study):
    trainer, samples, fitted = study
    counts = [point.value for point in fitted.curves if point.name == "survivors"]
    assert counts[0] > counts[1] > counts[2] > 0
    covered, masses = trainer.coverage(samples)["phantom"]
    assert masses == sum(len(sample.case.lesions_of("mass")) for sample in samples)
    assert covered >= masses - 1


def test_cached_and_stored_models_answer_as_the_live_one(study, tmp_path):
    trainer, samples, fitted = study
    fitted.model.save(tmp_path)
    for sample in samples[::12]:
        live = fitted.model.predict(sample.load())
        assert live.findings
        assert trainer.predict(fitted.model, sample) == live == load(tmp_path).predict(sample.load())


def test_heat_map_covers_the_breast_and_peaks_on_the_mass(study):
    _, samples, fitted = study
    mammogram = samples[0].load()
    heat = fitted.model.heat_map(mammogram)
    zoom = mammogram.pixel_mm / CandidateSettings().pixel_mm
    assert heat.shape == pytest.approx(np.multiply(mammogram.pixels.shape, zoom), abs=1)
    x, y = (mammogram.frame.from_file(samples[0].case.lesions[0].outline).mean(axis=0) * zoom).astype(int)
    assert 0 < 0.8 * heat.max() <= heat[y, x] <= 1


def test_moving_a_threshold_fits_nothing(study):
    trainer, samples, fitted = study
    moved = replace(trainer, settings=CascadeSettings(thresholds=ThresholdSettings(first=0.2)))
    assert moved.fit(samples[:TRAINING], 0).model.last is fitted.model.last


def test_a_fresh_fit_gives_the_same_model(study):
    trainer, samples, fitted = study
    cached_image.cache_clear()
    again = trainer.fit(samples[:TRAINING], 0).model
    assert again.last is not fitted.model.last
    np.testing.assert_array_equal(again.last.weights, fitted.model.last.weights)


def test_one_mass_is_enough_to_train(study):
    trainer, samples, _ = study
    best = trainer.fit(samples[:1], 0).model.predict(samples[0].load()).findings[0]
    x0, y0, x1, y1 = samples[0].case.lesions[0].box
    x, y = np.mean(best.outline, axis=0)
    assert x0 < x < x1 and y0 < y < y1


def test_unmarked_images_are_refused(study):
    trainer, samples, _ = study
    with pytest.raises(UserError, match="marked masses"):
        trainer.fit([with_case(sample, annotated=()) for sample in samples], 0)


@pytest.mark.parametrize("shape", [(200, 100), (5, 3)])
def test_a_featureless_picture_has_no_findings(study, shape):
    _, samples, fitted = study
    assert not fitted.model.predict(replace(samples[0].load(), pixels=np.full(shape, 900, np.uint16))).findings


def test_cache_is_reused_and_pruned(study, tmp_path):
    _, samples, _ = study
    build_candidates(samples[:1], CandidateSettings(), tmp_path)
    (first,) = tmp_path.iterdir()
    written = first.stat().st_mtime_ns
    build_candidates(samples[:1], CandidateSettings(), tmp_path)
    assert first.stat().st_mtime_ns == written
    build_candidates(samples[:1], CandidateSettings(angles=6), tmp_path)
    (second,) = tmp_path.iterdir()
    assert second != first


def test_scoring_needs_no_scikit_learn():
    code = "import sys, mammocad.models.cascade.model; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
