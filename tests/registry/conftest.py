import shutil

import pytest
from support.cascade import small_cascade
from support.registry import SmallStudy


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    return small_cascade(tmp_path_factory.mktemp("trained"))


@pytest.fixture
def study(tmp_path, trained, empty_database, monkeypatch):
    """The current folder, with nothing registered."""
    made = SmallStudy.make(tmp_path / "étude 100% sûre", trained.weights, empty_database)
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def phantom_study(study, trained):
    """With the four patients in data/, and the cascade as champion."""
    shutil.copytree(trained.data, study.root / "data")
    study.register(trained.outcomes[:8])
    return study
