import multiprocessing
import signal
from dataclasses import replace

import optuna
import pytest
from support.searches import PLAN, join_in, killed_in_fifth_trial, values

from mammocad.experiments.card import Trial
from mammocad.experiments.tuning.search import best_settings, run_search

SPAWN = multiprocessing.get_context("spawn")


def untimed(trials):
    return [replace(trial, seconds=None) for trial in trials]


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path / 'optuna.db'}"


def test_defaults_come_first_and_values_stay_in_their_dimensions(url):
    first, *rest = run_search(url, "key", PLAN, values)
    assert (first.settings, first.value) == ({}, 0.5)
    assert len({trial.settings["x"] for trial in rest}) == 7
    assert all(trial.settings["n"] in (1, 2, 3, 4) and trial.settings["kind"] in "ab" for trial in rest)


def test_a_search_leaves_optunas_logging_as_it_was(url):
    optuna.logging.set_verbosity(optuna.logging.INFO)
    run_search(url, "key", replace(PLAN, trials=1), values)
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


def test_a_lagging_trial_is_pruned_before_its_second_step(url):
    second_steps = []

    def falling(settings):
        yield 1 - len(second_steps) / 10
        second_steps.append(settings)
        yield 0.5

    trials = run_search(url, "key", PLAN, falling)
    assert [trial.value for trial in trials] == [0.5, 0.5] + [None] * 6
    assert len(second_steps) == 2


def test_quick_trials_move_only_their_keys_of_the_best(url):
    plan = replace(PLAN, trials=5, quick_trials=3, quick_keys=("n",))
    trials = run_search(url, "key", plan, lambda settings: [None, settings.get("x", 0)])
    best = max(trials[:5], key=lambda trial: trial.value).settings
    assert [trial.settings | {"n": 0} for trial in trials[5:]] == [best | {"n": 0}] * 3


def test_a_killed_search_resumes_and_ends_like_a_whole_one(url):
    process = SPAWN.Process(target=killed_in_fifth_trial, args=(url,))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    resumed = run_search(url, "key", PLAN, values)
    assert [trial.seconds is not None for trial in resumed] == [False] * 4 + [True] * 4
    assert untimed(resumed) == untimed(run_search(url, "another", PLAN, values))


def test_two_workers_share_a_search_without_repeating_a_trial(url):
    run_search(url, "key", replace(PLAN, trials=1), values)
    barrier = SPAWN.Barrier(2)
    workers = [SPAWN.Process(target=join_in, args=(url, barrier)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    trials = run_search(url, "key", PLAN, values)
    assert all(trial.seconds is None for trial in trials)
    assert len({repr(trial.settings) for trial in trials}) == 8


def test_a_trial_that_another_worker_has_only_just_started_keeps_its_place(url):
    alone = run_search(url, "alone", replace(PLAN, trials=3), values)
    run_search(url, "key", replace(PLAN, trials=1), values)
    optuna.load_study(study_name="key", storage=url).ask()
    assert run_search(url, "key", replace(PLAN, trials=3), values)[1].settings == alone[2].settings


@pytest.mark.parametrize(("value", "winner"), [(0.72, {}), (0.74, {"x": 1}), (None, {})])
def test_only_a_clear_gain_displaces_the_defaults(value, winner):
    assert best_settings([Trial("", 0, {}, 0.7), Trial("", 1, {"x": 1}, value)], min_gain=0.03) == winner
