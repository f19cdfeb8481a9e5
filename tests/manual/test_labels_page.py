"""The commands of docs/labels.md run in their order, from class folders up to training."""

import os
import re

from support.clinics import views_of
from support.layouts import eight_bits, save_picture
from support.manual import blocks
from support.studies import REPOSITORY, SCRIPTS, StudyFolder

PAGE = REPOSITORY / "docs/labels.md"


def test_the_commands_print_what_the_page_shows(tmp_path, one_worker):
    for letter, (case, phantom) in zip("abcd", views_of(0, 0), strict=True):
        folder = ("normal", "cancer")[case.malignant]
        save_picture(tmp_path / "scans" / folder / f"0042_{letter}.png", eight_bits(phantom))
    first = min((tmp_path / "scans/cancer").iterdir())
    first.replace(first.with_name("0042_a.png"))
    (tmp_path / "study").mkdir()
    (tmp_path / "study/exclusions.csv").write_text(blocks(PAGE, "csv")[-1])
    lines = [line for block in blocks(PAGE, "console") for line in block.splitlines()]
    script = "\n".join(line[2:] for line in lines if line.startswith("$ ") and not line.startswith("$ dvc"))

    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    log = StudyFolder(tmp_path).run("bash", "-euc", script, HOME=str(tmp_path), PATH=path)

    def without_numbers(text):
        return re.sub(r"\d+", "N", text.replace(str(tmp_path), "/home/me"))

    shown = {without_numbers(line) for line in lines if not line.startswith("$ ")}
    assert shown - set(without_numbers(log).splitlines()) == set()
    assert "1 excluded" in log.splitlines()[-1]
    assert (tmp_path / "study/sheets/contact-sheet-0001.png").exists()
