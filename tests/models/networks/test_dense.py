import hashlib
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from support.networks import disc, sample

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Frame
from mammocad.core.records import Lesion
from mammocad.models.curriculum.network import WideResNet
from mammocad.models.dense.fitting.targets import NO, UNKNOWN, YES, targets_for
from mammocad.models.dense.maps import logit_maps
from mammocad.models.dense.network import check_backbone, make_network
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.backbones import input_line, weights_origin
from mammocad.training.patches.extraction import InputImage, patch_affines
from mammocad.training.regions import findings_from
from mammocad.training.weights import for_scoring

SETTINGS = DenseSettings(preset="two-core").resolved([])


def detector(backbone=SETTINGS.backbone, weights="none"):
    return make_network(SETTINGS.model_copy(update={"backbone": backbone}), "mass", str(weights))


def test_weights_come_from_a_folder_or_the_error_says_how_to_get_them(tmp_path):
    with pytest.raises(UserError, match=f"hf download timm/{SETTINGS.backbone}"):
        detector(weights=tmp_path)
    stored = timm.create_model(SETTINGS.backbone).state_dict()
    save_file(stored, tmp_path / "model.safetensors")
    loaded = detector(weights=tmp_path).backbone.state_dict()
    assert torch.equal(loaded["layer3.1.conv2.weight"], stored["layer3.1.conv2.weight"])


@pytest.mark.parametrize("backbone", ["resnet10t", "efficientnet_b0"])
def test_weights_that_do_not_fill_the_backbone_are_refused(tmp_path, backbone):
    stored = timm.create_model(backbone, num_classes=0).state_dict()
    file = tmp_path / "model.safetensors"
    for wrong in (
        {f"module.{key}": value for key, value in stored.items()},
        {key: value for key, value in stored.items() if key != "bn1.running_var"},
        stored | {"bn1.weight": torch.ones(3)},
    ):
        save_file(wrong, file)
        with pytest.raises(UserError, match=f"not the weights of {backbone}"):
            detector(backbone, tmp_path)
    file.write_text("<html>")
    with pytest.raises(UserError, match="not a safetensors file"):
        detector(backbone, tmp_path)

    save_file(stored | {"bn1.weight": stored["bn1.weight"] * 7}, file)
    assert detector(backbone, tmp_path).backbone.bn1.weight.unique().tolist() == [7]
    assert hashlib.sha256(file.read_bytes()).hexdigest() in weights_origin(backbone, str(tmp_path))


@pytest.mark.parametrize("backbone", ["convnext_atto", "mobilenetv3_small_050", "regnetx_002"])
def test_other_backbones_give_maps_on_the_same_grid(backbone):
    check_backbone(SETTINGS.model_copy(update={"backbone": backbone}))
    assert detector(backbone)(torch.rand(2, 1, 96, 64)).shape == (2, 2, 12, 8)


@pytest.mark.parametrize(
    ("backbone", "cause"),
    [
        ("vit_tiny_patch16_224", "no features at strides"),
        ("swin_tiny_patch4_window7_224", "does not take grey images of any size"),
        ("inception_v3", "trims the edges"),
    ],
)
def test_a_backbone_that_cannot_be_used_is_refused_with_the_cause(backbone, cause):
    with pytest.raises(UserError, match=f"{backbone}.*{cause}"):
        check_backbone(SETTINGS.model_copy(update={"backbone": backbone}))


def test_each_backbone_gets_the_same_photograph_in_its_own_units():
    photographs = []
    for name in ("resnet18.a1_in1k", "tf_efficientnetv2_s.in21k_ft_in1k"):
        config, (gain, offset) = timm.get_pretrained_cfg(name), input_line(name)
        photographs.append((np.array([0.35, 0.55]) * gain + offset) * np.mean(config.std) + np.mean(config.mean))
    np.testing.assert_allclose(photographs, [[0.449, 0.449 + 0.226]] * 2)


def test_an_unknown_backbone_is_named():
    with pytest.raises(UserError, match="no model named 'resnet19'"):
        detector("resnet19")


