import json

import numpy as np
import pytest
from support.registry import cli
from support.studies import command

from mammocad.benchmark.resampling import SyntheticCohort
from mammocad.benchmark.suite import ROWS, Measurement, markdown
from mammocad.benchmark.timing import Timing
from mammocad.cli.research.benchmark_command import ONLY_HELP


def test_every_row_is_measured_on_phantoms(study_copy):
    done = command(study_copy.root, "mammocad", "benchmark", "--quick", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = json.loads(done.stdout)["rows"]
    assert [row["name"] for row in rows] == list(ROWS)
    assert all(row["plain"] > 0 and np.isfinite(row["value"]) for row in rows)
    assert ", ".join(ROWS) in ONLY_HELP
    assert not list((study_copy.root / "work" / "scratch").glob("benchmark-*"))


def test_a_row_that_the_study_cannot_give_says_why_and_spares_the_others(tmp_path, monkeypatch):
    for name in ("dvc.yaml", "params.yaml"):
        (tmp_path / name).write_text("{}")
    monkeypatch.chdir(tmp_path)
    result = cli("benchmark", "--quick", "--only", "cold,bootstrap")
    bootstrap, cold = result.stdout.splitlines()[2:4]
    assert result.exit_code == 1
    assert "× as fast" in bootstrap
    assert "not measured" in cold
    assert "holds no data" in cold
    assert "--only fold: no such row" in str(cli("benchmark", "--only", "fold").exception)


@pytest.mark.parametrize(
    ("measure", "target", "cells"),
    [
        ("speed-up", 10, "3,000× as fast | ≥ 10× | yes"),
        ("slow-down", 0.0002, "0.000333× the time | ≤ 0.0002× | no"),
        ("seconds", 0.3, "0.4 s | ≤ 0.3 s | no"),
    ],
)
def test_each_kind_of_target_is_read_the_right_way(measure, target, cells):
    table = markdown([Measurement("row", "Work", Timing(1200.1, 0.4, measure, target, "how"))])
    assert table.splitlines()[2] == f"| Work | 1,200 s | 0.4 s | {cells} | how |"


def test_both_bootstraps_compute_the_same_numbers():
    scores = SyntheticCohort.made_up(150)
    np.testing.assert_allclose(scores.bootstrap(8), scores.plain_bootstrap(8))
