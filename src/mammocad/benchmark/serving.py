"""A request to MLflow's server on loopback, beside the same image scored as the command line scores it."""

import base64
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from mammocad.benchmark.commands import SCRIPTS
from mammocad.benchmark.timing import Timing, Workload
from mammocad.core.errors import UserError
from mammocad.registry.packaging.export import export_model
from mammocad.scoring.bundle import Answer

LOOPBACK = "127.0.0.1"
START_SECONDS = 180
REPEATS = 5


def served_request(workload: Workload) -> Timing:
    """A request to MLflow's server, less its transport, beside scoring the same file."""
    model = workload.champion()
    runtime, direct, served, transport = model.start(), [], [], []
    # Exported, since the starter model is no MLflow model until then.
    with TemporaryDirectory() as folder, _server(export_model(model, Path(folder)).folder) as port:
        for path, _ in workload.images:
            image = base64.b64encode(path.read_bytes()).decode()
            # MLflow parses a column that the model does not have, and then drops it.
            real, idle = (
                json.dumps({"dataframe_records": [row]}).encode()
                for row in ({"image": image}, {"image": "", "ballast": image})
            )
            if error := runtime.score(path, {})["error"] or _post(port, real)["error"]:
                raise UserError(error)
            direct.append(workload.best(partial(runtime.score, path, {}), REPEATS))
            served.append(workload.best(partial(_post, port, real), REPEATS))
            transport.append(workload.best(partial(_post, port, idle), REPEATS))
    method = (
        f"{model.manifest.model}, {workload.images_text}, less {fmean(transport):.3f} s for a request of the same size "
        "that scores nothing; plain: the same image scored from its file"
    )
    return Timing(fmean(direct), fmean(served) - fmean(transport), "slow-down", 1.3, method)


def _post(port: int, body: bytes) -> Answer:
    with closing(HTTPConnection(LOOPBACK, port, timeout=START_SECONDS)) as connection:
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise UserError(f"MLflow's server answered with status {response.status}")
        return json.load(response)["predictions"][0]


@contextmanager
def _server(model: Path) -> Iterator[int]:
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    options = f"--env-manager local --host {LOOPBACK} --port {port}".split()
    variables = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with subprocess.Popen(
        [SCRIPTS / "mlflow", "models", "serve", "-m", model, *options],
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listens(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise UserError(f"{model}: `mlflow models serve` did not start; run it to see why")
                time.sleep(0.2)
            yield port
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
