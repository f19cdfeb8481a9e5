"""Small studies with a registry, built without DVC."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from typer.testing import CliRunner

from mammocad.cli.main import app
from mammocad.core.model import CurvePoint
from mammocad.core.records import Case, DatasetInfo, Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.storage import digest, write_json
from mammocad.core.tables import write_records
from mammocad.experiments.card import CARD, OUTCOMES, TRAINING_CASES, WEIGHTS, ModelCard
from mammocad.experiments.params import load_params
from mammocad.metrics.calibration import fit_calibration
from mammocad.metrics.summary import summarise
from mammocad.promotion.champions import submit
from mammocad.registry.model_registry import read_registered
from mammocad.registry.registration import TrainedModel
from mammocad.registry.store import open_store

EVALUATE = EvaluateSettings(resamples=200)
MAMMOCAD = (sys.executable, "-c", "from mammocad.cli.main import main; main()")


@dataclass
class SmallStudy:
    root: Path
    weights: Path

    @classmethod
    def make(cls, root, weights, database=None):
        root.mkdir(parents=True, exist_ok=True)
        (root / "dvc.yaml").write_text("stages: {}\n")
        (root / "params.yaml").write_text(f"evaluate: {{resamples: {EVALUATE.resamples}}}\n")
        if database:
            shutil.copy(database, root / "mlflow.db")
        return cls(root, weights)

    @property
    def store(self):
        return open_store(self.root)

    def entry(self, model="cascade"):
        return read_registered(self.store, model)

    def champion(self, model="cascade"):
        return self.entry(model).aliases["champion"]

    def register(self, outcomes, *, model="cascade", trained_on=None, settings=None, artifacts=(), evaluate=EVALUATE):
        """Register the shared weights with these out-of-fold outcomes. A set named "phantom" is synthetic."""
        folder = self.root / "models" / model
        shutil.copytree(self.weights, folder / WEIGHTS, dirs_exist_ok=True)
        cases = [row.case for row in outcomes] if trained_on is None else trained_on
        names = sorted({case.dataset for case in cases})
        card = ModelCard(
            model,
            settings or {model: {"depth": 3}},
            PrepareSettings(),
            tuple(DatasetInfo(name, "manifest", synthetic=name == "phantom") for name in names),
            digest(*(case.content for case in cases)),
            "5-fold by patient, seed 0",
            {"refit": (CurvePoint("loss", 0, 0.9), CurvePoint("loss", 10, 0.4))},
        )
        write_json(folder / CARD, card, ModelCard)
        write_records(folder / OUTCOMES, outcomes, Outcome)
        write_records(folder / TRAINING_CASES, cases, Case)
        trained = TrainedModel(folder, summarise(outcomes, evaluate), fit_calibration(outcomes, evaluate), artifacts)
        return submit(self.root, trained, load_params(self.root / "params.yaml").gate)

    def set_gate(self, text):
        (self.root / "params.yaml").write_text(f"evaluate: {{resamples: {EVALUATE.resamples}}}\ngate: {text}\n")

    def history(self, model="cascade"):
        """As `mammocad versions` tells it."""
        with chdir(self.root):
            (listed,) = json_lines(cli("versions", model, "--json").stdout)
        return [(event["action"], event["version"]) for event in listed["history"]]

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *map(str, arguments)]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout


def cli(*arguments):
    """In this process, from the current folder."""
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def mammocad(*arguments, **options):
    return subprocess.run([*MAMMOCAD, *map(str, arguments)], capture_output=True, text=True, **options)


@contextmanager
def mlflow_on_loopback(command, folder, **variables):
    """Run one of MLflow's servers on a free port. Yields a session and the URL once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = ["mlflow", *command.split(), "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | variables | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    url, patient = f"http://127.0.0.1:{port}", Retry(total=300, read=0, backoff_factor=0.1, backoff_max=0.4)
    with subprocess.Popen(arguments, cwd=folder, env=environment, start_new_session=True) as process:
        try:
            with requests.Session() as session:
                session.trust_env = False
                session.mount("http://", HTTPAdapter(max_retries=patient))
                session.get(f"{url}/health").raise_for_status()
                yield session, url
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def nudged(outcomes, step):
    """Another model with the same ranking, and so the same metrics."""
    return [
        replace(row, prediction=replace(row.prediction, score=row.prediction.score * (1 - step / 64)))
        for row in outcomes
    ]
