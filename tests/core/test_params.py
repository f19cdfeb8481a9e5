import pytest
from ruamel.yaml import YAML
from support.studies import REPOSITORY, meaning

from mammocad.core.errors import UserError
from mammocad.core.settings.editing import by_dotted_key, overridden, value_at
from mammocad.experiments.params import Params, load_params


def load(tmp_path, content):
    path = tmp_path / "params.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_params(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split: {fold: 3}", "split.fold: no such setting"),
        ("split: {folds: 1}", "split.folds: .* 2, not 1"),
        ("prepare:\n  pixel_mm: 0,2", "prepare.pixel_mm: .*, not '0,2'"),
        ("prepare: {pixel_mm: .nan}", "prepare.pixel_mm: .*finite"),
        ("split: 5", "split: should hold named settings, not 5"),
        ("- seed", "should hold named settings"),
        ("seed: 1\nseed: 2", 'line 2: found duplicate key "seed"'),
        ("split:\n\tfolds: 3", "line 2: "),
        ("seed: !!python/object/apply:os.getpid []", "line 1: "),
        (b"# caf\xe9\nseed: 1", "unacceptable character"),
        ("models: [Cascade]", "models: 'Cascade' .*cascade, curriculum, dense"),
        ("models: [dense, dense]", "listed twice"),
        ("models: []", "models: "),
        ("format: 99", "formats up to 1, not 99; upgrade"),
        ("tune: {cascade: {space: {last.cc: {low: 1, high: 2}}}}", "tune.cascade.space: last.cc: no such setting"),
        ("tune: {cascade: {space: {lost.c: {low: 1, high: 2}}}}", "cascade has no setting lost.c"),
        ("tune: {cascade: {space: {last.c: {low: -1, high: 2}}}}", "tune.cascade.space: last.c: .*not -1"),
        ("tune: {cascade: {space: {last.c: {low: 1}}}}", "either low and high, or choices"),
        ("tune: {cascade: {space: {last.c: {low: 0, high: 1, log: true}}}}", "above 0 on a log scale"),
        ("tune: {dense: {trials: 2, space: {}}}", "tune.dense: .*space"),
    ],
)
def test_a_fault_is_one_line_that_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"^\S*params\.yaml\b.*{message}.*$"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbfseed: 7\r\n", "seed: 7\n".encode("utf-16"), b"\n---\nseed: '7'  \n\n"]
)
def test_files_as_editors_save_them(tmp_path, content):
    assert load(tmp_path, content) == Params(seed=7)


def test_an_empty_file_means_the_defaults(tmp_path):
    assert load(tmp_path, "# nothing\n") == Params()


def test_an_override_reaches_nested_settings_and_list_items():
    cascade, candidates = map(Params().section, ("cascade", "candidates"))
    changed = overridden(cascade, {"last.c": 2.5})
    assert (changed.last.c, overridden(candidates, {"ring_mm.1": 2}).ring_mm[1]) == (2.5, 2)
    assert changed.first == cascade.first


def test_a_file_that_spells_out_every_setting_of_format_1_keeps_its_meaning():
    path = REPOSITORY / "tests/pipeline/stored/params-format-1.yaml"
    written = by_dotted_key(YAML(typ="safe").load(path))
    read, defaults = meaning(load_params(path)), meaning(Params())
    for key, value in written.items():
        if ".space." not in key:
            assert value_at(read, key) == value, key
    assert read["dense"].pop("backbone") == "resnet18.a1_in1k" and defaults["dense"].pop("backbone") == "auto"
    assert read == defaults


def test_a_range_with_whole_ends_is_whole_only_for_a_whole_setting(tmp_path):
    space = "{last.c: {low: 1, high: 10}, training.negatives_per_positive: {low: 5.0, high: 20}}"
    dimensions = load(tmp_path, f"tune: {{cascade: {{space: {space}}}}}").search_space("cascade").values()
    assert [(type(dimension.low), type(dimension.high)) for dimension in dimensions] == [(float, float), (int, int)]
