"""The phases that resolved settings call for, with effort applied, and what they cost."""

from mammocad.core.records import FindingKind
from mammocad.models.curriculum.settings import SCALES, CurriculumSettings
from mammocad.models.curriculum.tiling import pixel_count

MULTIPLY_ADDS = 1400
"""For one pixel and one block a group."""
BREAST_SHARE = 0.5
"""Of a file's tiles, those that hold breast."""


def detection_phases(settings: CurriculumSettings, kind: FindingKind) -> list[tuple[int, float]]:
    """Each phase's patches, and the share of them on a lesion."""
    scale = settings.of(kind)
    phases = [
        (scale.detection_patches, scale.detection_lesions),
        (scale.second_detection_patches, scale.second_detection_lesions),
    ]
    return [(_with_effort(settings, patches), share) for patches, share in phases if patches]


def malignancy_patches(settings: CurriculumSettings, kind: FindingKind) -> int:
    return _with_effort(settings, settings.of(kind).malignancy_patches)


def image_phases(settings: CurriculumSettings) -> list[tuple[int, float]]:
    """Each whole-image phase's steps and learning rate. Without lesion pre-training, one phase gets all the budget."""
    stage, factor = settings.image_stage, settings.learning_rate_factor
    given = [(stage.steps, stage.learning_rate), (stage.second_steps, stage.second_learning_rate)]
    phases = [(_with_effort(settings, steps), rate * factor) for steps, rate in given if steps]
    if settings.lesion_pretraining:
        return phases
    steps = sum(steps for steps, _ in phases) + round(_patch_multiply_adds(settings) / _image_multiply_adds(settings))
    # AdamW's rate for whole images suits fine-tuning, and is too low for a random start.
    rate = phases[0][1] if settings.optimiser == "rmsprop" else settings.patch_stages.learning_rate * factor / 10
    return [(steps, rate)]


def multiply_adds(settings: CurriculumSettings) -> float:
    """Roughly, over the forward passes of all training: the budget that an ablation holds equal."""
    on_images = sum(steps for steps, _ in image_phases(settings)) * _image_multiply_adds(settings)
    return on_images + _patch_multiply_adds(settings) * settings.lesion_pretraining


def _with_effort(settings: CurriculumSettings, count: int) -> int:
    return max(1, round(count * settings.effort))


def _patch_multiply_adds(settings: CurriculumSettings) -> float:
    total = 0
    for kind in SCALES:
        patches = malignancy_patches(settings, kind) + sum(count for count, _ in detection_phases(settings, kind))
        total += patches * settings.patch_stages.patch**2 * settings.of(kind).blocks
    return total * MULTIPLY_ADDS


def _image_multiply_adds(settings: CurriculumSettings) -> float:
    return sum(BREAST_SHARE * pixel_count(settings, kind) * settings.of(kind).blocks * MULTIPLY_ADDS for kind in SCALES)
