"""Champions travel with a study, through the real git and DVC."""

import json
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir

import pytest
from dvc.repo import Repo
from support import outcomes as made_up
from support.registry import SmallStudy, cli, json_lines, nudged

from mammocad.core.errors import UserError
from mammocad.registry.journal.file import Journal
from mammocad.registry.locate import locate
from mammocad.registry.tables import JOURNAL_TAG

GOOD = made_up.study(30, skill=3)
POOR = made_up.study(30, skill=0)


def under_git(study):
    (study.root / ".gitignore").write_text("/models/\n/mlflow.db*\n/mlruns/\n")
    study.git("init", "--initial-branch", "main")
    commit(study)


def commit(study):
    study.git("add", "--all")
    study.git("commit", "--message", "Work")


def cloned(study, root, database):
    study.git("clone", ".", root)
    shutil.copy(database, root / "mlflow.db")
    return SmallStudy(root, study.weights)


def listing(study):
    with chdir(study.root):
        return json_lines(cli("versions", "--json").stdout)


def champion_hash(study):
    return locate(study.store).manifest.content_hash


def test_a_clone_has_the_same_registry_and_so_has_a_cleaned_study(study, tmp_path, empty_database):
    under_git(study)
    with Repo.init(study.root) as dvc, dvc.config.edit() as config:
        config["remote"]["team"], config["core"]["remote"] = {"url": str(tmp_path / "remote")}, "team"
    commit(study)
    first, second = study.register(GOOD), study.register(nudged(GOOD, 1))
    assert cli("promote").exit_code == 0
    study.register(POOR)
    assert cli("promote").exit_code == 1
    study.git("commit", "--all", "--message", "Train")
    assert study.git("status", "--porcelain") == ""
    assert {name.rpartition(".")[2] for name in study.git("ls-files", "registry/*[!es]").split()} == {"jsonl", "dvc"}
    with Repo(study.root) as dvc:
        dvc.push()
    expected = listing(study)

    clone = cloned(study, tmp_path / "clone", empty_database)
    study.git("clean", "-fdx")
    # MLflow keeps the deleted database open in this process, under its path.
    cleaned = SmallStudy(shutil.copytree(study.root, tmp_path / "cleaned"), study.weights)
    for copy in (clone, cleaned):
        with pytest.raises(UserError, match="version 2: its files are not here"):
            locate(copy.store)
        with chdir(copy.root), Repo(copy.root) as dvc:
            dvc.pull()
        assert listing(copy) == expected and champion_hash(copy) == second.content_hash

    with chdir(clone.root):
        assert not clone.register(POOR).is_champion
        assert cli("gate").exit_code == 1
        assert clone.git("status", "--porcelain") == ""
        served = clone.store.client.get_model_version_by_alias("mammocad-cascade", "champion")
        assert served.source == locate(clone.store).folder.as_uri()
        assert cli("rollback").exit_code == 0
    assert champion_hash(clone) == first.content_hash


def test_two_colleagues_merge_and_a_checkout_goes_back(study, tmp_path, empty_database):
    under_git(study)
    first = study.register(GOOD)
    commit(study)
    other = cloned(study, tmp_path / "other", empty_database)
    shutil.copytree(study.root / "registry" / "cascade", other.root / "registry" / "cascade")
    promoted = []
    for step, colleague in enumerate((study, other), 1):
        promoted.append(colleague.register(nudged(GOOD, step)))
        with chdir(colleague.root):
            assert cli("promote").exit_code == 0
        commit(colleague)

    other.git("pull", "--no-rebase", "--no-edit")
    study.git("pull", other.root)

    assert study.history() == [("first", 1), ("promoted", 2), ("superseded", 3)]
    assert listing(study) == listing(other) and champion_hash(study) == promoted[0].content_hash
    assert locate(other.store, "cascade/3").manifest.content_hash == promoted[1].content_hash
    study.git("checkout", "main^2~")
    assert champion_hash(study) == first.content_hash and list(study.entry().versions) == [1]
    assert study.git("status", "--porcelain") == ""
    study.git("checkout", "main")
    assert champion_hash(study) == promoted[0].content_hash


