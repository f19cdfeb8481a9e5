import os
import re
import shutil
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from support.registry import cli
from support.servers import LOOPBACK
from support.toy_family import toy_family, toy_samples

from mammocad.core.compute import cluster as cluster_module
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import partitions_of
from mammocad.experiments.cross_validation import cross_validate
from mammocad.experiments.tuning.nested import tune

DECIMAL = re.compile(r"\d+\.\d+(?:e-\d+)?")


def local_cluster(**options):
    return LocalCluster(host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0", **options)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(n_workers=2, threads_per_worker=1) as started:
        yield started


@pytest.fixture
def tasks_done(cluster, monkeypatch):
    """Names the cluster. The function says whether its workers have run a job since it was last asked."""
    monkeypatch.setenv("MAMMOCAD_DASK_SCHEDULER", cluster.scheduler_address)

    def count():
        with Client(cluster, set_as_default=False) as client:
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    counts = [count()]
    return lambda: counts.append(count()) or counts[-1] > counts[-2]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_stages_write_the_bytes_that_one_machine_wrote(phantom_study, study_copy, tasks_done, monkeypatch):
    monkeypatch.chdir(study_copy.root)
    for stage, folder in (("prepare", "work/prepared"), ("candidates", "work/candidates")):
        shutil.rmtree(folder)
        assert cli("stage", stage).exit_code == 0
        assert tasks_done()
        assert contents(Path(folder)) == contents(phantom_study.root / folder)


def test_import_follows_relative_paths(phantom_study, tmp_path, tasks_done, monkeypatch):
    monkeypatch.chdir(phantom_study.root)
    import_dataset(Path("data/phantom"), tmp_path / "cluster")
    assert tasks_done()
    monkeypatch.delenv("MAMMOCAD_DASK_SCHEDULER")
    import_dataset(Path("data/phantom"), tmp_path / "alone")
    assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")


def test_batch_scoring_gives_one_machines_answers_and_errors(phantom_study, tmp_path, tasks_done, monkeypatch):
    monkeypatch.chdir(phantom_study.root)
    (tmp_path / "empty.dcm").touch()
    files = [*sorted(Path("data/phantom/images").iterdir())[:6], tmp_path / "empty.dcm"]
    on_cluster = cli("score", *files, "--json", "--model", "cascade")
    assert tasks_done()
    monkeypatch.delenv("MAMMOCAD_DASK_SCHEDULER")
    alone = cli("score", *files, "--json", "--model", "cascade")
    assert on_cluster.exit_code == alone.exit_code == 1
    # A worker sums on one thread and this process on several, so the last digits of a score may differ.
    assert DECIMAL.sub("", on_cluster.stdout) == DECIMAL.sub("", alone.stdout)
    theirs, ours = ([float(number) for number in DECIMAL.findall(each.stdout)] for each in (on_cluster, alone))
    assert theirs == pytest.approx(ours, abs=1e-5)
    assert len(alone.stdout.splitlines()) == 7


def test_searches_and_folds_give_one_machines_results(tmp_path, tasks_done, monkeypatch):
    family, samples = toy_family(tmp_path / "diary"), toy_samples()
    parts = partitions_of(make_folds([sample.case for sample in samples], SplitSettings(folds=2)))

    def results(name):
        tuned = tune(family, samples, parts, f"sqlite:///{tmp_path / name}.db", tmp_path, lambda _: None)
        return tuned, cross_validate(family, samples, parts, tuned.best, tmp_path / name).outcomes

    on_cluster = results("cluster")
    assert tasks_done()
    monkeypatch.delenv("MAMMOCAD_DASK_SCHEDULER")
    assert on_cluster == results("alone")


def test_a_jobs_error_reaches_the_caller_and_threads_stay_at_home(tasks_done):
    def refuse(name):
        raise UserError(f"{name}: is blank")

    with pytest.raises(UserError, match=r"^a\.dcm: is blank$"):
        list(parallel_map(refuse, ["a.dcm"], "test"))
    assert set(parallel_map(lambda _: os.getpid(), range(4), "test", prefer="threads")) == {os.getpid()}


def test_workers_with_other_code_are_refused(tasks_done, monkeypatch):
    monkeypatch.setattr(cluster_module, "digest", lambda *_: "another release")
    cluster_module._running_code.cache_clear()
    with pytest.raises(UserError, match="runs another mammocad"):
        list(parallel_map(abs, [1, 2], "test"))
    cluster_module._running_code.cache_clear()


@pytest.mark.parametrize(("workers", "cause"), [(0, "no workers"), (1, "--nthreads 1")])
def test_an_unfit_cluster_is_refused(monkeypatch, workers, cause):
    with local_cluster(n_workers=workers, threads_per_worker=2, processes=False, protocol="tcp") as unfit:
        monkeypatch.setenv("MAMMOCAD_DASK_SCHEDULER", unfit.scheduler_address)
        with pytest.raises(UserError, match=cause):
            list(parallel_map(abs, [1, 2], "test"))


@pytest.mark.parametrize(
    ("variable", "value"), [("MAMMOCAD_DASK_SCHEDULER", "nonsense://here"), ("MAMMOCAD_JOBS", "all")]
)
def test_a_bad_variable_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=variable):
        list(parallel_map(abs, [1, 2], "test"))
