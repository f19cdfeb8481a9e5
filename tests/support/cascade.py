"""A small trained cascade. In tests/, `python -m support.cascade` stores one as the example of today's model format."""

import json
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

from support.registry import SmallStudy
from support.studies import REPOSITORY

from mammocad.core.records import Outcome
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.phantoms.cohort import write_phantoms
from mammocad.imaging.store import prepare_samples
from mammocad.models.cascade.candidates.cache import build_candidates
from mammocad.models.cascade.settings import CandidateSettings, CascadeSettings
from mammocad.models.cascade.training import CascadeTrainer
from mammocad.registry.locate import locate
from mammocad.scoring.bundle import FORMAT_VERSION

STORED = REPOSITORY / "tests/registry/stored"


def small_cascade(folder):
    """A cascade that learnt from the first two of four phantom patients, and its predictions for all four."""
    dataset = write_phantoms(folder / "data", patients=4)
    samples = prepare_samples(dataset.cases, folder / "data", folder / "prepared", PrepareSettings())
    build_candidates(samples, CandidateSettings(), folder / "candidates")
    trainer = CascadeTrainer(CandidateSettings(), CascadeSettings(), folder / "candidates")
    model = trainer.fit(samples[:8], seed=0).model
    model.save(folder / "weights")
    return SimpleNamespace(
        data=folder / "data",
        weights=folder / "weights",
        files=[dataset.root / sample.case.path for sample in samples],
        outcomes=[Outcome(row.case, trainer.predict(model, row), row.acquisition.pixel_mm) for row in samples],
    )


def store_example(scratch):
    """The logged model, the first format's image, and the answer that the model gives for it."""
    trained, example = small_cascade(scratch), scratch / "example"
    study = SmallStudy.make(scratch / "study", trained.weights)
    study.register(trained.outcomes[:8])
    model = locate(study.store, "cascade")
    shutil.unpack_archive(STORED / "model-format-1.zip", example)
    shutil.rmtree(example / "model")
    shutil.copytree(model.folder, example / "model")
    answer = model.start().score((example / "image.png").read_bytes(), {"pixel_mm": 0.4})
    (example / "answer.json").write_text(json.dumps(answer))
    shutil.make_archive(STORED / f"model-format-{FORMAT_VERSION}", "zip", example)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store_example(Path(scratch))
