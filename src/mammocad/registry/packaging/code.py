"""The code and libraries that a model needs in order to score."""

import ast
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

from mammocad.core.code.fingerprint import PACKAGE, code_fingerprint, source_files
from mammocad.core.storage import digest

ENTRY_POINTS = ("scoring.scorer", "registry.packaging.pyfunc_model")
FAMILIES = ("cascade", "networks")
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
    "scikit-image",
    "scipy",
)
NETWORK_LIBRARIES = ("huggingface-hub", "timm", "torch", "torchvision")


def scoring_files(model: str) -> list[Path]:
    """The runtime and the server's script with all that they load, less the other models."""
    return sorted({*source_files(*ENTRY_POINTS, without=FAMILIES), *source_files(_model_module(model))})


def scoring_fingerprint(model: str) -> str:
    """A hash of what those files do when they score. A comment, or a function that only training runs, leaves it."""
    return digest(code_fingerprint(*ENTRY_POINTS, without=FAMILIES), code_fingerprint(_model_module(model)))


def _model_module(model: str) -> str:
    return "models.cascade.model" if model == "cascade" else f"networks.{model}.model"


def copy_renamed(source: Path, target: Path, package: str) -> None:
    """Copy a module so that it imports from `package` in place of mammocad. All else stays, byte for byte."""
    code, old, new = source.read_bytes(), PACKAGE.name.encode(), package.encode()
    line_starts = [0, *accumulate(map(len, code.splitlines(keepends=True)))]
    edits = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and not node.level and _is_own(node.module or ""):
            edits.append((code.index(old, line_starts[node.lineno - 1] + node.col_offset), new))
        elif isinstance(node, ast.Import):
            for alias in (alias for alias in node.names if _is_own(alias.name)):
                # `import mammocad.x` binds the name mammocad, which the rest of the module goes on using.
                text = new if alias.asname else b"%s as %s, %s" % (new, old, new)
                edits.append((line_starts[alias.lineno - 1] + alias.col_offset, text))
    for start, text in sorted(edits, reverse=True):
        code = code[:start] + text + code[start + len(old) :]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(code)


def _is_own(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE.name


def requirements(model: str) -> list[str]:
    """Pinned to what is installed, less build labels such as "+cpu", which no ordinary index has."""
    libraries = SHARED_LIBRARIES if model == "cascade" else SHARED_LIBRARIES + NETWORK_LIBRARIES
    return [f"{library}=={version(library).partition('+')[0]}" for library in libraries]
