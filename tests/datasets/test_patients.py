from dataclasses import replace
from pathlib import Path

import pytest
from support.clinics import as_first_stored, batch
from support.layouts import save_table, write_cbis_ddsm, write_mini_ddsm

from mammocad.core.errors import UserError
from mammocad.core.records import Case, DatasetInfo, HeaderIds
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.importing.adding import import_dataset
from mammocad.datasets.importing.inspection import inspect_folder
from mammocad.datasets.patients.clues import id_clue
from mammocad.datasets.patients.identity import identified, study_cases
from mammocad.datasets.splits import inner_split, make_folds


def counts(cases):
    """Patients, and groups that a split keeps together."""
    return len({case.patient_key for case in cases}), len({case.split_key for case in cases})


def listed(name, /, patient="{n}", women=range(1, 21), layout="manifest", image="{n}{side}{view}", **header):
    """A set of four views a woman, without files. Every third woman has cancer."""
    cases = []
    for n in women:
        for side, view in ((side, view) for side in "LR" for view in ("CC", "MLO")):
            words = {"n": n, "side": side, "view": view, "next": n + 1}
            ids = {field: text.format(**words) for field, text in header.items()}
            ids |= {"patient": id_clue(ids.pop("id"))} if "id" in ids else {}
            case = Case(name, image.format(**words), patient.format(**words), "", n % 3 == 0, "", side, view)
            cases.append(replace(case, header=HeaderIds(**ids), content=f"{name}{n}{side}{view}"))
    return Dataset(DatasetInfo(name, layout), tuple(cases), Path())


def pooled(*datasets):
    return [case for dataset in identified(datasets) for case in dataset.cases]


PER_VIEW = "{side}-{view}-{n}"
"""Unlike an id that ends in its view, this one does not say who she is."""
SAME, NAMESAKES, UNRELATED = (20, 20), (40, 20), (40, 40)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {}, NAMESAKES),
        ({"patient": "P{n:03}"}, {"patient": "p-{n}"}, NAMESAKES),
        ({"patient": "MRN48{n:03}"}, {"patient": "MRN48{n:03}"}, SAME),
        ({"patient": "north-{n}"}, {"patient": "North {n}"}, SAME),
        ({"patient": "48{n:03}"}, {"patient": "48{n:03}", "women": range(20, 40)}, (40, 39)),
        ({"patient": "a{n}"}, {"patient": "b{n}"}, UNRELATED),
        ({"patient": "a{n}", "id": "{n}"}, {"patient": "b{n}", "id": "{n}"}, NAMESAKES),
        ({"id": "{n}", "issuer": "north"}, {"id": "{n}", "issuer": "south"}, UNRELATED),
        ({"id": "{n}", "issuer": "north"}, {"patient": "b{n}", "id": "{n}", "issuer": "north"}, SAME),
        ({"id": "{n}", "born": "day{n}"}, {"id": "{n}", "born": "day{n}"}, SAME),
        ({"id": "{n}", "born": "one day", "name": "Doe"}, {"id": "{n}", "born": "one day", "name": "Doe"}, NAMESAKES),
        ({"patient": "Mammo_{n}"}, {"patient": "Mammo_{n}"}, NAMESAKES),
        ({"patient": "P{n}_{side}{view}"}, {"patient": "P{n}"}, NAMESAKES),
        ({"patient": "MRN48{n:03}{side}"}, {"patient": "MRN48{n:03} {view} {side}"}, SAME),
        (
            {"patient": "a{n}", "id": "a{n}", "name": "name{n}", "born": "day{n}"},
            {"patient": "b{n}", "id": "b{n}", "name": "name{n}", "born": "day{n}"},
            SAME,
        ),
        ({"patient": "a{n}", "study": "s{n}"}, {"patient": "b{n}", "study": "s{n}"}, SAME),
        ({"patient": PER_VIEW, "id": "7781{n:04}"}, {"patient": "7781{n:04}"}, SAME),
        ({"patient": PER_VIEW, "id": "{n}"}, {"patient": "b" + PER_VIEW, "study": "s{n}"}, UNRELATED),
        ({"patient": "a{n}", "id": "X7781234", "study": "s"}, {"id": "X7781234", "study": "s"}, UNRELATED),
        ({"layout": "cbis-ddsm", "patient": "P_{n:05}"}, {"image": "Mass_P_{n:05}_LEFT_CC/{side}{view}"}, SAME),
        (
            {"layout": "ddsm", "image": "C_{n:04}_1.LEFT_CC{side}{view}"},
            {"image": "{side}{view}/C_{n:04}_1.RIGHT_MLO"},
            SAME,
        ),
    ],
)
def test_who_is_who_in_two_sets(first, second, expected):
    assert counts(pooled(listed("a", **first), listed("b", **second))) == expected


