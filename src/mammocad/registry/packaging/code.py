"""The code and libraries that a model needs in order to score."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

from mammocad.core.code.fingerprint import PACKAGE, code_fingerprint, source_modules
from mammocad.models.family import Family, address

SCORER, SCRIPT = "mammocad.scoring.scorer", "mammocad.registry.packaging.pyfunc_model"
OUTSIDE = "outside"
"""The subpackage of a logged model that holds the code of a family from another package."""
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


@dataclass(frozen=True, slots=True)
class ScoringCode:
    """The scorer, the server's script and one family's loader, with all that they import."""

    family: Family

    @property
    def _roots(self) -> tuple[str, ...]:
        return SCORER, SCRIPT, address(self.family.loader)

    @property
    def package(self) -> str:
        """The name it is logged under. A comment, or a function that only training runs, does not change it."""
        return f"{PACKAGE.name}_{code_fingerprint(*self._roots)[:16]}"

    @property
    def loader(self) -> str:
        """The loader's address within that package."""
        return _inside(address(self.family.loader))

    @property
    def requirements(self) -> list[str]:
        """Pinned to what is installed, less build labels such as "+cpu", which no ordinary index has."""
        libraries = sorted({*SHARED_LIBRARIES, *self.family.requirements})
        return [f"{library}=={version(library).partition('+')[0]}" for library in libraries]

    def copy_to(self, folder: Path) -> Path:
        """Write the package into `folder`, and return the server's script."""
        modules, root = source_modules(*self._roots), folder / self.package
        tops = {name.partition(".")[0] for name in modules} - {PACKAGE.name}
        names = {PACKAGE.name: self.package} | {top: f"{self.package}.{_inside(top)}" for top in tops}
        for name, file in modules.items():
            path = root if name == PACKAGE.name else root.joinpath(*_inside(name).split("."))
            copy_renamed(file, path / file.name if file.name == "__init__.py" else path.with_suffix(".py"), names)
        return root.joinpath(*_inside(SCRIPT).split(".")).with_suffix(".py")


def _inside(name: str) -> str:
    own = f"{PACKAGE.name}."
    return name.removeprefix(own) if name.startswith(own) else f"{OUTSIDE}.{name}"


def copy_renamed(source: Path, target: Path, names: Mapping[str, str]) -> None:
    """Copy a module so that it imports each top-level package of `names` by its new name. All else stays as it is."""
    code = source.read_bytes()
    line_starts = [0, *accumulate(map(len, code.splitlines(keepends=True)))]
    edits = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and not node.level and (old := _top(node.module)) in names:
            start = code.index(old.encode(), line_starts[node.lineno - 1] + node.col_offset + len("from"))
            edits.append((start, old, names[old]))
        elif isinstance(node, ast.Import):
            for alias in node.names:
                if (old := _top(alias.name)) in names:
                    # `import mammocad.x` binds the name mammocad, which the rest of the module goes on using.
                    new = names[old] if alias.asname else f"{names[old]} as {old}, {names[old]}"
                    edits.append((line_starts[alias.lineno - 1] + alias.col_offset, old, new))
    for start, old, new in sorted(edits, reverse=True):
        code = code[:start] + new.encode() + code[start + len(old.encode()) :]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(code)


def _top(module: str | None) -> str:
    return (module or "").partition(".")[0]
