"""A trained model's folder, as a self-contained MLflow pyfunc."""

import shutil
import warnings
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from mammocad.core.records import Case, Outcome
from mammocad.core.storage import digest, file_digest, read_json, write_json
from mammocad.core.tables import read_records, write_records
from mammocad.experiments.card import OUTCOMES, PARENT_PATIENTS, TRAINING_CASES, WEIGHTS, ModelCard
from mammocad.metrics.calibration import Calibration
from mammocad.models.table import load_family
from mammocad.registry.packaging.code import ScoringCode
from mammocad.registry.packaging.signature import signature
from mammocad.registry.tracking import Metrics
from mammocad.scoring.bundle import BUNDLE, CALIBRATION, FORMAT_VERSION, MANIFEST, TRAINING_PATIENTS, Manifest
from mammocad.scoring.training_patients import TrainingPatients


def describe(model_folder: Path, card: ModelCard, metrics: Metrics, calibration: Calibration) -> Manifest:
    """The content hash covers what decides answers and verdicts, and nothing that varies between equal runs."""
    family = card.family or card.model
    code = ScoringCode(load_family(family))
    weights = sorted(path for path in (model_folder / WEIGHTS).rglob("*") if path.is_file())
    content_hash = digest(
        code.package,
        card.prepare.model_dump_json(),
        TypeAdapter(Calibration).dump_json(calibration).decode(),
        *(file_digest(path) for path in [*weights, model_folder / OUTCOMES, model_folder / TRAINING_CASES]),
    )
    return Manifest(
        format_version=FORMAT_VERSION,
        model=card.model,
        content_hash=content_hash,
        package=code.package,
        family=family,
        loader=code.loader,
        uses_all_cores=code.family.uses_all_cores,
        synthetic=card.synthetic,
        datasets=card.datasets,
        prepare=card.prepare.model_dump(mode="json"),
        settings=card.settings,
        metrics={dataset: dict(values) for dataset, values in metrics.items()},
    )


def save_pyfunc(model_folder: Path, manifest: Manifest, calibration: Calibration, scratch: Path) -> Path:
    """Write the model under `scratch`, and return its folder."""
    bundle = scratch / BUNDLE
    shutil.copytree(model_folder / WEIGHTS, bundle / WEIGHTS, copy_function=shutil.copyfile)
    trained_on = TrainingPatients.of(read_records(model_folder / TRAINING_CASES, Case))
    if (model_folder / PARENT_PATIENTS).exists():
        trained_on = trained_on.inheriting(read_json(model_folder / PARENT_PATIENTS, TrainingPatients))
    outcomes = read_records(model_folder / OUTCOMES, Outcome)
    write_records(
        bundle / OUTCOMES, (replace(row, case=trained_on.pseudonymised(row.case)) for row in outcomes), Outcome
    )
    write_json(bundle / TRAINING_PATIENTS, trained_on, TrainingPatients)
    write_json(bundle / CALIBRATION, calibration, Calibration)
    return save_bundle(bundle, manifest, scratch)


def save_bundle(bundle: Path, manifest: Manifest, scratch: Path) -> Path:
    """Add the manifest to `bundle`, a folder named BUNDLE, and write it under `scratch` with today's scoring code.

    The manifest's `package` and `loader` must be those of that code. Returns the model's folder.
    """
    import mlflow.pyfunc

    package, saved = scratch / manifest.package, scratch / "model"
    write_json(bundle / MANIFEST, manifest, Manifest)
    code = ScoringCode(load_family(manifest.family))
    script = code.copy_to(scratch)
    # An example would be a whole mammogram, and MLflow would score it at every registration.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(saved),
            python_model=str(script),
            artifacts={BUNDLE: bundle.as_uri()},
            code_paths=[str(package)],
            signature=signature(),
            pip_requirements=code.requirements,
            metadata={"format_version": manifest.format_version, "synthetic": manifest.synthetic},
        )
    return saved