@pytest.mark.parametrize(
    "make",
    [
        lambda: WideResNet(2),
        detector,
        lambda: detector("efficientnet_b0"),
    ],
)
def test_the_scoring_form_equals_the_network_in_float32(make, monkeypatch):
    monkeypatch.setattr("mammocad.training.hardware.devices.has_bfloat16", lambda device: False)
    torch.manual_seed(0)
    network, pictures = make(), torch.rand(4, 1, 96, 96)
    network(pictures)
    torch.testing.assert_close(for_scoring(network)(pictures), network.eval()(pictures), atol=1e-3, rtol=1e-3)


def test_passes_at_other_sizes_and_turns_land_on_the_same_cells():
    """A network that only averages each cell answers a ramp alike at every size, up to the edges."""

    class CellMeans(torch.nn.Conv2d):
        def forward(self, pictures):
            return torch.nn.functional.avg_pool2d(pictures, 8).repeat(1, 2, 1, 1)

    y, x = np.mgrid[:128, :96]
    source, network = InputImage((1000 + 300 * x + 200 * y).astype(np.uint16)[..., None], 1), CellMeans(1, 1, 1)
    wanted = source.pixels.reshape(16, 8, 12, 8).mean((1, 3)) / 65535
    np.testing.assert_allclose(logit_maps(network, source, 2, 2, True)[1:-1, 1:-1, 0], wanted[1:-1, 1:-1], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "centre", "rim", "far", "unexplained"),
    [
        ({"lesions": [("mass", "outline", True)]}, (YES, YES), (YES, YES), (NO, NO), False),
        ({"lesions": [("mass", "circle", True)]}, (YES, YES), (UNKNOWN, UNKNOWN), (NO, NO), False),
        ({"lesions": [("mass", "outline", False)], "malignant": False}, (YES, NO), (YES, NO), (NO, NO), False),
        ({"lesions": [("distortion", "outline", True)]}, (UNKNOWN, YES), (UNKNOWN, YES), (NO, NO), False),
        ({"lesions": [("mass", "outline", False)]}, (YES, NO), (YES, NO), (NO, UNKNOWN), False),
        ({"lesions": [], "unlocated": ("mass",), "malignant": False}, *[(UNKNOWN, NO)] * 3, False),
        ({"lesions": [], "unlocated": ("mass",)}, *[(UNKNOWN, UNKNOWN)] * 3, True),
        ({"lesions": [], "annotated": (), "malignant": False}, *[(UNKNOWN, NO)] * 3, False),
    ],
)
def test_marks_teach_only_what_they_know(tmp_path, change, centre, rim, far, unexplained):
    base = sample(tmp_path, 1)
    outline = disc(*base.frame.to_file((100, 160)).tolist(), 40)
    lesions = tuple(Lesion(kind, shape, outline, label) for kind, shape, label in change["lesions"])
    truth = targets_for(
        replace(base, case=replace(base.case, **change | {"lesions": lesions})), "mass", SETTINGS.targets
    )
    labels = truth.rasterised(patch_affines([(25, 40)], 0.25, 128)[0], 128, 1)
    assert [tuple(labels[:, 64, column]) for column in (64, 100, 120)] == [centre, rim, far]
    assert truth.unexplained == unexplained


def test_a_finding_is_a_peaks_half_height_region_and_a_shoulder_is_none():
    y, x = np.mgrid[:80, :120]
    hills = [(30, 40, 0.9), (42, 40, 0.5), (95, 20, 0.3)]
    heat = np.max([height * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 72) for a, b, height in hills], 0).astype(
        np.float32
    )
    first, second = findings_from(heat, Frame(500, 0, -2, 2, 600, 200), "mass", 0.5, 12, np.where(x < 70, 0, np.log(3)))
    assert (first.malignancy, second.malignancy) == pytest.approx((0.5, 0.75))
    assert (first.score, second.score) == pytest.approx((0.9, 0.3))
    radius = 2 * np.sqrt(72 * np.log(2))
    np.testing.assert_allclose(second.box, (310 - radius, 40 - radius, 310 + radius, 40 + radius), atol=2)
