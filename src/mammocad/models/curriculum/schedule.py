"""The phases that resolved settings call for, with effort applied, and what they cost."""

from mammocad.core.records import FindingKind
from mammocad.models.curriculum.settings import SCALES, CurriculumSettings
from mammocad.models.curriculum.tiling import pixel_count

MULTIPLY_ADDS = 1400
"""For one pixel and one block a group."""
BREAST_SHARE = 0.5
"""Of a file's tiles, those that hold breast."""


def scaled_to(settings: CurriculumSettings, images: int) -> CurriculumSettings:
    """With the effort that gives a fit on many images as many epochs as one on `schedule_images`."""
    factor = max(1, images / settings.schedule_images) if settings.schedule_images else 1
    return settings.model_copy(update={"effort": settings.effort * factor})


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
    spared = sum(_patch_costs(settings).values()) / _image_multiply_adds(settings)
    steps = sum(steps for steps, _ in phases) + round(spared)
    # AdamW's rate for whole images suits fine-tuning, and is too low for a random start.
    rate = phases[0][1] if settings.optimiser == "rmsprop" else settings.patch_stages.learning_rate * factor / 10
    return [(steps, rate)]


def multiply_adds(settings: CurriculumSettings) -> float:
    """Roughly, over the forward passes of all training: the budget that an ablation holds equal."""
    return sum(phase_costs(settings).values())


def phase_costs(settings: CurriculumSettings) -> dict[str, float]:
    """The multiply-adds of each phase, by its name."""
    phases = enumerate(image_phases(settings), 1)
    on_images = {f"whole_image_{number}": steps * _image_multiply_adds(settings) for number, (steps, _) in phases}
    return on_images | (_patch_costs(settings) if settings.lesion_pretraining else {})


def _with_effort(settings: CurriculumSettings, count: int) -> int:
    return max(1, round(count * settings.effort))


def _patch_costs(settings: CurriculumSettings) -> dict[str, float]:
    costs: dict[str, float] = {}
    for kind in SCALES:
        each = settings.patch_stages.patch**2 * settings.of(kind).blocks * MULTIPLY_ADDS
        for number, (patches, _) in enumerate(detection_phases(settings, kind), 1):
            costs[f"{kind}_detection_{number}"] = patches * each
        costs[f"{kind}_malignancy"] = malignancy_patches(settings, kind) * each
    return costs


def _image_multiply_adds(settings: CurriculumSettings) -> float:
    return sum(BREAST_SHARE * pixel_count(settings, kind) * settings.of(kind).blocks * MULTIPLY_ADDS for kind in SCALES)
