"""Both networks, on whichever device there is."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.networks import COLUMNS, ROWS, cohort
from torch import nn

from mammocad.core.errors import UserError
from mammocad.models.curriculum import model as curriculum
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.curriculum.training import CurriculumTrainer
from mammocad.models.dense import model as dense
from mammocad.models.dense.settings import DenseSettings
from mammocad.models.dense.training import DenseTrainer
from mammocad.training.devices import best_device
from mammocad.training.loop import Loop, Optimisation, Phase
from mammocad.training.validation import BestWeights, breast_auc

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
    trainer, unseen = trainer_of(settings_of(effort=0.5), tmp_path), samples[22:]
    fitted = trainer.fit(samples[:22], seed=0)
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
    assert heat[*(centre / (ROWS, COLUMNS) * heat.shape).astype(int)] > 0.7 * heat.max() > heat.mean()
    losses = [point.value for point in fitted.curves if point.name in ("mass_loss", "mass_detection_1_loss")]
    assert np.mean(losses[-3:]) < 0.7 * losses[0]


@each_family
def test_it_learns_from_image_labels_alone_and_says_so(tmp_path, trainer_of, settings_of, load):
    samples = cohort(tmp_path, 32, marks=False)
    trainer = trainer_of(settings_of(effort=0.5), tmp_path)
    fitted = trainer.fit(samples[:22], seed=0)
    assert breast_auc(samples[22:], [trainer.predict(fitted.model, each).score for each in samples[22:]]) > 0.8
    assert sum("image labels" in note for note in fitted.notes) == 2


@pytest.mark.skipif(best_device().type != "cpu", reason="CUDA kernels do not repeat bit for bit")
@each_family
def test_a_killed_fit_resumes_and_ends_the_same(tmp_path, monkeypatch, trainer_of, settings_of, load):
    samples = cohort(tmp_path, 8)
    trainer = trainer_of(settings_of(effort=0.06), tmp_path, tmp_path / "checkpoints")
    whole, resumed = [], []
    wanted = replace(trainer, checkpoints=None).fit(samples, 0, lambda *event: whole.append(event))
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


def line_fit(method, rate):
    torch.manual_seed(0)
    network = nn.Linear(3, 1).to(best_device())

    def draw(rng):
        # Two shapes, so that a GPU replays two graphs.
        x = rng.normal(size=(rng.choice([8, 16]), 3)).astype(np.float32)
        return {"x": x, "y": x.sum(1, keepdims=True)}

    return network, Phase(
        "line", Optimisation(method, 30, rate, warm_up=0.1), draw, lambda b: (network(b["x"]) - b["y"]).square().mean()
    )


@pytest.mark.parametrize("method", ["adamw", "rmsprop"])
def test_the_loop_equals_an_ordinary_pytorch_one(method):
    loop, (network, phase), (plain, twin) = Loop(0, best_device()), line_fit(method, 0.05), line_fit(method, 0.05)
    loop.run(network, phase)
    optimiser = (
        torch.optim.AdamW(plain.parameters(), weight_decay=0)
        if method == "adamw"
        else torch.optim.RMSprop(plain.parameters(), alpha=0.9)
    )
    done = (np.arange(30) + 0.5) / 30
    cycle = np.where(done < 0.1, done / 0.1, (1 + np.cos(np.pi * (done - 0.1) / 0.9)) / 2)
    for step in range(30):
        optimiser.param_groups[0]["lr"] = 0.05 * (cycle[step] if method == "adamw" else 1)
        optimiser.zero_grad()
        twin.loss(
            {k: torch.tensor(v, device=loop.device) for k, v in twin.draw(loop.generator("line", step)).items()}
        ).backward()
        optimiser.step()
    torch.testing.assert_close(network.weight, plain.weight, atol=1e-3, rtol=1e-3)


def test_training_that_diverges_is_an_error():
    with pytest.raises(UserError, match="lower the learning rate"):
        Loop(0, best_device()).run(*line_fit("rmsprop", 1e30))


def test_the_checkpoint_with_the_best_validation_auc_is_kept(tmp_path):
    samples, (network, phase) = cohort(tmp_path, 2), line_fit("adamw", 0.05)
    answers, weights = iter([[1, 0], [0, 1], [0, 0]]), []

    def score_all(_):
        weights.append(network.weight.detach().clone())
        return next(answers)

    best = BestWeights(network, samples, score_all, Loop(0, best_device()))
    best.train(phase, checks=3)
    best.restore()
    assert torch.equal(network.weight, weights[1]) and not torch.equal(weights[1], weights[2])
