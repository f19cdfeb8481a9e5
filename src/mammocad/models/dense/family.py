"""The dense detector's entry in the table of families."""

from mammocad.core.settings.tune import SearchSettings
from mammocad.models.dense.settings import DEFAULT_SPACE, DenseSettings
from mammocad.models.networks import network_family
from mammocad.training.pretrained import local_weights

FAMILY = network_family(
    summary="Outlines masses and calcifications and scores images with a fully convolutional network.",
    settings=DenseSettings,
    trainer="mammocad.models.dense.training:trainer",
    loader="mammocad.models.dense.model:load",
    search=SearchSettings(space=DEFAULT_SPACE),
    pretrained_weights=lambda settings: local_weights(settings.weights),
)
