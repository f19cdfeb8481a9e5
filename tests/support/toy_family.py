"""A model that costs nothing to train and writes down whom it saw, for testing what surrounds training."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

from mammocad.core.mammogram import Acquisition, Frame, Sample
from mammocad.core.model import CurvePoint, Fitted
from mammocad.core.progress import silent
from mammocad.core.records import Case, Prediction
from mammocad.core.storage import digest
from mammocad.experiments.params import Params
from mammocad.experiments.spec import ModelSpec


def toy_samples(patients=24):
    cases = [
        Case("toy", f"{index}-{view}", str(index), "", malignant=index % 2 == 0, laterality="L", view=view)
        for index in range(patients)
        for view in ("CC", "MLO")
    ]
    return [Sample(case, Path(f"{case.image}.npy"), 1, Frame(0, 0, 1, 1, 9, 9), Acquisition(1, "")) for case in cases]


@dataclass(frozen=True)
class ToyModel:
    patients: list[str]
    skill: float

    def save(self, folder):
        (folder / "model.json").write_text(json.dumps(vars(self)))


@dataclass(frozen=True)
class ToyTrainer:
    """Its skill grows with the dense network's learning rate, so a search has something to find."""

    skill: float
    diary: Path

    def fit(self, samples, seed, progress=silent):
        patients = sorted({sample.case.patient for sample in samples})
        if (self.diary / "crash").exists() and len(list(self.diary.glob("fit-*"))) >= 2:
            raise KeyboardInterrupt
        self._write("fit", patients)
        return Fitted(ToyModel(patients, self.skill), (CurvePoint("loss", 0, 1.0),), (f"Saw {len(patients)}.",))

    def predict(self, model, sample):
        assert sample.case.patient not in model.patients
        self._write("predict", [sample.case.patient])
        noise = int(digest(sample.case.patient)[:4], 16) / 16**4
        return Prediction((noise + model.skill * sample.case.malignant) / (1 + model.skill))

    def _write(self, event, patients):
        (self.diary / f"{event}-{uuid.uuid4().hex}").write_text(json.dumps(patients))


@dataclass(frozen=True)
class ToyFamily(ModelSpec):
    """`work` is the diary's folder."""

    worker_count: int = 1

    def trainer(self, overrides, checkpoints=None, threads=1):
        return ToyTrainer(self.settings(overrides).learning_rate, self.work)

    def workers(self):
        return self.worker_count

    def seen(self, event="*"):
        return [set(json.loads(path.read_text())) for path in self.work.glob(f"{event}-*")]


def toy_family(diary, workers=1, **search):
    diary.mkdir(exist_ok=True)
    search = {"trials": 4, "space": {"learning_rate": {"low": 0.5, "high": 0.9}}} | search
    return ToyFamily("dense", Params.model_validate({"tune": {"dense": search}}), diary, workers)
