"""Rebuilding the model inside the package, as an ordinary study of CBIS-DDSM."""

import shutil
from dataclasses import replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.model import STARTER
from mammocad.core.records import Case
from mammocad.core.storage import read_json, write_json
from mammocad.core.tables import read_records
from mammocad.datasets.patients.clues import CBIS
from mammocad.experiments.card import TRAINING_CASES, WEIGHTS
from mammocad.metrics.calibration import Calibration
from mammocad.pipeline.scaffold import init_study
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import Metrics, trained_models
from mammocad.registry.packaging.saving import describe
from mammocad.scoring.bundle import CALIBRATION, INSTALLED_PACKAGE, MANIFEST, TRAINING_PATIENTS, Manifest
from mammocad.scoring.starter import STARTER_FOLDER
from mammocad.scoring.training_patients import TrainingPatients

CREDIT = (
    "CBIS-DDSM, CC BY 3.0: Lee et al., Scientific Data 2017, doi:10.7937/K9/TCIA.2016.7O02S9CY, "
    "from the DDSM of Heath et al."
)


def starter_study(folder: Path) -> Study:
    """Make a study with the starter model's settings. One that is there keeps its own, so a killed build resumes."""
    if not (params := Study(folder).params_file).exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(STARTER_FOLDER / params.name, params)
    study = init_study(folder)
    if others := [path.name for path in study.data.glob("[!.]*") if path.name != CBIS]:
        raise UserError(f"{study.data} holds {others[0]}, but {STARTER} learns from CBIS-DDSM alone; give a new folder")
    return study


def write_starter(study: Study) -> Path:
    """Write the trained model as the package holds it, without predictions or sketches, and return its folder."""
    model, folder = trained_models(study)[0], study.work / STARTER
    calibration = read_json(study.calibration_file(model.name), Calibration)
    card = model.card()
    manifest = describe(model.folder, card, read_json(study.metrics_file, Metrics)[model.name], calibration)
    datasets = tuple(replace(info, label="biopsy", credit=CREDIT) for info in card.datasets)
    # The patients who set its calibration are no fair test either.
    cases = [*read_records(model.folder / TRAINING_CASES, Case), *(outcome.case for outcome in model.outcomes())]
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(model.folder / WEIGHTS, folder / WEIGHTS, copy_function=shutil.copyfile)
    write_json(folder / TRAINING_PATIENTS, TrainingPatients.published(cases), TrainingPatients)
    write_json(folder / CALIBRATION, calibration, Calibration)
    write_json(
        folder / MANIFEST, replace(manifest, model=STARTER, package=INSTALLED_PACKAGE, datasets=datasets), Manifest
    )
    return folder
