"""A miniature of each layout through `import` and `dvc repro`. Editions of DDSM cannot share a study."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow.parquet as pq
import pydicom
import pytest
from support.layouts import WRITERS, write_manifest
from support.studies import CASCADE_ONLY, SMALL, StudyFolder, command, stages_run

PLANTED = {"PatientName": "Zyxwenko^Quirilla", "PatientBirthDate": "19370412", "AccessionNumber": "ACC7719ZQ"}


@pytest.fixture
def imported(tmp_path, with_store):
    def make(settings, writers):
        """The study, and the views that each set was written with."""
        study, views = with_store(StudyFolder.create(tmp_path / "study", settings)), {}
        for name, write in writers.items():
            views[name] = [case for case, _ in write(tmp_path / name)]
            study.run("mammocad", "import", tmp_path / name, "--name", name)
        return study, views

    return make


@pytest.mark.parametrize(
    "layouts", [("inbreast", "mias", "ddsm"), ("mini-ddsm", "rsna"), ("cbis-ddsm-jpeg",)], ids=" + ".join
)
def test_sets_train_pooled_and_are_reported_apart(imported, layouts):
    study, views = imported(CASCADE_ONLY, {name: WRITERS[name] for name in layouts})
    study.run("dvc", "repro")
    metrics = study.json("reports/metrics.json")["cascade"]
    assert {name: values["images"] for name, values in metrics.items()} == {n: len(v) for n, v in views.items()}
    for name in set(layouts) - {"rsna"}:
        assert metrics[name]["masses"] == sum(len(case.lesions_of("mass")) for case in views[name])
        assert metrics[name]["tpr_at_2_fpi"] >= 0.5
    assert "tpr_mean" not in metrics.get("rsna", {})
    assert study.champions() == {"mammocad-cascade": 1}


def test_an_official_split_reports_on_its_test_patients_alone(imported):
    settings = CASCADE_ONLY | {"split": {"method": "official"}}
    study, views = imported(settings, {name: WRITERS[name] for name in ("cbis-ddsm", "vindr")})
    study.run("dvc", "repro", "evaluate")
    for name, values in study.json("reports/metrics.json")["cascade"].items():
        assert values["images"] == sum(case.patient >= "P005" for case in views.pop(name))
    assert not views


def test_a_study_of_labels_trains_a_network_and_explains_the_cascades_absence(imported):
    study, _ = imported(CASCADE_ONLY, {"labels": partial(write_manifest, marks="labels")})
    log = study.run("dvc", "repro", status=255)
    assert "no model can be trained" in log
    assert stages_run(log) == {"fingerprint", "split"}

    study.set("models", ["cascade", "curriculum"])
    study.set("curriculum.preset", "quick")
    study.set("curriculum.effort", 0.02)
    study.set("split.method", "holdout")
    assert "The cascade is left out" in study.run("dvc", "repro")
    assert list(study.json("reports/metrics.json")) == ["curriculum"]
    assert "The cascade is left out" in (study.root / "reports/report.html").read_text(encoding="utf-8")
    assert study.champions() == {"mammocad-curriculum": 1}


def test_two_imports_at_once_cannot_bring_the_same_pictures_twice(tmp_path):
    write_manifest(tmp_path / "source", patients=2)
    study = StudyFolder.create(tmp_path / "study", SMALL)

    def import_as(name):
        return command(study.root, "mammocad", "import", tmp_path / "source", "--name", name)

    with ThreadPoolExecutor() as users:
        added, refused = sorted(users.map(import_as, "ab"), key=lambda done: done.returncode)
    assert (added.returncode, refused.returncode) == (0, 1) and "the same picture" in refused.stderr
    assert len(list((study.root / "data").iterdir())) == 1


def test_one_class_stops_the_study_before_any_image_is_prepared(tmp_path):
    write_manifest(tmp_path / "source", patients=2, marks="labels")
    table = tmp_path / "source/manifest.csv"
    table.write_text(table.read_text().replace(",1,", ",0,"))
    study = StudyFolder.create(tmp_path / "study", SMALL)
    study.run("mammocad", "import", table.parent)
    log = study.run("dvc", "repro", status=255)
    assert "with a malignant label" in log
    assert stages_run(log) == {"fingerprint", "split"}


def test_real_data_replaces_phantoms_and_no_header_name_leaves_it(tmp_path, with_store):
    source = tmp_path / "source"
    write_manifest(source)
    for path in source.rglob("*.dcm"):
        dicom = pydicom.dcmread(path)
        dicom.update(PLANTED)
        dicom.save_as(path)
    table = source / "manifest.csv"
    table.write_text(table.read_text().replace(",001,", ",Zyxwenko 19370412,"))

    study = with_store(StudyFolder.create(tmp_path / "study", SMALL | {"models": ["cascade"]}))
    study.run("mammocad", "demo", "--patients", "1")
    logs = study.run("mammocad", "import", source, MAMMOCAD_JOBS="2") + study.run("dvc", "repro")
    assert list(study.json("reports/metrics.json")["cascade"]) == ["manifest"]
    study.commit()
    assert "unchanged" in study.run("mammocad", "import", source)
    assert study.run("git", "status", "--porcelain") == ""

    private = re.compile(b"zyxwenko|quirilla|19370412|acc7719zq", re.IGNORECASE)
    assert not private.search((logs + study.run("git", "log", "--patch")).encode())
    copies = {path.read_bytes() for path in source.rglob("*.dcm")}
    files = (path for path in study.root.rglob("*") if path.is_file() and not path.is_symlink())
    telling = {path: path.read_bytes() for path in files if private.search(path.read_bytes() + bytes(path))}
    assert telling, "the search must at least find the imported DICOM files"
    assert [path for path, content in telling.items() if content not in copies] == []
    for table in study.root.rglob("*.parquet"):
        assert not private.search(str(pq.read_table(table).to_pydict()).encode()), table
