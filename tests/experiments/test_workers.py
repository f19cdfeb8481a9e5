import subprocess
import sys
import threading

import psutil

from mammocad.experiments.workers import run_jobs

ENDLESS = """
import os, pathlib, sys, time
from mammocad.experiments.workers import run_jobs

def job(progress):
    os.write(1, b"%d\\n" % os.getpid())
    while True:
        progress("waiting", 0, 1)
        time.sleep(0.05)

list(run_jobs([("a", job), ("b", job)], "", 2, pathlib.Path(sys.argv[1]), lambda *event: None))
"""


def test_a_jobs_progress_arrives_while_it_still_runs(tmp_path):
    heard = threading.Event()

    def job(progress):
        progress("patches", 3, 10)
        return heard.wait(60)

    def listen(*event):
        if event == ("fold-0: patches", 3, 10):
            heard.set()

    assert list(run_jobs([("fold-0", job)], "Training", 1, tmp_path, listen)) == [True]
    assert not list(tmp_path.iterdir())


def test_workers_stop_when_their_caller_is_killed(tmp_path):
    caller = psutil.Popen([sys.executable, "-c", ENDLESS, tmp_path], stdout=subprocess.PIPE, text=True)
    with caller:
        workers = [psutil.Process(int(caller.stdout.readline())) for _ in range(2)]
        caller.kill()
    _, alive = psutil.wait_procs(workers, timeout=60)
    for worker in alive:
        worker.kill()
    assert not alive
