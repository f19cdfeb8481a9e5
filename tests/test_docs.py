"""The manual's links, commands, settings and examples agree with the product."""

import re
import shlex
import shutil
import sys

import pytest
import typer
from ruamel.yaml import YAML
from support.studies import REPOSITORY

from mammocad.cli.main import app
from mammocad.core.settings.params import Params

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page, program):
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    return [words[1:] for words in lines if words[:1] == [program]]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_commands_and_settings_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in anchors(linked)), f"{target}#{anchor}"

    for name, *arguments in commands(page, "mammocad"):
        options = {option for each in typer.main.get_command(app).commands[name].params for option in each.opts}
        assert {word for word in arguments if word.startswith("--")} <= options

    for block in blocks(page, "yaml"):
        Params.model_validate(YAML(typ="safe").load(block))
    for arguments in commands(page, "dvc"):
        for change in (word for word in arguments if "=" in word):
            key, text = change.split("=")
            value = YAML(typ="safe").load(text)
            for part in reversed(key.split(".")):
                value = {part: value}
            Params.model_validate(value)


def test_the_scoring_examples_run(phantom_study, tmp_path):
    study, page = phantom_study.copy_to(tmp_path / "my-study"), REPOSITORY / "docs/serving.md"
    image = min((study.root / "data/phantom/images").iterdir())
    (study.root / "scans").mkdir()
    for name in ("my-study/scans/a.dcm", "my-study/extra.dcm", "scan.dcm", "a.dcm", "b.dcm"):
        shutil.copyfile(image, tmp_path / name)
    for arguments in commands(page, "mammocad"):
        assert "a.dcm" in study.run("mammocad", *arguments)
    assert (study.root / "results/breasts.csv").exists()
    (example,) = (block for block in blocks(page, "python") if "mammocad.api" in block)
    assert "mass" in study.run(sys.executable, "-c", f"import os; os.chdir('..')\n{example}")
