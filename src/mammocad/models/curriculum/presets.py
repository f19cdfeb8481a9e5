"""The curriculum's presets: the published schedule, and two shorter ones, each as its changes to the one before."""

from mammocad.core.settings.presets import Preset, merged

_PAPER_DETECTION = {"detection_patches": 500_000, "detection_lesions": 0.5, "second_detection_patches": 1_875_000}
PAPER: Preset = {
    "schedule_images": 0,
    "optimiser": "rmsprop",
    "sizing": "file",
    "normalise": False,
    "pooling": "mean",
    "tile": 256,
    "typical_file_mm": (286, 233),
    "calcification": {
        "min_pixel_mm": 0.1,
        "max_pixel_mm": 0.16,
        "target_rows": 2750,
        "target_columns": 1500,
        "blocks": 2,
        **_PAPER_DETECTION,
        "malignancy_patches": 3_375_000,
        "normal_share": 1 / 3,
        "three_way": True,
        "synthetic": 0,
    },
    "mass": {
        "min_pixel_mm": 0.26,
        "max_pixel_mm": 0.39,
        "target_rows": 1100,
        "target_columns": 600,
        "blocks": 4,
        **_PAPER_DETECTION,
        "malignancy_patches": 2_250_000,
        "normal_share": 0.2,
        "three_way": False,
        "synthetic": 0,
    },
    "patch_stages": {"batch": 32, "patch": 256, "learning_rate": 2e-4, "malignancy_rate_factor": 1, "cell_loss": 0},
    "image_stage": {
        "steps": 100_000,
        "learning_rate": 2e-4,
        "second_steps": 50_000,
        "second_learning_rate": 4e-5,
        "probe_images": 0,
        "validations": 15,
        "validation_share": 5 / 92,
    },
    "scoring": {"test_sizes": 5},
}
TWO_CORE = merged(
    PAPER,
    {
        "schedule_images": 650,
        "optimiser": "adamw",
        "sizing": "millimetres",
        "normalise": True,
        "pooling": "maximum",
        "calcification": {
            "min_pixel_mm": 0.18,
            "max_pixel_mm": 0.26,
            "synthetic": 0.6,
            "detection_patches": 8_000,
            "second_detection_patches": 0,
            "malignancy_patches": 2_000,
        },
        "mass": {
            "detection_lesions": 0.35,
            "detection_patches": 18_000,
            "second_detection_patches": 0,
            "malignancy_patches": 6_000,
        },
        "patch_stages": {
            "batch": 16,
            "patch": 144,
            "learning_rate": 2e-3,
            "malignancy_rate_factor": 0.3,
            "cell_loss": 4,
        },
        "image_stage": {
            "steps": 120,
            "learning_rate": 2e-5,
            "second_steps": 0,
            "second_learning_rate": 4e-6,
            "probe_images": 600,
            "validations": 1,
            "validation_share": 0.1,
        },
        "scoring": {"test_sizes": 2},
    },
)
QUICK = merged(
    TWO_CORE,
    {
        "tile": 144,
        "typical_file_mm": (116, 78),
        "calcification": {
            "min_pixel_mm": 0.23,
            "max_pixel_mm": 0.24,
            "detection_patches": 1_200,
            "malignancy_patches": 400,
        },
        "mass": {
            "min_pixel_mm": 0.35,
            "max_pixel_mm": 0.36,
            "detection_patches": 2_000,
            "detection_lesions": 0.5,
            "malignancy_patches": 800,
        },
        "patch_stages": {"patch": 96},
        "image_stage": {"steps": 16, "probe_images": 100, "validation_share": 0.15},
        "scoring": {"test_sizes": 1},
    },
)
