from dataclasses import replace

import numpy as np
import pytest
from support.clinics import as_first_stored, batch
from support.layouts import save_picture, save_table, write_rsna

from mammocad.core.records import Case, Outcome, Prediction
from mammocad.datasets.attributes.joining import with_attributes
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.patients.identity import study_cases
from mammocad.experiments.cohort import data_hash
from mammocad.metrics.factors import factors_of
from mammocad.scoring.training_patients import TrainingPatients

HEADER = {"Manufacturer": "Acme", "ManufacturerModelName": "M{n}", "InstitutionName": "ANONYMOUS"}


@pytest.fixture
def read(tmp_path):
    """Reads a table of 20 patients, whose further columns are functions of her number."""

    def read_columns(columns):
        save_picture(tmp_path / "0.png", np.zeros((9, 9), np.uint8))
        for n in range(1, 20):
            (tmp_path / f"{n}.png").hardlink_to(tmp_path / "0.png")
        further = [{name: cell(n) for name, cell in columns.items()} for n in range(20)]
        rows = [{"path": f"{n}.png", "patient": n + 1, "label": n % 2} | further[n] for n in range(20)]
        save_table(tmp_path / "manifest.csv", rows)
        return read_dataset(tmp_path)

    return read_columns


def levels(cases):
    return {name: factor.levels for name, factor in factors_of(cases).items()}


def test_further_columns_become_subgroups_with_numbers_binned(read):
    dataset = read(
        {
            "Patient Age": lambda n: ("", "0", "#REF!", "unknown", "061Y", "61,5")[n] if n < 6 else 30 + 3 * n,
            "site_id": lambda n: (12, 170, 29, 48, 93)[n % 5],
            "Manufacturer": lambda n: ("GE", "GE", "ge ", "Hologic")[n % 4],
            "thickness_mm": lambda n: 31.7 + 2.3 * n,
            "BIRADS": lambda n: f"{n % 6}.0",
            "country": lambda n: "Peru",
        }
    )
    assert dataset.problems == ()
    assert levels(dataset.cases) == {
        "Age": ["under 50", "50 to 60", "60 to 70", "70 and more", "not given"],
        "Birads": ["0", "1", "2", "3", "4", "5"],
        "Site": ["12", "29", "48", "93", "170"],
        "Thickness mm": ["under 40", "40 to 50", "50 to 60", "60 and more"],
        "Vendor": ["GE", "Hologic"],
    }
    age = factors_of(dataset.cases)["Age"]
    assert {case.patient for case in dataset.cases if age.level_of(case) == "60 to 70"} == {
        "5", "6", "11", "12", "13", "14"
    }  # fmt: skip


def test_identifying_and_free_text_columns_are_never_kept(read):
    columns = {
        "Surname": lambda n: "Quill",
        "PatientName": lambda n: "Quill",
        "Radiologist": lambda n: ("Dr Quill", "Dr Feather")[n % 2],
        "DOB": lambda n: 21000 + n,
        "comments": lambda n: ("see me", "")[n % 2],
        "who": lambda n: f"Quill {chr(65 + n)}",
        "chart": lambda n: 40_000_000 + 7 * n,
        "seen": lambda n: "03/04/2021",
        "contact": lambda n: "a@example.org",
        "Unnamed: 0": lambda n: n,
        "history": lambda n: "pain " * 20,
    }
    dataset = read(columns)
    assert {case.attributes for case in dataset.cases} == {()}
    assert [problem.cause for problem in dataset.problems] == [f"columns not used: {', '.join(columns)}"]


def test_a_value_that_few_patients_share_is_never_shown():
    def cases(values):
        return [
            Case("a", f"{n}{side}", str(n), "", False, attributes=(("town", value),))
            for n, value in enumerate(values)
            for side in "LR"
        ]

    assert levels(cases("AAAABBBCCD")) == {"Town": ["A", "B", "other"]}
    assert levels(cases("AAABCDEFGH")) == {}


def test_headers_tell_attributes_and_a_table_prevails_also_later(tmp_path):
    data, dates = tmp_path / "data", {"PatientBirthDate": "19600615", "StudyDate": "20200614"}
    source = batch(tmp_path / "source", range(2), row={"scanner": "room {n}"}, **HEADER, **dates)
    result = import_dataset(source, data)
    assert result.dataset.cases[0].all_attributes == {"age": "59", "vendor": "Acme", "machine": "room 1"}
    assert str(result).endswith("\nSubgroups: machine")
    save_table(source / "manifest.csv", [{"path": "1_L_CC.dcm", "patient": 1, "label": 0, "age": 71}])
    corrected = import_dataset(source, data).dataset.cases[0]
    assert corrected.all_attributes == {"age": "71", "vendor": "Acme", "machine": "room 1"}
    logged = TrainingPatients.of([corrected]).pseudonymised(corrected)
    assert logged.all_attributes == {}


def test_a_new_column_reaches_the_report_and_not_training(tmp_path):
    data = tmp_path / "data"
    import_dataset(batch(tmp_path / "source", range(2), **HEADER), data)
    before = study_cases(data)
    result = import_dataset(batch(tmp_path / "source", range(2), row={"site": "s{n}"}, **HEADER), data)
    assert (result.changes.edited, study_cases(data)) == (4, before)
    assert data_hash(result.dataset.cases) == data_hash(replace(case, attributes=()) for case in result.dataset.cases)
    outcomes = [Outcome(case, Prediction(0.5), 0.6) for case in before]
    assert with_attributes(outcomes, data)[3].case.all_attributes == {"site": "s2", "vendor": "Acme", "machine": "M2"}
    as_first_stored(data / "manifest")
    assert with_attributes(outcomes, data)[3].case.all_attributes == {"vendor": "Acme", "machine": "M2"}


def test_a_part_of_rsna_beside_its_whole_table(tmp_path):
    write_rsna(tmp_path / "rsna", 1)
    with (tmp_path / "rsna/train.csv").open("a") as table:
        table.writelines(f"2,{n // 4},{n},L,CC,50,0,,,21\n" for n in range(500))
    result = import_dataset(tmp_path / "rsna", tmp_path / "data")
    assert [(problem.file, problem.left_out) for problem in result.inspection.problems] == [("500 images", False)]
    assert [case.attributes for case in result.dataset.cases] == [(("age", "61"), ("machine", "29"), ("site", "1"))] * 4
