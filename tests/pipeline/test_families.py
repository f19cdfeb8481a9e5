"""The manual's family, installed from outside the package, and a variant of the cascade, in one study."""

import base64
import shutil

import pytest
from support.outside import edited, forget_families, installed
from support.registry import cli, json_lines, mlflow_on_loopback
from support.studies import REPOSITORY, stages_run, stored_study

from mammocad.core.errors import UserError
from mammocad.pipeline.execution.dvc_file import dvc_yaml
from mammocad.pipeline.params_file import complete_params
from mammocad.pipeline.stages import fingerprint
from mammocad.pipeline.study import Study
from mammocad.registry.packaging.code import ScoringCode

VARIANT = "strict-svm"
ALWAYS, RESULTS = {"fingerprint", "register"}, {"evaluate", "report"}


def fits_of(model):
    return {f"tune@{model}", f"train@{model}"}


def versions(study):
    return sorted(version.name.removeprefix("mammocad-") for version in study.registry().search_model_versions())


def score(image, model):
    (answer,) = json_lines(cli("score", image, "--model", model, "--pixel-mm", 0.4, "--json").stdout)
    return answer["score"]


def test_an_outside_family_and_a_variant_train_tune_report_gate_and_serve(tmp_path, with_store, monkeypatch):
    study = with_store(stored_study(tmp_path / "study"))
    study.run("mammocad", "init", ".")
    monkeypatch.chdir(study.root)
    image = min((study.root / "data/synthetic/images").iterdir())
    study.set("models", ["brightspot", VARIANT])
    study.set("variants", {VARIANT: {"family": "cascade", "last.c": 2, "findings": {"heat_weight": 0.9}}})
    study.set("gate.min_patients", 2)
    study.set("gate.tolerances", {"breast_auc": 1})

    with installed(tmp_path / "site") as module:
        study.run("dvc", "repro")
        assert study.champions() == {"mammocad-brightspot": 1, f"mammocad-{VARIANT}": 1}
        trials = study.json("models/brightspot/card.json")["trials"]
        assert [list(trial["settings"]) for trial in trials if trial["search"] == "refit"] == [[], ["spot_mm"]]
        settings = study.json(f"models/{VARIANT}/card.json")["settings"]["cascade"]
        assert (settings["last"], settings["findings"]["heat_weight"]) == ({"c": 2, "gamma": 0.25}, 0.9)
        assert {sets["synthetic"]["images"] for sets in study.json("reports/metrics.json").values()} == {12}
        report = (study.root / "reports/report.html").read_text(encoding="utf-8")
        assert "brightspot" in report and VARIANT in report
        first = score(image, "brightspot")

        module.write_text(edited(("Gaussian σ", "The width"), ("def load(", "# A comment\ndef load(")), "utf-8")
        study.set(f"variants.{VARIANT}.findings.heat_weight", 0.6)
        assert stages_run(study.run("dvc", "repro")) == ALWAYS | RESULTS | fits_of(VARIANT)
        assert versions(study) == ["brightspot", VARIANT, VARIANT]

        module.write_text(edited(("2 * sigma", "3 * sigma")), "utf-8")
        study.set("models", ["brightspot"])
        log = study.run("dvc", "repro")
        assert {stage for stage in stages_run(log) if stage[:4] in ("tune", "trai")} == fits_of("brightspot")
        assert f"The variant {VARIANT} is not trained" in log
        assert score(image, "brightspot") == first != score(image, "brightspot@challenger")
        for model in ("brightspot", VARIANT):
            assert [cli(command, model).exit_code for command in ("gate", "promote", "versions")] == [0, 0, 0]
        assert study.champions() == {"mammocad-brightspot": 2, f"mammocad-{VARIANT}": 2}

    shutil.rmtree(tmp_path / "site")
    assert score(image, "brightspot/1") == first != score(image, VARIANT)
    serve = "models serve -m models:/mammocad-brightspot/1 --env-manager local"
    with mlflow_on_loopback(serve, study.root) as (session, url):
        row = {"image": base64.b64encode(image.read_bytes()).decode(), "pixel_mm": 0.4}
        (answer,) = session.post(f"{url}/invocations", json={"dataframe_records": [row]}).json()["predictions"]
    assert answer["score"] == first


@pytest.fixture
def study(tmp_path, monkeypatch):
    """One that was made before the family was installed."""
    made = stored_study(tmp_path / "study")
    shutil.copyfile(REPOSITORY / "dvc.yaml", made.root / "dvc.yaml")
    complete_params(made.root / "params.yaml")
    made.set("models", ["brightspot"])
    monkeypatch.chdir(made.root)
    return made


