"""The dense detector's entry in the table of families."""

from mammocad.core.settings.tune import SearchSettings
from mammocad.models.dense.settings import DEFAULT_SPACE, DenseSettings, suits_starter
from mammocad.models.family import FineTuning
from mammocad.models.networks import network_family
from mammocad.training.pretrained import local_weights

FAMILY = network_family(
    summary="Outlines masses and calcifications and scores images with a fully convolutional network.",
    settings=DenseSettings,
    trainer="mammocad.models.dense.training:DenseTrainer",
    loader="mammocad.models.dense.model:load",
    search=SearchSettings(space=DEFAULT_SPACE),
    pretrained_weights=lambda settings: local_weights(settings.weights),
    fine_tuning=FineTuning(
        architecture=(
            "backbone",
            "head_channels",
            "mass.deepest_stride",
            "calcification.deepest_stride",
            "classifier.deepest_stride",
        ),
        inherited=("pixel_mm", "calcification_pixel_mm", "inputs"),
        suits_starter=suits_starter,
    ),
)
