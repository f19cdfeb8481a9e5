"""The dense model's presets, each as its changes to the one for two cores."""

from mammocad.core.settings.presets import Preset, merged

TWO_CORE: Preset = {
    "weights": "imagenet",
    "backbone": "resnet18.a1_in1k",
    "validation": {"checks": 5},
    "classifier": {"epochs": 5, "least_steps": 150, "batch": 16, "rows": 256, "columns": 160, "deepest_stride": 16},
    "mass": {
        "epochs": 40,
        "least_steps": 600,
        "batch": 24,
        "patch": 144,
        "min_zoom": 0.45,
        "max_zoom": 1.45,
        "mix": {"lesions": 0.375, "synthetic": 0, "tissue": 0.3, "hard_negatives": 0.3, "top_instances": 0.05},
        "mining": {"rounds": 2, "first": 0.35, "last": 0.65, "images": 520},
        "deepest_stride": 16,
        "coarsest_mm": 100,
        "test_sizes": 2,
        "test_rotation": True,
        "evidence_mm2": 60,
    },
    "calcification": {
        "epochs": 20,
        "least_steps": 450,
        "batch": 24,
        "patch": 112,
        "min_zoom": 0.8,
        "max_zoom": 1.25,
        "mix": {"lesions": 0.15, "synthetic": 0.2, "tissue": 0.25, "hard_negatives": 0.3, "top_instances": 0.1},
        "mining": {"rounds": 1, "first": 0.4, "last": 0.65, "images": 400},
        "deepest_stride": 8,
        "coarsest_mm": 0.45,
        "test_sizes": 1,
        "test_rotation": False,
        "evidence_mm2": 40,
    },
}
QUICK = merged(
    TWO_CORE,
    {
        "weights": "none",
        "validation": {"checks": 2},
        "classifier": {"epochs": 1, "least_steps": 30, "rows": 96, "columns": 64},
        "mass": {"epochs": 4, "least_steps": 130, "batch": 16, "patch": 96, "mining": {"rounds": 1, "first": 0.5}},
        "calcification": {"epochs": 2, "least_steps": 70, "batch": 16, "patch": 80, "mining": {"images": 30}},
    },
)
GPU = merged(
    TWO_CORE,
    {
        "backbone": "convnext_tiny.fb_in22k_ft_in1k",
        "classifier": {"epochs": 10, "least_steps": 300, "rows": 512, "columns": 320, "deepest_stride": 32},
        "mass": {"epochs": 160, "least_steps": 1500, "batch": 48, "patch": 192, "mining": {"rounds": 3, "last": 0.75}},
        "calcification": {"epochs": 80, "least_steps": 1000, "batch": 48, "patch": 160, "mining": {"rounds": 2}},
    },
)
