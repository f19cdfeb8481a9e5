"""The curriculum's entry in the table of families."""

from mammocad.core.settings.tune import SearchSettings
from mammocad.models.curriculum.settings import DEFAULT_SPACE, CurriculumSettings
from mammocad.models.networks import network_family

FAMILY = network_family(
    summary="Scores whole images with two Wide ResNets that first learn lesions from patches.",
    settings=CurriculumSettings,
    trainer="mammocad.models.curriculum.training:CurriculumTrainer",
    loader="mammocad.models.curriculum.model:load",
    search=SearchSettings(space=DEFAULT_SPACE),
)
