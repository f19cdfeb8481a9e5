"""A small search, and workers for it that another process can import."""

import os
import signal

from mammocad.core.settings.tune import Dimension
from mammocad.experiments.tuning.search import SearchPlan, run_search

SPACE = {"x": Dimension(low=0.0, high=1.0), "n": Dimension(low=1, high=4), "kind": Dimension(choices=("a", "b"))}
PLAN = SearchPlan(SPACE, trials=8, steps=2, seed=0)


def values(settings):
    return [settings.get("x", 0.5)] * 2


def killed_in_fifth_trial(url):
    started = []

    def fatal(settings):
        started.append(settings)
        if len(started) == 5:
            os.kill(os.getpid(), signal.SIGKILL)
        return values(settings)

    run_search(url, "key", PLAN, fatal)


def join_in(url, barrier):
    """A worker whose first trial waits for the other's, so that the two truly overlap."""
    started = []

    def together(settings):
        started.append(settings)
        if len(started) == 1:
            barrier.wait(120)
        return values(settings)

    run_search(url, "key", PLAN, together)
