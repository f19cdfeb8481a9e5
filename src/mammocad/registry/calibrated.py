"""A logged model with the same weights and a new calibration, ready to be registered or saved."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from mammocad.core.code.fingerprint import PACKAGE
from mammocad.core.records import Outcome
from mammocad.core.storage import digest, write_json
from mammocad.core.tables import write_records
from mammocad.experiments.card import ModelCard
from mammocad.experiments.cohort import data_hash
from mammocad.metrics.calibration import Calibration
from mammocad.models.table import load_family
from mammocad.registry.journal.sharing import copy_model
from mammocad.registry.packaging.code import ScoringCode
from mammocad.registry.packaging.saving import save_bundle
from mammocad.scoring.bundle import BUNDLE, CALIBRATION, MANIFEST, LoggedModel, Manifest
from mammocad.scoring.predictions import CALIBRATION_OUTCOMES, CALIBRATION_PATIENTS
from mammocad.scoring.training_patients import TrainingPatients


@dataclass(frozen=True)
class CalibratedModel:
    """It keeps its parent's code. A parent that runs the installed code, as `starter` does, is given today's."""

    parent: LoggedModel
    card: ModelCard
    manifest: Manifest
    calibration: Calibration
    outcomes: Sequence[Outcome]
    """Those of local patients that the calibration was fitted on, under pseudonyms."""
    patients: TrainingPatients | None
    """Recognises them; None if the parent's record still holds."""
    artifacts: Sequence[Path] = ()

    @classmethod
    def of(
        cls,
        parent: LoggedModel,
        card: ModelCard,
        calibration: Calibration,
        metrics: dict[str, dict[str, float]],
        outcomes: Sequence[Outcome],
        patients: TrainingPatients | None,
    ) -> "CalibratedModel":
        """`card` is the parent's, under the new model's name. The same calibration again gives the same version."""
        manifest = parent.manifest
        if manifest.package == PACKAGE.name:
            code = ScoringCode(load_family(manifest.family))
            manifest = replace(manifest, package=code.package, loader=code.loader)
        label = f"{manifest.model}-{manifest.content_hash[:8]}"
        datasets = " + ".join(sorted({outcome.case.dataset for outcome in outcomes})) or "out-of-fold predictions"
        # Pseudonyms are drawn anew each time, so they must not reach a hash.
        truth = data_hash(replace(one.case, patient="", exam="", image="", woman=None) for one in outcomes)
        fitted = TypeAdapter(Calibration).dump_json(calibration).decode()
        content_hash = digest(manifest.content_hash, manifest.package, fitted, truth)
        goal = {name: share for name, share in asdict(calibration.goal).items() if share} if calibration.goal else {}
        card = replace(
            card,
            settings=card.settings | {"calibration": {"of": label, "data": datasets, **goal}},
            data_hash=digest(manifest.content_hash, truth),
            split="thresholds cross-fitted",
            notes=(f"The weights of {label}, calibrated on {datasets} for {calibration.goal}.",),
        )
        manifest = replace(manifest, model=card.model, content_hash=content_hash, metrics=metrics)
        return cls(parent, card, manifest, calibration, outcomes, patients)

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return self.manifest.metrics

    def save(self, scratch: Path) -> Path:
        """Write the model under `scratch`, and return its folder."""
        if self.parent.manifest.package != PACKAGE.name:
            copy_model(self.parent.folder, saved := scratch / "model")
        else:
            bundle = shutil.copytree(self.parent.files, scratch / BUNDLE, copy_function=shutil.copyfile)
            saved = save_bundle(bundle, self.manifest, scratch)
        files = LoggedModel(saved).files
        write_json(files / MANIFEST, self.manifest, Manifest)
        write_json(files / CALIBRATION, self.calibration, Calibration)
        if self.patients:
            write_json(files / CALIBRATION_PATIENTS, self.patients, TrainingPatients)
            write_records(files / CALIBRATION_OUTCOMES, self.outcomes, Outcome)
        return saved
