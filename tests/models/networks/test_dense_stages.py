"""The dense model's schedules, its whole-image stage, its teacher, and fine-tuning."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.networks import cohort, sample, with_truth
from torch.nn import functional

from mammocad.core.workspace import Parent, Workspace
from mammocad.models.curriculum.schedule import scaled_to
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.dense.fitting.context import Context
from mammocad.models.dense.fitting.image_stage import image_stage_steps, label_weights
from mammocad.models.dense.fitting.losses import distillation_loss
from mammocad.models.dense.settings import DenseSettings, TeacherSettings, suits_starter
from mammocad.models.dense.training import DenseTrainer

SETTINGS = DenseSettings(preset="two-core").resolved([])


def labelled(base, dataset, positives, negatives):
    return [with_truth(base, dataset=dataset, malignant=label) for label in [True] * positives + [False] * negatives]


def fit(folder, samples, parent=None, **settings):
    trainer = DenseTrainer(DenseSettings.model_validate({"effort": 0.03} | settings), Workspace(folder, parent=parent))
    return trainer.fit(samples, 0)


def test_schedules_follow_the_data(tmp_path):
    base = sample(tmp_path, 0)

    def steps(positives, negatives):
        context = Context(SETTINGS, None, None, labelled(base, "a", positives, negatives), [])
        return context.steps(SETTINGS.mass, positives + negatives), image_stage_steps(context)

    assert [steps(10, 10), steps(240, 360), steps(2400, 3600)] == [(600, 150), (1000, 188), (10_000, 1875)]
    assert steps(1200, 58_800)[1] == 2250
    efforts = [
        scaled_to(CurriculumSettings(preset=preset).resolved([]), images).effort
        for preset, images in (("two-core", 100), ("two-core", 6500), ("paper", 6500))
    ]
    assert efforts == [1, 10, 1]


def test_each_set_shows_both_labels_equally_often_and_keeps_its_share(tmp_path):
    base = sample(tmp_path, 0)
    samples = labelled(base, "screening", 16, 784) + labelled(base, "clinic", 70, 30) + labelled(base, "normal", 0, 100)
    chances = np.add.reduceat(label_weights(samples), [0, 16, 800, 870, 900])
    np.testing.assert_allclose(chances, [0.4, 0.4, 0.05, 0.05, 0.1])


def test_auto_takes_the_larger_network_on_a_gpu_and_starter_unless_the_study_is_large(tmp_path, monkeypatch):
    real = [with_truth(sample(tmp_path, 0), dataset="clinic")]
    monkeypatch.setattr("mammocad.training.hardware.devices.best_device", lambda: torch.device("cuda"))
    assert DenseSettings().resolved(real).backbone.startswith("convnext_tiny")
    assert DenseSettings(backbone="resnet18.a1_in1k").resolved(real).backbone == "resnet18.a1_in1k"
    assert suits_starter(DenseSettings(), real) and not suits_starter(DenseSettings(), real * 2000)
    assert not suits_starter(DenseSettings(weights="imagenet"), real)


def test_the_distillation_loss_is_the_divergence_of_the_softened_cells():
    own, taught = torch.randn(2, 3, 2, 5, 5, generator=torch.Generator().manual_seed(0)) * 4
    first, second = (torch.stack([each, torch.zeros_like(each)], -1).div(2).log_softmax(-1) for each in (own, taught))
    wanted = functional.kl_div(first, second, reduction="sum", log_target=True) / own.numel()
    torch.testing.assert_close(distillation_loss(own, taught, TeacherSettings(weight=3)), 3 * wanted)


def test_a_teacher_changes_what_the_detector_learns_and_is_not_stored(tmp_path):
    samples, brief = cohort(tmp_path, 4), {"finds": ["mass"], "classifier": {"use": False}}
    heeded, ignored = (
        fit(tmp_path, samples, teacher={"backbone": "resnet10t", "weight": weight}, **brief) for weight in (20, 0)
    )
    assert any(point.name == "teacher_loss" for point in heeded.curves) and len(heeded.model.networks) == 1
    assert not torch.equal(heeded.model.networks[0].logits.weight, ignored.model.networks[0].logits.weight)


def test_labels_alone_fine_tune_the_classifier_and_keep_what_marks_taught(tmp_path):
    first = fit(tmp_path, cohort(tmp_path, 8)).model
    first.save(tmp_path / "parent")
    parent = Parent("first", "", tmp_path / "parent", {})
    child = fit(tmp_path, cohort(tmp_path, 8, marks=False), parent)
    kept = [
        all(torch.equal(value, after.state_dict()[name]) for name, value in before.state_dict().items())
        for before, after in zip(first.networks, child.model.networks, strict=True)
    ]
    assert kept == [True, False, False]
    assert (first.config.classifier_share, child.model.config.classifier_share) == pytest.approx((0.3, 0.6))
    assert child.model.config.located == ("mass",) and "from first" in child.notes[0]


def test_coarse_images_are_not_searched_for_calcifications(tmp_path):
    samples = cohort(tmp_path, 4)
    model = fit(tmp_path, samples).model
    coarse = replace(samples[1].load(), pixel_mm=0.9)
    assert {finding.kind for finding in model.predict(samples[1].load()).findings} == {"mass", "calcification"}
    assert {finding.kind for finding in model.predict(coarse).findings} == {"mass"}
    assert fit(tmp_path, [replace(each, pixel_mm=0.9) for each in samples]).model.settings.finds == ("mass",)
