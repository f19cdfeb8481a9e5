"""A model to hand on. Only what scoring needs is copied, so a file that a later release adds stays behind."""

import json
import re
import shutil
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from mammocad.core.errors import UserError
from mammocad.core.storage import digest, file_digest
from mammocad.experiments.card import WEIGHTS
from mammocad.models.table import load_family
from mammocad.registry.model_registry import DISCLAIMER, headline_list
from mammocad.registry.packaging.code import ScoringCode
from mammocad.registry.packaging.saving import save_bundle
from mammocad.scoring.bundle import BUNDLE, CALIBRATION, MANIFEST, LoggedModel, Manifest

MLMODEL, SCRIPT, CARD = "MLmodel", "pyfunc_model.py", "MODEL_CARD.md"
ENVIRONMENT = ("requirements.txt", "conda.yaml", "python_env.yaml")
MLMODEL_KEYS = ("flavors", "is_signature_from_type_hint", "metadata", "mlflow_version", "signature")
"""The others name the run that logged the model, and its time."""
PATH = re.compile(r"(~[\w.-]*|\.\.?|[A-Za-z]:|\w+:/)?[/\\]")
"""Matches a setting that names a folder or an address, such as that of the starting weights."""
REMOVED = "removed"

README = """\
# {name}

A mammography model made with mammocad. {disclaimer}
{warning}
## Using it

    mammocad score SCANS --model THIS_FOLDER --out results

Or, without mammocad:

    pip install -r THIS_FOLDER/requirements.txt
    MLFLOW_DISABLE_TELEMETRY=true mlflow models serve -m THIS_FOLDER --env-manager local

Loading it runs the code in `code/`.

## What it learnt from

{datasets}

This folder holds no record of the training patients, so nothing can check that your test patients were not among them.

## Results

Measured by its makers on patients that it had not seen, with 95% intervals. Measure it again on your own data.

{results}
"""


def export_model(model: LoggedModel, folder: Path) -> LoggedModel:
    """Write `model` to `folder`, whole or not at all, without its predictions, training patients or local paths.

    It keeps its own code and format, and gives the same answers. A bundle that has no code, as the one inside the
    package, gets today's.
    """
    manifest = model.manifest
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder}: is in use; give a new or empty folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder if folder.exists() else folder.parent, prefix=".partial-") as name:
        scratch = Path(name).resolve()
        draft, is_bare = LoggedModel(scratch / "export"), not (model.folder / MLMODEL).is_file()
        # The makers' own description has credits that the data's licence asks to go wherever the weights go.
        if (card := model.folder / ("README.md" if is_bare else CARD)).is_file():
            _copy(card, draft.folder / CARD)
        if is_bare:
            code = ScoringCode(load_family(manifest.family))
            _copy_bundle(model.files, scratch / BUNDLE)
            packaged = replace(manifest, package=code.package, loader=code.loader)
            model = LoggedModel(save_bundle(scratch / BUNDLE, packaged, scratch))
        _copy_bundle(model.files, draft.files)
        _write_manifest(model, draft)
        _copy_code(model, draft)
        (draft.folder / "README.md").write_text(_readme(draft.manifest), encoding="utf-8")
        if folder.exists():  # It may be the current folder, which must not be replaced.
            for path in sorted(draft.folder.iterdir(), key=lambda path: path.name == MLMODEL):
                path.rename(folder / path.name)
        else:
            draft.folder.rename(folder)
    return LoggedModel(folder)


def _copy_bundle(source: Path, target: Path) -> None:
    weights = [path for path in (source / WEIGHTS).rglob("*") if path.is_file()]
    if not weights:
        raise UserError(f"{source}: the model's weights are lost")
    for path in (*weights, source / CALIBRATION):
        copy = _copy(path, target / path.relative_to(source))
        if path.suffix == ".json" and (clean := _without_paths(given := json.loads(path.read_bytes()))) != given:
            _write(copy, clean)


def _write_manifest(model: LoggedModel, draft: LoggedModel) -> None:
    """In the model's own format, since its own code reads it."""
    fields = json.loads((model.files / MANIFEST).read_bytes())
    # The registered hash covers the training cases too. Only its start stays, by which answers name the model.
    content = digest(fields["package"], *(file_digest(path) for path in sorted(draft.files.rglob("*.*"))))
    changed = {"content_hash": fields["content_hash"][:8] + content[8:], "settings": _without_paths(fields["settings"])}
    _write(draft.files / MANIFEST, fields | changed)


def _copy_code(model: LoggedModel, draft: LoggedModel) -> None:
    if not (modules := list(model.code.rglob("*.py"))):
        raise UserError(f"{model.folder}: the model's code is lost")
    for path in (*modules, *(model.folder / name for name in (SCRIPT, *ENVIRONMENT))):
        _copy(path, draft.folder / path.relative_to(model.folder))
    yaml = YAML()
    logged = yaml.load(model.folder / MLMODEL)
    kept: dict[str, Any] = {key: logged[key] for key in MLMODEL_KEYS if key in logged}
    kept["model_uuid"] = uuid.uuid4().hex
    flavor = kept["flavors"]["python_function"]
    flavor["model_code_path"] = SCRIPT
    flavor["artifacts"][BUNDLE]["uri"] = flavor["artifacts"][BUNDLE]["path"]
    yaml.dump(kept, draft.folder / MLMODEL)


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_paths(each) for each in value]
    return REMOVED if isinstance(value, str) and PATH.match(value) else value


def _readme(manifest: Manifest) -> str:
    datasets = (f"- {info.name}. Label: {info.label}. {info.credit}".rstrip() for info in manifest.datasets)
    return README.format(
        name=f"{manifest.model}-{manifest.content_hash[:8]}",
        disclaimer=DISCLAIMER,
        warning=f"\n**{manifest.warning}**\n" if manifest.warning else "",
        datasets="\n".join(datasets),
        results=headline_list(manifest.metrics),
    )


def _copy(source: Path, target: Path) -> Path:
    """Without the source's permissions, which in DVC's cache forbid writing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source, target)


def _write(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")
