"""`evaluate --data`, and the gate's pairing, on women whom a model may have met."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from support.clinics import batch, views_of
from support.layouts import eight_bits, save_picture, save_table, write_mini_ddsm
from support.registry import EVALUATE, SmallStudy, cli, nudged

from mammocad.core.errors import UserError
from mammocad.core.progress import silent
from mammocad.core.records import Outcome, Prediction
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.importing.dataset_checks import check_dataset
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.store import load_datasets
from mammocad.imaging.store import load_samples
from mammocad.pipeline.external.data import ExternalData
from mammocad.pipeline.external.evaluation import evaluate_external
from mammocad.pipeline.stages import prepare
from mammocad.pipeline.study import Study
from mammocad.promotion.pairing import pair
from mammocad.registry.locate import locate
from mammocad.scoring.overlap import refuse_overlap

IDS = {"PatientID": "{n}", "IssuerOfPatientID": "north"}


def register(study):
    """As if the shared weights had learnt from all of the study's data."""
    prepare.run(Study(study.root), silent)
    cases = [sample.case for sample in load_samples(Study(study.root).prepared)]
    outcomes = [Outcome(case, Prediction(0.2 + 0.5 * case.malignant), 0.6) for case in cases]
    study.register(nudged(outcomes, 1))


@pytest.fixture(scope="module")
def home(tmp_path_factory, trained, empty_database):
    """A study whose model trained on the CC views of five women."""
    folder = tmp_path_factory.mktemp("home")
    study = SmallStudy.make(folder / "study", trained.weights, empty_database)
    import_dataset(batch(folder / "first", range(5), **IDS), study.root / "data", "north")
    register(study)
    return study


@pytest.fixture(scope="module")
def model(home):
    return locate(home.store)


def evaluate(model, source, study=None):
    data = ExternalData.read(read_dataset(source), study and study.root / "data")
    return evaluate_external(data, {"model": model}, EVALUATE)


RESAVED = {
    "x.png": lambda pixels: pixels,
    "mirrored.jpg": lambda pixels: pixels[:, ::-1],
    "square.png": lambda pixels: cv2.resize(pixels, (256, 256)),
    "padded.png": lambda pixels: cv2.copyMakeBorder(pixels, 40, 10, 0, 0, cv2.BORDER_CONSTANT),
}


def resaved(folder, name):
    save_picture(folder / name, RESAVED[name](eight_bits(views_of(1, 0)[0][1])))
    save_table(folder / "manifest.csv", [{"path": name, "patient": "x", "label": 1, "pixel_mm": 0.6}])
    return folder


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_training_image_is_refused_away_from_the_study(model, tmp_path, name):
    with pytest.raises(UserError, match="trained on 1 of these 1 patients"):
        evaluate(model, resaved(tmp_path, name))


def test_a_model_without_sketches_goes_by_the_studys_files(home, model, tmp_path):
    older = replace(model, folder=shutil.copytree(model.folder, tmp_path / "model"))
    trained_on = json.loads((older.files / "roster.json").read_bytes())
    first_fields = {key: trained_on[key] for key in ("salt", "datasets", "patient_of_file")}
    (older.files / "roster.json").write_text(json.dumps(first_fields))
    with pytest.raises(UserError, match="trained on 1 of these 1 patients"):
        evaluate(older, resaved(tmp_path / "copy", "mirrored.jpg"), home)


def test_other_views_of_training_women_are_refused(home, model, tmp_path):
    with pytest.raises(UserError, match="trained on 1 of these 2 patients"):
        evaluate(model, batch(tmp_path / "one", [4, 5], view="MLO", patient="x{n}{side}", **IDS), home)
    with pytest.raises(UserError, match="trained on 5 of these 5 patients"):
        evaluate(model, batch(tmp_path / "away", range(5), view="MLO", patient="x{n}", **IDS))


def test_an_unrelated_clinic_is_read_as_an_import_reads_it(home, tmp_path, monkeypatch):
    source = batch(tmp_path / "south", range(1), seed=1, PatientID="{n}", row={"side": "L", "notes": "none"})
    monkeypatch.chdir(home.root)
    result = cli("evaluate", "--data", source, "--json")
    metrics = json.loads(result.stdout)["cascade"]["manifest"]
    assert (metrics["patients"], metrics["breasts"], metrics["images"]) == (1, 2, 2)
    warnings = import_dataset(source, tmp_path / "data").inspection.problems
    assert len(warnings) == 2 and all(str(warning) in result.stderr for warning in warnings)
    assert "1 patients: share an id with training patients" in result.stderr


def test_other_views_under_small_ids_and_without_headers_are_known_by_breast_size(study, tmp_path):
    import_dataset(batch(tmp_path / "first", range(14), ending="png"), study.root / "data", "first")
    register(study)
    model, later = locate(study.store), batch(tmp_path / "later", range(14), view="MLO", ending="png")
    with pytest.raises(UserError, match=r"14 of these 14 patients share an id .* agree in size"):
        evaluate(model, later, study)
    unrelated = check_dataset(read_dataset(batch(tmp_path / "south", range(14), seed=1, ending="png")), silent)
    (warning,) = refuse_overlap(
        model, unrelated.dataset, unrelated.summaries, load_datasets(study.root / "data"), silent
    )
    assert "14 patients: share an id" in str(warning)


def test_one_shared_picture_under_its_old_id_gives_away_the_whole_batch(home, model, tmp_path):
    source = batch(tmp_path, range(3), view="MLO", ending="png")
    case, phantom = views_of(0, 0)[0]
    save_picture(source / f"1_{case.laterality}_MLO.png", eight_bits(phantom))
    with pytest.raises(UserError, match="trained on 3 of these 3 patients"):
        evaluate(model, source, home)


def test_a_model_with_the_old_mask_asks_to_be_retrained(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("stored") / "model-format-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    result = cli("evaluate", "--data", batch(tmp_path / "south", range(1), seed=1), "--model", "model", "--json")
    assert json.loads(result.stdout)["cascade"]["manifest"]["images"] == 2
    assert result.stderr.count("should be retrained") == 1


def test_another_edition_of_ddsm_is_refused(study, tmp_path):
    import_dataset(batch(tmp_path / "films", range(2), patient="P_0000{n}"), study.root / "data", "cbis")
    register(study)
    write_mini_ddsm(tmp_path / "mini", 1)
    with pytest.raises(UserError, match="another edition"):
        evaluate(locate(study.store), tmp_path / "mini")


def test_the_gate_never_has_a_champion_predict_its_women_in_another_batch_or_format(study, tmp_path):
    data = study.root / "data"
    import_dataset(batch(tmp_path / "a", range(2), **IDS), data, "first")
    register(study)
    import_dataset(batch(tmp_path / "b", range(1, 3), view="MLO", patient="b{n}", **IDS), data, "second")
    register(study)
    new, _ = pair(locate(study.store, "cascade/2"), locate(study.store, "cascade/1"), data, silent)
    assert [row.case.dataset for row in new.paired] == ["first"] * 4 + ["second"] * 2
    assert len({row.case.patient_key for row in new.logged}) == 3

    shutil.rmtree(data)
    import_dataset(batch(tmp_path / "c", [0, 3], ending="png", patient="c{n}"), data, "resaved")
    register(study)
    new, _ = pair(locate(study.store, "cascade/3"), locate(study.store, "cascade/1"), data, silent)
    assert [row.case.content for row in new.paired] == [row.case.content for row in new.logged[2:]]
