"""A user's own files, and imports beside DVC, through the real git and DVC."""

import errno
import json
import os
import sys
from pathlib import Path

import pytest
from support.studies import StudyFolder, stages_run, stored_study

from mammocad.cli.main import main
from mammocad.core.errors import UserError
from mammocad.pipeline.execution.dvc_file import study_stages
from mammocad.pipeline.execution.running import writing
from mammocad.pipeline.scaffold import changing_data, init_study
from mammocad.pipeline.stages import fingerprint as fingerprints
from mammocad.pipeline.study import Study

MINE = ("reports/figures/one.png", "reports/figures/dense/two.png", "reports/plots/three.csv", "models/mine.pt")


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A study made in a project that had figures and models of its own, and reproduced as far as the split."""
    study = stored_study(tmp_path_factory.mktemp("project") / "study")
    write(study.root, *MINE)
    study.run("git", "init")
    study.run("git", "add", "reports", "models")
    init_study(study.root)
    with changing_data(Study(study.root)):
        pass
    study.run("dvc", "repro", "split")
    return study


@pytest.fixture
def study(shared, tmp_path):
    return shared.copy_to(tmp_path / "study")


def test_no_stage_owns_a_projects_files_and_git_still_sees_them(study):
    cleared = [Path(path) for stage in study_stages(Study(study.root)).values() for path in stage.cleared]
    assert not [name for name in MINE if any(map(Path(name).is_relative_to, cleared))]
    outputs = [f"{path}{'' if path.suffix else '/file'}" for path in cleared]
    assert study.run("git", "check-ignore", "--no-index", *MINE, "reports/new.md", *outputs).split() == outputs
    assert {(study.root / name).read_text() for name in MINE} == {"mine"}


@pytest.mark.parametrize("name", ["reports/report.html", "reports/metrics.json", "models/dense/a.pt", "data/raw/a.csv"])
def test_init_refuses_a_folder_where_it_would_delete_or_hide_a_file(tmp_path, name):
    write(tmp_path, name)
    StudyFolder(tmp_path).run("git", "init")
    StudyFolder(tmp_path).run("git", "add", ".")
    with pytest.raises(UserError, match="data is under git" if "data" in name else name):
        init_study(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {".git", name.partition("/")[0]}


def test_a_file_among_the_outputs_stops_the_pipeline_before_dvc_deletes_it(study):
    names = ("models/cascade/notes.txt", "reports/plots/roc/theirs.csv", "reports/report.html")
    write(study.root, *names, "work/code/script.py")
    assert f"would delete {', '.join(names)}, which" in study.run("dvc", "repro", status=255)
    assert all((study.root / name).exists() for name in (*names, "work/code/script.py"))


def test_an_edited_output_and_what_a_failed_stage_left_are_set_aside(study):
    (study.root / "work/scratch/outputs/split.json").unlink()  # As in a clone, only DVC knows the file.
    assert fingerprints.run(Study(study.root)) == []
    (study.root / "work/split.json").unlink()
    write(study.root, "work/split.json")
    with pytest.raises(KeyboardInterrupt), writing(Study(study.root), "register", print):
        write(study.root, "reports/report.html")
        raise KeyboardInterrupt
    (note,) = fingerprints.run(Study(study.root))
    assert "Moved reports/report.html, work/split.json" in note
    assert [path.read_text() for path in study.root.glob("work/set-aside/*/*/*")] == ["mine"] * 2


def test_a_copy_of_a_study_knows_outputs_that_dvc_recorded_as_a_larger_folder(study):
    """The plots of format 1 were one output."""
    stages = study.root / "dvc.yaml"
    text = stages.read_text()
    stages.write_text("stages:\n  evaluate: {cmd: 'true', outs: [reports/plots]}\n")
    write(study.root, "reports/plots/roc/dense.csv")
    study.run("git", "rm", "--cached", "-r", "reports")
    study.run("dvc", "commit", "--force", "evaluate")
    stages.write_text(text)
    assert fingerprints.run(Study(study.copy_to(study.root.with_name("copy")).root)) == []


def test_an_import_does_not_tidy_away_an_image_that_was_added_by_hand(study):
    write(study.root, "data/synthetic/images/extra.dcm")
    with pytest.raises(UserError, match=r"images/extra\.dcm"), changing_data(Study(study.root)):
        pytest.fail("the import began")


def test_an_import_during_a_stage_is_refused_and_changes_nothing(study):
    with (study.root / "dvc.yaml").open("r+") as file:
        text = file.read().replace("stages:\n", "stages:\n  busy: {cmd: work/bin/mammocad demo, outs: [out]}\n")
        file.seek(0)
        file.write(text)
    assert "DVC is running here, so nothing was changed" in study.run("dvc", "repro", "busy", status=255)
    assert [path.name for path in (study.root / "data").iterdir()] == ["synthetic"]


def test_a_repro_during_an_import_is_refused_and_a_jammed_study_recovers(study):
    # A killed DVC, whose process id another program has taken.
    holder = {"pid": os.getppid(), "cmd": "dvc repro train@cascade"}
    (study.root / ".dvc/tmp/rwlock").write_text(json.dumps({"read": {"data": [holder]}}))
    before = (study.root / "data.dvc").read_text()
    with pytest.raises(KeyboardInterrupt), changing_data(Study(study.root)):
        (study.root / "data/synthetic").rename(study.root / "data/renamed")
        assert "Unable to acquire lock" in study.run("dvc", "repro", status=255)
        raise KeyboardInterrupt
    assert (study.root / "data.dvc").read_text() == before
    assert stages_run(study.run("dvc", "repro", "split")) == {"fingerprint", "split"}
    assert (study.root / "data.dvc").read_text() != before
    assert study.json("work/split.json")["datasets"][0]["name"] == "renamed"


@pytest.mark.parametrize("command", ["init .", "demo", "stage split", "train cascade", "evaluate"])
def test_read_only_storage_gets_one_line(study, monkeypatch, command):
    def refuse(path, *arguments, **options):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    monkeypatch.chdir(study.root)
    monkeypatch.setattr(Path, "mkdir", refuse)
    monkeypatch.setattr(sys, "argv", ["mammocad", *command.split()])
    with pytest.raises(SystemExit, match=r"^Error: .*study.*: Read-only file system; this command must write there.*$"):
        main()
