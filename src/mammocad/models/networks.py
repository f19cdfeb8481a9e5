"""What the declarations of all network families share. Importing this does not import torch."""

from functools import partial

from mammocad.models.family import Cache, Family
from mammocad.training.settings import PatchSettings

PATCH_TABLE = Cache(
    "patches",
    "List the positions that the networks learn from.",
    PatchSettings,
    "mammocad.training.patches.table:build_patch_table",
)
network_family = partial(
    Family,
    cache=PATCH_TABLE,
    requirements=("huggingface-hub", "timm", "torch", "torchvision"),
    workers="mammocad.training.hardware.devices:fits_at_once",
    uses_all_cores=True,
    distributed=True,
)