def with_cache(name, build="build"):
    code = f"""
from mammocad.models.family import Cache

class PeakSettings(Section):
    scale: float = 1

def build(samples, settings, folder, progress):
    for sample in samples:
        (folder / sample.key).write_text(str(settings.scale * contrast(sample.load(), 4).max()))

FAMILY = Family(cache=Cache({name!r}, "Measure: each image's peak.", PeakSettings, {build}),"""
    return "FAMILY = Family(", code


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("brightspot", ("loader=load", 'loader="brightspot:lode"'), "its loader .*lode"),
        ("brightspot", ("loader=load", "loader=lambda folder: None"), "its loader must be a top-level"),
        ("brightspot", ("trainer=Trainer", 'trainer="nowhere:Trainer"'), "its trainer .*nowhere"),
        ("brightspot", ("settings, workspace", "settings"), r"its trainer .*takes \(settings, workspace\)"),
        ("brightspot", ("loader=load", 'loader=load, requirements=("no-such-thing",)'), "'no-such-thing'.*not inst"),
        ("brightspot", ("loader=load", 'loader=load, requirements="numpy"'), "must be a tuple"),
        ("brightspot", ("loader=load,", ""), "cannot be loaded.*loader"),
        ("brightspot", ("import json", "import nowhere"), "cannot be loaded.*nowhere"),
        ("brightspot", ("settings=Settings", "settings=Model"), "subclass of .*Section"),
        ("brightspot", ("FAMILY = ", "FAMILY = 1\n"), "is no .*Family"),
        ("brightspot", ('{"spot_mm"', '{"spot"'), "tune.brightspot.space: spot: no such setting"),
        ("brightspot", with_cache("peaks", '"brightspot:bild"'), "its cache's build .*bild"),
        *(("brightspot", with_cache(name), f"{name} is the name of") for name in ("train", "prepared")),
        *(("brightspot", with_cache(name), f"is named {name}") for name in ("patches", "gate", "dense", "brightspot")),
        *((name, ("", ""), f"is named {name}") for name in ("split", "seed", "patches")),
        ("report", ("", ""), "report is the name of"),
        ("dense", ("", ""), "declared by both"),
        ("Bright.Spot", ("", ""), "cannot be a name"),
    ],
)
def test_a_faulty_declaration_stops_the_first_stage_with_one_line(study, tmp_path, name, edit, message):
    study.set("models", [name])
    with installed(tmp_path / "site", edited(edit), name), pytest.raises(UserError, match=rf"\A.*{message}.*\Z"):
        fingerprint.run(Study(study.root))


def test_a_loader_that_is_a_method_is_hashed_with_its_class(study, tmp_path):
    method = ("    def save(", "    @classmethod\n    def read(cls, folder): ...\n    def save(")
    source = edited(method, ("loader=load", "loader=Model.read"))
    with installed(tmp_path / "site", source) as module:
        code = ScoringCode(Study(study.root).params.family("brightspot"))
        before = code.package
        module.write_text(edited(("2 * sigma", "3 * sigma"), source=source), "utf-8")
        forget_families()
        assert code.package != before


def test_an_outside_cache_gets_a_stage_and_reaches_its_trainer(study, tmp_path):
    source = edited(
        with_cache("peaks"),
        ("self.spot_mm = settings.spot_mm", "self.spot_mm, self.folder = settings.spot_mm, workspace.cache"),
        ("contrast(sample.load(), self.spot_mm).max()", "float((self.folder / sample.key).read_text())"),
    )
    study.set("tune.brightspot.trials", 0)

    def usual_peak():
        assert [cli(*command).exit_code for command in (["stage", "peaks"], ["train", "brightspot"])] == [0, 0]
        return study.json("models/brightspot/weights/model.json")["usual_peak"]

    with installed(tmp_path / "site", source):
        with pytest.raises(UserError, match=r"lacks a stage that brightspot needs; run `mammocad init \.`"):
            fingerprint.run(Study(study.root))
        (study.root / "dvc.yaml").write_text(dvc_yaml(Study(study.root).params), "utf-8")
        assert [cli("stage", stage).exit_code for stage in ("fingerprint", "split", "prepare")] == [0, 0, 0]
        before = usual_peak()
        study.set("peaks.scale", 2)
        assert "out of date" in str(cli("train", "brightspot").exception)
        assert usual_peak() == pytest.approx(2 * before)
