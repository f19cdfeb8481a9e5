import json
import sys

import cv2
import pytest
from support.layouts import write_manifest
from support.studies import command

from mammocad.cli.main import main


@pytest.fixture
def mammocad(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and returns its exit code (or message) and its standard output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mammocad", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_help_lists_the_commands_and_imports_nothing_heavy(tmp_path):
    done = command(tmp_path, "mammocad", "--help", PYTHONPROFILEIMPORTTIME="1")
    listed = {line.split()[0] for line in done.stdout.partition("Commands:\n")[2].splitlines()}
    assert listed >= {"init", "demo", "inspect", "import", "preview", "train", "tune", "evaluate", "gate", "score"}
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "torch", "mlflow", "dvc"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "dense"], "is not in a study"),
        (["evaluate"], "is not in a study"),
        (["demo"], "is not in a study"),
        (["inspect", "absent"], "absent"),
        (["preview", "notes.txt", "--out", "a.png"], "notes.txt"),
        (["init", "notes.txt"], "notes.txt"),
    ],
)
def test_bad_input_is_one_line(mammocad, tmp_path, arguments, cause):
    (tmp_path / "notes.txt").write_text("not an image")
    message, _ = mammocad(*arguments)
    assert message.startswith("Error: ")
    assert cause in message
    assert "\n" not in message


def test_inspect_counts_and_fails_only_for_unreadable_images(mammocad, tmp_path):
    views = write_manifest(tmp_path / "set", patients=2)
    status, output = mammocad("inspect", "set", "--json")
    counts = {"layout": "manifest", "patients": 2, "images": 8, "lesions": sum(len(c.lesions) for c, _ in views)}
    assert status == 0
    assert json.loads(output).items() >= counts.items()

    broken = min((tmp_path / "set/images").iterdir())
    broken.write_bytes(broken.read_bytes()[:500])
    status, output = mammocad("inspect", "set")
    assert status == 1
    assert broken.name in output


def test_preview_works_outside_a_study(mammocad, tmp_path):
    write_manifest(tmp_path / "set", patients=1)
    status, output = mammocad("preview", min((tmp_path / "set/images").iterdir()), "--out", "seen.png")
    assert status == 0
    assert "0.4 mm a pixel" in output
    assert cv2.imread(str(tmp_path / "seen.png")).std() > 10