def test_applying_an_experiment_does_not_undo_a_promotion(study):
    under_git(study)
    study.register(GOOD)
    Repo.init(study.root).close()
    commit(study)
    (study.root / "params.yaml").write_text("seed: 1\nevaluate: {resamples: 200}\n")
    with Repo(study.root) as dvc:
        dvc.experiments.save(name="earlier")
    promoted = study.register(nudged(GOOD, 1))
    assert cli("promote").exit_code == 0

    with Repo(study.root) as dvc:
        dvc.experiments.apply("earlier")

    assert len(Journal.read(study.root, "cascade").registered.versions) == 1
    assert champion_hash(study) == promoted.content_hash
    assert Journal.read(study.root, "cascade").registered.aliases["champion"] == 2
    assert len(study.git("ls-files", "registry/*.dvc").split()) == 2
    commit(study)
    study.git("checkout", "HEAD~")
    assert study.history() == [("first", 1)]


def as_before_journals(study):
    """Only mlflow.db and mlruns/, as studies were first stored."""
    shutil.rmtree(study.root / "registry")
    study.store.client.delete_registered_model_tag("mammocad-cascade", JOURNAL_TAG)


def test_a_study_without_a_record_gains_one_with_all_its_history(study):
    for step in range(2):
        study.register(nudged(GOOD, step))
    assert [cli(*words).exit_code for words in (["promote"], ["rollback", "--reason", "too soon"])] == [0, 0]
    expected = listing(study)
    as_before_journals(study)

    champion = champion_hash(study)
    study.store.client.delete_registered_model("mammocad-cascade")
    shutil.rmtree(study.store.artifact_root)

    assert listing(study) == expected and champion_hash(study) == champion


def test_a_new_shared_store_starts_from_the_record(study, tmp_path, empty_database, monkeypatch):
    first = study.register(GOOD)
    study.register(POOR)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_database, tmp_path / 'team.db')}")

    assert not study.register(POOR).is_champion
    assert champion_hash(study) == first.content_hash
    assert cli("promote", "--force", "--reason", "agreed").exit_code == 0

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert study.history() == [("first", 1), ("forced", 2)]


READER = """
import json, os, sys
from typer.testing import CliRunner
from mammocad.cli.main import app
def run(*words):
    done = CliRunner().invoke(app, words)
    print(json.dumps({"code": done.exit_code, "out": done.stdout, "err": done.stderr}))
run("score", sys.argv[1], "--json")
assert "mlflow" not in sys.modules
(own,) = (module for name, module in sys.modules.items() if name.startswith("mammocad_") and "." not in name)
assert os.access(own.__path__[0], os.W_OK), "Numba would have nowhere to keep its kernels"
run("versions", "--json"), run("gate"), run("promote"), run("rollback")
"""


@pytest.mark.parametrize("kept", ["registry", "mlflow.db"])
def test_a_read_only_study_at_another_path_scores_and_says_what_it_cannot_do(study, trained, tmp_path, kept):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    first = study.register(GOOD)
    study.register(nudged(GOOD, 1))
    expected = listing(study)
    if kept == "registry":
        (study.root / "mlflow.db").unlink()
    else:
        as_before_journals(study)
    moved = shlex.quote(str(shutil.move(study.root, tmp_path / "archive")))
    python = shlex.join([sys.executable, "-c", READER, str(trained.files[0])])
    mount = f"mount --bind {moved} {moved} && mount -o remount,ro,bind {moved}"
    script = f"{mount} && cd {moved} && HOME=$PWD XDG_CACHE_HOME= {python}"

    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    score, versions, gate, *writers = json_lines(done.stdout)
    assert json.loads(score["out"])["model"] == f"cascade-{first.content_hash[:8]}"
    assert json_lines(versions["out"]) == expected and gate["code"] == 0
    for refused in writers:
        assert refused["code"] == 2 and "is read-only" in refused["err"] and refused["err"].count("\n") == 1
