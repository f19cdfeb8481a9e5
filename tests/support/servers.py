"""Servers that a test starts on loopback and stops again."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support.studies import SCRIPTS

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def s3_server():
    """Yields moto's endpoint."""
    port = free_port()
    with running(SCRIPTS / "moto_server", "--host", LOOPBACK, "--port", port) as process:
        _wait_for(process, port)
        yield f"http://{LOOPBACK}:{port}"


def postgres_programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def postgres_server(*databases):
    """Yields the URL of a new server, less a database's name."""
    programs, port = postgres_programs(), free_port()
    # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            subprocess.run([programs / program, *arguments], cwd=folder, check=True, **user)

        if user:
            shutil.chown(folder, **user)
        run("initdb", "--pgdata=data", "--username=test", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        run("pg_ctl", "start", "--pgdata=data", "--wait", f"--options=-F -h {LOOPBACK} -p {port} -k ''")
        try:
            for name in databases:
                run("createdb", f"--host={LOOPBACK}", f"--port={port}", "--username=test", name)
            yield f"postgresql+psycopg://test@{LOOPBACK}:{port}"
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--wait", "--mode=immediate")


def orthanc_program():
    return shutil.which("Orthanc") or shutil.which("/usr/sbin/Orthanc")


@contextmanager
def orthanc_server(folder):
    """Yields the URL of an empty archive. It has no DICOM port, and answers only this machine."""
    port = free_port()
    places = dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(folder / "archive"))
    settings = places | {"HttpPort": port, "RemoteAccessAllowed": False, "DicomServerEnabled": False}
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with running(orthanc_program(), folder / "orthanc.json") as process:
        _wait_for(process, port)
        yield f"http://{LOOPBACK}:{port}"


def _wait_for(process, port):
    while True:
        with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port)):
            return
        assert process.poll() is None
        time.sleep(0.1)
