import threading

from mammocad.experiments.workers import run_jobs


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