@pytest.mark.parametrize(
    ("visits", "study", "breasts"),
    [(1, "s{n}", 40), (1, "s{n}{side}{view}", 40), (1, "", 40), (2, "s{n}", 80), (2, "", 160)],
    ids=["a study each", "a study for each image", "no study", "two studies", "two visits that nothing tells apart"],
)
def test_an_id_for_each_view_still_gives_breasts(visits, study, breasts):
    sets = [
        listed("a", year + "{side}{view}{n}", id="H-7781{n}", study=study and year + study) for year in "xy"[:visits]
    ]
    cases = [replace(case, malignant=case.patient == "xLCC3") for each in sets for case in each.cases]
    cases = pooled(replace(sets[0], cases=tuple(cases)))
    assert (counts(cases), len({case.breast_key for case in cases})) == ((20, 20), breasts)
    assert sum(case.malignant for case in cases) == (1 if breasts == 160 else 2)


@pytest.mark.parametrize("patient", ["P{n}_{side}_{view}", "{n}{side}{view}", "{n}-{view}-{side}"])
def test_an_id_that_ends_in_its_view_needs_no_header(patient):
    cases = pooled(listed("a", patient))
    assert (counts(cases), len({case.breast_key for case in cases})) == ((20, 20), 40)


def test_views_under_ids_of_their_own_share_a_label_that_can_be_taken_back(tmp_path):
    source, data = tmp_path / "a", tmp_path / "data"
    for view in ("CC", "MLO"):
        batch(source, range(1), view=view, PatientID="H-5521")
    names = [path.name for path in sorted(source.glob("*.dcm"))]
    save_table(source / "manifest.csv", [{"path": name, "patient": name, "label": name == names[0]} for name in names])
    for found in inspect_folder(source), import_dataset(source, data).inspection:
        assert (found.patients, found.breasts, found.malignant_breasts, found.malignant_images) == (1, 2, 1, 2)
        assert [problem.file for problem in found.problems] == ["4 patient ids", "1_L_MLO.dcm"]
    assert [case.malignant for case in study_cases(data)] == [True, True, False, False]
    save_table(source / "manifest.csv", [{"path": names[0], "patient": names[0], "label": 0}])
    assert import_dataset(source, data).inspection.malignant_images == 0


def test_a_later_batch_of_one_set_may_have_lost_its_zeros():
    first, second = listed("a", "{n:03}"), listed("a", image="later{n}{side}{view}")
    assert counts(pooled(replace(first, cases=first.cases + second.cases))) == SAME


def test_large_clinics_that_count_from_one_stay_two():
    women = range(1, 1500)
    assert counts(pooled(listed("a", women=women), listed("b", women=women))) == (2998, 1499)


def test_tables_and_headers_that_count_differently_do_not_chain_everybody():
    patients, groups = counts(pooled(listed("a", id="{n}"), listed("b", id="{next}")))
    assert patients == 40 and groups >= 10


@pytest.mark.parametrize("method", ["kfold", "holdout", "inner"])
@pytest.mark.parametrize("patient", ["{n}", "MRN48{n:03}"])
def test_no_woman_is_on_both_sides(method, patient):
    cases = pooled(listed("a", patient), listed("b", patient, range(6, 31)))
    if method == "inner":
        divisions = [inner_split(cases, 0.3, seed=0)]
    else:
        divisions = [
            (fold.train, fold.validation, fold.test) for fold in make_folds(cases, SplitSettings(method=method))
        ]
    for sides in divisions:
        women = [{case.patient for case in cases if case.patient_key in side} for side in sides]
        assert sum(map(len, women)) == len(set().union(*women)) == 30


