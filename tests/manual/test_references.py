"""The manual's links, options and settings agree with the product."""

import re
import shlex

import pytest
import typer
from ruamel.yaml import YAML
from support.manual import PAGES, blocks

from mammocad.cli.main import app
from mammocad.experiments.params import Params

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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
