import base64
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from support.registry import cli, json_lines, mlflow_on_loopback

from mammocad import api
from mammocad.registry.locate import locate
from mammocad.registry.packaging.export import export_model
from mammocad.scoring.bundle import LoggedModel

BUNDLE = {"calibration.json", "manifest.json", "weights"}


def contents(folder):
    return b"\n".join(bytes(path) + path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def traces(model):
    """Every long hash in the model's record of its patients, and the hash that covers its training cases."""
    return {
        *re.findall(rb"[0-9a-f]{32,}", (model.files / "roster.json").read_bytes()),
        model.manifest.content_hash.encode(),
    }


def test_an_export_answers_alike_and_holds_no_trace_of_its_patients(study, trained, tmp_path):
    settings = {"cascade": {"start_from": "/home/jane/models/7", "more": ["~/jane"], "backbone": "timm/net"}}
    study.register(trained.outcomes[:8], settings=settings)
    registered = locate(study.store, "cascade")
    (registered.files / "calibration-outcomes.parquet").write_text("of a later release")

    assert cli("export", "cascade", "handed/on").exit_code == 0

    exported = LoggedModel(Path("handed/on"))
    assert {path.name for path in exported.files.iterdir()} == BUNDLE
    assert exported.manifest.settings["cascade"] == {
        "start_from": "removed",
        "more": ["removed"],
        "backbone": "timm/net",
    }
    cases = [row.case for row in trained.outcomes[:8]]
    private = {"/tmp/", "file://", "/home/jane", study.entry().versions[1].run_id, *(case.content for case in cases)}
    private |= {case.image for case in cases}
    held = contents("handed")
    assert len(traces(registered)) > 8
    assert [trace for trace in traces(registered) | set(map(str.encode, private)) if trace in held] == []
    then, now = (cli("score", trained.files[0], "--json", "--model", name).stdout for name in ("cascade", "handed/on"))
    assert json_lines(then) == json_lines(now) != []
    assert "phantoms" in Path("handed/on/README.md").read_text()

    refused = cli("export", "cascade", "handed")
    assert "is in use" in str(refused.exception) and contents("handed") == held
    assert cli("export", "handed/on", tmp_path / "again").exit_code == 0


def test_evaluate_says_that_its_training_patients_are_unknown(phantom_study, trained):
    assert cli("export", "cascade", "handed").exit_code == 0
    run = cli("evaluate", "--data", trained.data / "phantom", "--model", "handed")
    assert run.exit_code == 0 and re.search("training patients of .* are unknown", run.stderr), run.output


@pytest.mark.filterwarnings("ignore:.*old breast mask")
def test_a_model_of_format_1_is_exported_in_its_own_format(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "model-format-1.zip") as archive:
        archive.extractall(tmp_path)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    exported = export_model(LoggedModel(tmp_path / "model"), Path())

    assert exported.manifest.format_version == 1 and {path.name for path in exported.files.iterdir()} == BUNDLE
    assert not any(trace in contents(".") for trace in (b"/tmp/", *traces(LoggedModel(tmp_path / "model"))))
    then, now = (api.load_model(str(tmp_path / name)).score(tmp_path / "image.png") for name in ("model", "here"))
    assert then == now


def test_a_bundle_without_code_is_exported_as_a_model_that_mlflow_serves(phantom_study, trained, tmp_path):
    registered, bare = locate(phantom_study.store, "cascade"), LoggedModel(tmp_path / "bare")
    shutil.copytree(registered.files, bare.files)
    manifest = json.loads((bare.files / "manifest.json").read_bytes())
    (bare.files / "manifest.json").write_text(json.dumps(manifest | {"package": "mammocad"}))
    (bare.folder / "README.md").write_text("Credit")

    export_model(bare, tmp_path / "made")

    (tmp_path / "made").rename(tmp_path / "moved")
    rows = [{"image": base64.b64encode(trained.files[0].read_bytes()).decode(), "file": str(trained.files[0])}]
    with mlflow_on_loopback("models serve -m moved --env-manager local", tmp_path) as (session, url):
        served = session.post(f"{url}/invocations", json={"dataframe_records": rows}).json()["predictions"]
    assert (tmp_path / "moved/MODEL_CARD.md").read_text() == "Credit"
    assert served == json_lines(cli("score", "--model", "cascade", trained.files[0], "--json").stdout)
    assert {path.name for path in LoggedModel(tmp_path / "moved").files.iterdir()} == BUNDLE
