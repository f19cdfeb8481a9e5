"""A saved model by its family's name. No training code is imported."""

from pathlib import Path

from mammocad.core.model import Model, ModelName


def load_model(name: ModelName, weights_folder: Path) -> Model:
    """The model that `Model.save` wrote to `weights_folder`."""
    match name:
        case "cascade":
            from mammocad.models.cascade.model import load as load_cascade

            return load_cascade(weights_folder)
        case "curriculum":
            from mammocad.models.curriculum.model import load as load_curriculum

            return load_curriculum(weights_folder)
        case "dense":
            from mammocad.models.dense.model import load as load_dense

            return load_dense(weights_folder)
