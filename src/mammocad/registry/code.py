"""The code and libraries that a model needs in order to score."""

import re
from importlib.metadata import version
from pathlib import Path

from mammocad.core.fingerprint import PACKAGE, source_files

SETTINGS_IMPORT = re.compile(rf"^\s*from {PACKAGE.name}\.(core\.settings\.\w+) import", re.MULTILINE)
OWN_IMPORT = re.compile(rf"^(\s*from ){PACKAGE.name}\b", re.MULTILINE)
IMPORTED_ON_DEMAND = ("cascade", "networks", "metrics")
SHARED_LIBRARIES = (
    "imagecodecs",
    "joblib",
    "mlflow",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "psutil",
    "pybase64",
    "pydantic",
    "pydicom",
    "safetensors",
    "scipy",
)
NETWORK_LIBRARIES = ("timm", "torch", "torchvision")


def scoring_files(model: str) -> list[Path]:
    """The runtime with all that it imports, less what it never runs: other models, and fitting a calibration."""
    own = set(source_files("cascade.model" if model == "cascade" else f"networks.{model}.model"))
    shared = source_files("registry.runtime")
    files = own | {path for path in shared if path.relative_to(PACKAGE).parts[0] not in IMPORTED_ON_DEMAND}
    files.add(PACKAGE / "metrics" / "calibration.py")
    waiting = list(files)
    while waiting:
        for module in SETTINGS_IMPORT.findall(waiting.pop().read_text(encoding="utf-8")):
            if (path := PACKAGE.joinpath(*module.split(".")).with_suffix(".py")) not in files:
                files.add(path)
                waiting.append(path)
    folders = {folder for path in files for folder in path.parents if folder.is_relative_to(PACKAGE)}
    return sorted(files | {folder / "__init__.py" for folder in folders})


def copy_renamed(source: Path, target: Path, package: str) -> None:
    """Copy a module so that it imports from `package` in place of mammocad."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(OWN_IMPORT.sub(rf"\g<1>{package}", source.read_text(encoding="utf-8")), encoding="utf-8")


def requirements(model: str) -> list[str]:
    """Pinned to what is installed, less build labels such as "+cpu", which no ordinary index has."""
    libraries = SHARED_LIBRARIES if model == "cascade" else SHARED_LIBRARIES + NETWORK_LIBRARIES
    return [f"{library}=={version(library).partition('+')[0]}" for library in libraries]
