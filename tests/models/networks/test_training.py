"""Both networks, on whichever device there is."""

from dataclasses import replace

import numpy as np
import pytest
from support.networks import COLUMNS, ROWS, cohort

from mammocad.core.workspace import Workspace
from mammocad.models.curriculum import model as curriculum
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.curriculum.training import CurriculumTrainer
from mammocad.models.dense import model as dense
from mammocad.models.dense.settings import DenseSettings
from mammocad.models.dense.training import DenseTrainer
from mammocad.training.hardware.devices import best_device
from mammocad.training.validation import breast_auc

FAMILIES = {
    "curriculum": (CurriculumTrainer, CurriculumSettings, curriculum.load),
    "dense": (DenseTrainer, DenseSettings, dense.load),
}
each_family = pytest.mark.parametrize(("trainer_of", "settings_of", "load"), FAMILIES.values(), ids=FAMILIES)


@each_family
def test_it_finds_plain_masses_in_unseen_patients_and_scores_the_same_once_stored(
    tmp_path, trainer_of, settings_of, load
):
    samples = cohort(tmp_path, 32)
    trainer, unseen = trainer_of(settings_of(effort=0.5), Workspace(tmp_path)), samples[22:]
    events = []
    fitted = trainer.fit(samples[:22], 0, lambda *event: events.append(event))
    overall = [done for task, done, _ in events if task == "overall"]
    assert overall == sorted(overall) and overall[0] < 20 and overall[-1] == 1000
    assert any("validation_auc" in point.name for point in fitted.curves)
    predictions = [trainer.predict(fitted.model, each) for each in unseen]
    assert breast_auc(unseen, [each.score for each in predictions]) > 0.9
    for each, prediction in zip(unseen[1::2], predictions[1::2], strict=True):
        best = next(finding for finding in prediction.findings if finding.kind == "mass")
        offset = np.subtract(best.box, each.case.lesions[0].box).reshape(2, 2).mean(0)
        assert np.hypot(*offset) < 40
    fitted.model.save(tmp_path / "weights")
    assert load(tmp_path / "weights").predict(unseen[1].load()) == predictions[1]
    heat = fitted.model.heat_map(unseen[1].load())
    centre = unseen[1].frame.from_file(unseen[1].case.lesions[0].outline).mean(0)[::-1]
    for each, prediction in zip(unseen, predictions, strict=True):
        corners = np.concatenate([each.frame.from_file(finding.outline) for finding in prediction.findings])
        from_centre = np.hypot(corners[:, 0] / COLUMNS, 2 * corners[:, 1] / ROWS - 1)
        assert from_centre.max() < 1.005, "a finding reaches over the skin line"
    assert heat[*(centre / (ROWS, COLUMNS) * heat.shape).astype(int)] > 0.7 * heat.max() > heat.mean()
    losses = [point.value for point in fitted.curves if point.name in ("mass_loss", "mass_detection_1_loss")]
    assert np.mean(losses[-3:]) < 0.7 * losses[0]


@each_family
def test_it_learns_from_image_labels_alone_and_says_so(tmp_path, trainer_of, settings_of, load):
    samples = cohort(tmp_path, 32, marks=False)
    trainer = trainer_of(settings_of(effort=0.5), Workspace(tmp_path))
    fitted = trainer.fit(samples[:22], seed=0)
    assert breast_auc(samples[22:], [trainer.predict(fitted.model, each).score for each in samples[22:]]) > 0.8
    assert sum("image labels" in note for note in fitted.notes) == 2


@pytest.mark.skipif(best_device().type != "cpu", reason="CUDA kernels do not repeat bit for bit")
@each_family
def test_a_killed_fit_resumes_and_ends_the_same(tmp_path, monkeypatch, trainer_of, settings_of, load):
    samples = cohort(tmp_path, 8)
    trainer = trainer_of(settings_of(effort=0.06), Workspace(tmp_path, checkpoints=tmp_path / "checkpoints"))
    whole, resumed = [], []
    wanted = replace(trainer, workspace=Workspace(tmp_path)).fit(samples, 0, lambda *event: whole.append(event))
    fatal = [event for event in whole if event[0].startswith("mass") and "mining" not in event[0]][-2]

    def die(*event):
        if event == fatal:
            raise KeyboardInterrupt

    monkeypatch.setattr("mammocad.training.checkpoints.SECONDS_BETWEEN", 0)
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(samples, 0, die)
    monkeypatch.undo()
    again = trainer.fit(samples, 0, lambda *event: resumed.append(event))
    assert len(resumed) < len(whole)
    assert again.curves == wanted.curves
    assert again.model.predict(samples[1].load()) == wanted.model.predict(samples[1].load())
