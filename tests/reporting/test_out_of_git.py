import subprocess
from pathlib import Path

import pytest

from mammocad.core.errors import UserError
from mammocad.reporting.results.outputs import Outputs, is_result

SCANS = [Path("/scans/a/1.dcm"), Path("/scans/:b/2.dcm")]
RESULTS = [
    "a/1.dcm.overlay.png",
    "a/1.dcm.heat.png",
    ":b/2.dcm.seg.dcm",
    ":b/2.dcm.sr.dcm",
    "images.csv",
    "breasts.csv",
    "exams.csv",
    "index.html",
    "review-files/0123.jpg",
    "a/1.dcm.sc.dcm",
]


def git(root, *arguments):
    return subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


def write(folder, *names, text="text"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def added(root):
    git(root, "add", "--all")
    return set(git(root, "ls-files").splitlines())


@pytest.fixture
def checkout(tmp_path):
    git(tmp_path, "init")
    write(tmp_path, ".gitignore", text="/secret")
    write(tmp_path, "secret", "notes/images.csv", "my [own] work/plot.png")
    return tmp_path


@pytest.mark.parametrize("out", ["results/new", ".", "my [own] work"])
def test_git_sees_the_users_files_as_before_and_no_result(checkout, out):
    before = added(checkout)
    for _ in range(2):
        Outputs(checkout / out).prepare(SCANS)
    write(checkout / out, *RESULTS, "later.png")
    assert added(checkout) == before | {Path(out, "later.png").as_posix()}
    assert (checkout / ".gitignore").read_text() == "/secret"
    assert (checkout / ".git/info/exclude").read_text().count("mammocad") <= 1


def test_a_rule_that_lets_pictures_in(checkout):
    write(checkout, ".gitignore", text="!*.png\n/secret")
    before = added(checkout)
    Outputs(checkout).prepare(SCANS)
    write(checkout, *RESULTS)
    assert added(checkout) == before


def test_a_folder_that_becomes_a_checkout_later(tmp_path):
    write(tmp_path, "notes.txt")
    Outputs(tmp_path).prepare(SCANS)
    write(tmp_path, *RESULTS)
    git(tmp_path, "init")
    assert added(tmp_path) == {".gitignore", "notes.txt"}


def test_results_that_git_already_tracks_are_refused(checkout):
    write(checkout / "results", RESULTS[0])
    added(checkout)
    with pytest.raises(UserError, match="git rm --cached"):
        Outputs(checkout / "results").prepare(SCANS)


def test_a_users_table_of_the_same_name_is_not_replaced(checkout):
    with pytest.raises(UserError, match=r"images\.csv: is not a table of scores"):
        Outputs(checkout / "notes").prepare(SCANS)


def test_nor_is_a_users_page(tmp_path):
    write(tmp_path, "index.html")
    with pytest.raises(UserError, match=r"index\.html: is not mammocad's page"):
        Outputs(tmp_path).prepare(SCANS)


def test_the_pictures_in_any_results_folder_are_not_taken_for_scans(tmp_path):
    names = ["old/review-files/0123.jpg", "old/a/1.dcm.overlay.png", "new/1.heat.png", "old/a/2.png", "3.heat.png"]
    write(tmp_path, *names)
    assert [is_result(tmp_path / name, tmp_path / "new") for name in names] == [True, True, True, False, False]