def test_declared_sides_hold_for_namesakes_and_never_part_a_woman():
    across = SplitSettings(method="across-sets")
    assert [(len(fold.train), len(fold.test)) for fold in make_folds(pooled(listed("a"), listed("b")), across)] == [
        (20, 20)
    ] * 2
    folds = make_folds(pooled(listed("a", "7781{n:04}"), listed("b", "7781{n:04}", range(16, 31))), across)
    assert [(len(fold.train), len(fold.test)) for fold in folds] == [(10, 15), (15, 10)]
    with pytest.raises(UserError, match="every patient of a is in another"):
        make_folds(pooled(listed("a", "7781{n:04}"), listed("b", "7781{n:04}")), across)

    for tested, training in (20, 20), (5, 30):
        cases = [
            replace(case, official_split="test" if case.dataset == "a" and int(case.patient) <= tested else "train")
            for case in pooled(listed("a"), listed("b"))
        ]
        (fold,) = make_folds(cases, SplitSettings(method="official"))
        assert (len(fold.train), len(fold.test)) == (training, tested)


@pytest.mark.parametrize("stored_earlier", [False, True])
def test_headers_tell_who_is_who_across_batches_and_per_view_ids(tmp_path, stored_earlier):
    data, ids = tmp_path / "data", {"patient": "{side}{view}{n}", "PatientID": "H-5521{n}"}
    first = import_dataset(batch(tmp_path / "first", range(3), **ids), data, "first")
    assert first.inspection.patients == 3 and "6 patient ids: are 3 women" in str(first.inspection)
    if stored_earlier:
        as_first_stored(data / "first")
    second = import_dataset(batch(tmp_path / "second", range(3), view="MLO", **ids), data, "second")
    assert "3 patients: are also in first" in str(second.inspection)
    assert counts(study_cases(data)) == (3, 3)


@pytest.mark.parametrize("placeholder", ["ANONYMOUS", "Patient 0", "Z9912345"])
def test_placeholders_join_nobody(tmp_path, placeholder):
    tags = {"PatientID": placeholder, "StudyInstanceUID": "1.2.3"}
    for seed, name in enumerate("ab"):
        import_dataset(
            batch(tmp_path / name, range(2), seed=seed, patient=name + "{n}", **tags), tmp_path / "data", name
        )
    assert counts(study_cases(tmp_path / "data")) == (4, 4)


def test_an_institution_without_a_name_joins_nobody(tmp_path):
    for seed, name in enumerate("ab"):
        source = batch(tmp_path / name, range(2), seed=seed, PatientID="{n}", InstitutionName="Anonymous Hospital")
        import_dataset(source, tmp_path / "data", name)
    assert counts(study_cases(tmp_path / "data")) == (4, 2)


@pytest.mark.parametrize("name", ["first", "second"])
def test_a_pseudonymised_id_is_known_again_without_its_header(tmp_path, name):
    data, patient = tmp_path / "data", "Quill{n}"
    import_dataset(batch(tmp_path / "a", range(2), patient=patient, PatientName="Quill^O"), data, "first")
    import_dataset(batch(tmp_path / "b", range(2), view="MLO", ending="png", patient=patient), data, name)
    cases = study_cases(data)
    assert (len(cases), counts(cases)) == (8, (2, 2))
    assert "quill" not in repr(cases).lower()


def test_a_set_stored_earlier_keeps_its_pseudonyms(tmp_path):
    data, source = tmp_path / "data", batch(tmp_path / "a", range(2), patient="Quill{n}", PatientName="Quill^O")
    before = import_dataset(source, data).dataset
    as_first_stored(data / "manifest")
    lines = (source / "manifest.csv").read_text().splitlines()
    (source / "manifest.csv").write_text("\n".join(lines[::2]))
    after = import_dataset(source, data).dataset
    assert [case.patient for case in after.cases] == [case.patient for case in before.cases]


def test_editions_of_ddsm_are_known_through_a_manifest(tmp_path):
    write_mini_ddsm(tmp_path / "mini", 1)
    write_cbis_ddsm(tmp_path / "cbis", 1)
    films = batch(tmp_path / "films", range(1), PatientID="Mass-Training_P_00001_LEFT_CC")
    import_dataset(tmp_path / "mini", tmp_path / "data")
    with pytest.raises(UserError, match="editions of the same women"):
        import_dataset(films, tmp_path / "data")
    import_dataset(tmp_path / "cbis", tmp_path / "other")
    assert "1 patients: are also in cbis-ddsm" in str(import_dataset(films, tmp_path / "other").inspection)
