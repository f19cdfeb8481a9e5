"""MLflow reads its telemetry switch from the environment as it starts, so each command shown must carry it."""

import re

import pytest
from support.manual import PAGES
from support.studies import REPOSITORY

SWITCH = "MLFLOW_DISABLE_TELEMETRY=true "


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "MLproject"], ids=lambda page: page.name)
def test_no_page_shows_an_mlflow_command_with_telemetry_on(page):
    commands = rf"(?<!{SWITCH})(?<![Uu]nder `)\bmlflow (?:models|ui|run|server|gc)\b.*"
    assert re.findall(commands, page.read_text(encoding="utf-8")) == []
