"""The patch cache and the two networks."""

from typing import Literal

from pydantic import Field, JsonValue

from mammocad.core.settings.base import Section


class PatchSettings(Section):
    """The table of positions that both networks cut their patches around."""

    per_image: int = Field(256, ge=8)
    """Positions drawn inside each image's Otsu mask."""
    per_lesion: int = Field(32, ge=1)
    """Positions drawn inside each lesion."""


class CurriculumSettings(Section):
    """The multi-scale curriculum CNN."""

    preset: Literal["auto", "quick", "two-core", "paper"] = "auto"
    """The schedule. auto is quick on phantoms and two-core on real data; paper is the published one."""
    effort: float = Field(1.0, gt=0)
    """Multiplies the steps of every phase."""
    learning_rate_factor: float = Field(1.0, gt=0)
    """Multiplies the preset's learning rates."""
    size_augmentation: bool = True
    """Whether images are resized at random in training, and to several sizes at test."""
    lesion_pretraining: bool = True
    """Whether the patch stages run first. If not, the whole-image stage gets their budget."""


class DenseSettings(Section):
    """The dense detector."""

    preset: Literal["auto", "quick", "two-core"] = "auto"
    """The schedule. auto is quick on phantoms and two-core on real data."""
    effort: float = Field(1.0, gt=0)
    """Multiplies the steps of every phase."""
    backbone: str = "resnet18.a1_in1k"
    """A timm model with features at strides 8 and 16."""
    weights: str = "auto"
    """imagenet, none, or a folder with the backbone's model.safetensors. auto is none if quick, else imagenet."""
    pixel_mm: float = Field(0.45, ge=0.2, le=1.5)
    """The spacing at which the backbone looks for masses."""
    learning_rate: float = Field(1e-3, gt=0)
    """The peak of the one-cycle schedule."""
    weight_decay: float = Field(0.05, ge=0)
    """AdamW's."""


DEFAULT_SPACES: dict[str, dict[str, dict[str, JsonValue]]] = {
    "curriculum": {"learning_rate_factor": {"low": 0.3, "high": 3.0, "log": True}},
    "dense": {
        "learning_rate": {"low": 3e-4, "high": 3e-3, "log": True},
        "weight_decay": {"low": 0.005, "high": 0.3, "log": True},
    },
}
