"""The trained model inside the package."""

from mammocad.core.code.fingerprint import PACKAGE
from mammocad.core.model import STARTER
from mammocad.scoring.bundle import LoggedModel

STARTER_FOLDER = PACKAGE / STARTER
STARTER_NOTICE = (
    f"No real model is registered here, so the {STARTER} model is used. It learnt masses on digitised film: "
    f"read {STARTER_FOLDER / 'README.md'} before you rely on it."
)


def starter_model() -> LoggedModel:
    """Unlike a registered model, it runs the installed code, with which it is released."""
    return LoggedModel(STARTER_FOLDER)
