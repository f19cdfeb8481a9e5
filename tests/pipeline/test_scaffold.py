import pytest
from ruamel.yaml import YAML
from support.studies import REPOSITORY, StudyFolder, meaning

from mammocad.core.errors import UserError
from mammocad.experiments.params import Params, load_params
from mammocad.pipeline.params_file import complete_params
from mammocad.pipeline.scaffold import init_study


@pytest.fixture(scope="module")
def new_study(tmp_path_factory):
    return StudyFolder(init_study(tmp_path_factory.mktemp("new") / "a study").root)


@pytest.mark.parametrize("name", ["dvc.yaml", "params.yaml", "MLproject", ".dvcignore", ".dvc/config"])
def test_the_repository_holds_what_init_writes(new_study, name):
    assert (REPOSITORY / name).read_bytes() == (new_study.root / name).read_bytes(), "run `make study-files`"


def test_dvc_finds_one_pipeline_in_the_repository():
    assert [path for path in (REPOSITORY / "src").rglob("*") if path.name == "dvc.yaml" or path.suffix == ".dvc"] == []


def test_a_new_study_is_committed_with_the_defaults_and_no_telemetry(new_study):
    assert meaning(load_params(new_study.root / "params.yaml")) == meaning(Params())
    assert new_study.run("git", "status", "--porcelain") == ""
    assert new_study.run("dvc", "config", "core.analytics").strip() == "false"


def test_a_study_without_data_says_how_to_get_some(new_study):
    assert "mammocad import PATH" in new_study.run("dvc", "repro", status=255)


def test_init_again_restores_the_stages_and_keeps_what_the_user_wrote(new_study, tmp_path):
    root = new_study.copy_to(tmp_path / "study").root
    mine = "# Ours, for the thesis\nsplit:\n  folds: 10  # as the paper has\nmodels: [dense]\n"
    (root / "params.yaml").write_text(mine)
    (root / ".gitignore").write_text("notes.txt")
    (root / "dvc.yaml").write_text("# Written by `mammocad init`\nstages: {}\n")
    (root / ".dvc/config").write_text("[cache]\n    type = copy\n")
    init_study(root)
    text = (root / "params.yaml").read_text(encoding="utf-8")
    assert all(line in text.splitlines() for line in mine.splitlines())
    assert "  # Another seed deals the same patients anew.\n  seed: 0\n" in text
    wanted = Params.model_validate({"split": {"folds": 10}, "models": ["dense"]})
    assert meaning(load_params(root / "params.yaml")) == meaning(wanted)
    assert (root / "dvc.yaml").read_bytes() == (REPOSITORY / "dvc.yaml").read_bytes()
    assert {"notes.txt", "/data"} <= set((root / ".gitignore").read_text().splitlines())
    assert "type = copy" in (root / ".dvc/config").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "split: {folds: 3}\ntune: {cascade: {trials: 0}}\n",
        "{seed: 2}",
        "# only a comment\n",
        "dense: {}\n",
        "variants:\n",
    ],
)
def test_completing_any_form_of_yaml_keeps_its_meaning(tmp_path, text):
    path = tmp_path / "params.yaml"
    path.write_text(text)
    before = load_params(path)
    complete_params(path)
    assert meaning(load_params(path)) == meaning(before)
    assert YAML().load(path)["variants"] == {}
    assert "operating_fpi" in path.read_text(encoding="utf-8")
    assert ("only a comment" in text) == ("only a comment" in path.read_text(encoding="utf-8"))


@pytest.mark.parametrize(("name", "text"), [("dvc.yaml", "stages: {}\n"), ("params.yaml", "epochs: 3\n")])
def test_another_projects_files_are_left_alone(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=name):
        init_study(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, text)]
