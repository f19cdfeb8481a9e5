import pytest
from ruamel.yaml import YAML

from mammocad.core.errors import UserError
from mammocad.experiments.params import Params, load_params


def params(text):
    return Params.model_validate(YAML(typ="safe").load(text))


@pytest.mark.parametrize("change", ["mass: {batch: 7}", "mass.batch: 7"])
def test_a_variant_is_its_familys_section_with_its_own_keys_changed(change):
    study = params(f"dense: {{effort: 2, mass: {{patch: 64}}}}\nvariants: {{big-net: {{family: dense, {change}}}}}")
    assert study.settings_of("big-net") == params("dense: {effort: 2, mass: {patch: 64, batch: 7}}").settings_of(
        "dense"
    )
    assert study.settings_of("dense").mass.batch is None


def test_a_variant_inherits_its_familys_search_less_the_keys_that_it_fixes():
    variants = "variants: {a: {family: dense, learning_rate: 0.01}, b: {family: dense}}"
    study = params(f"{variants}\ntune: {{dense: {{trials: 4}}, b: {{trials: 2}}}}")
    assert (study.search("a").trials, list(study.search("a").space)) == (4, ["weight_decay"])
    assert (study.search("b").trials, list(study.search("b").space)) == (2, ["learning_rate", "weight_decay"])


def test_blank_variants_mean_none():
    assert params("variants:") == Params()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variants: {big: {family: dense, backbon: x}}", "variants.big.backbon: no such setting"),
        ("variants: {big: {family: dense, mass: {bach: 1}}}", "variants.big.mass.bach: no such setting"),
        ("variants: {big: {family: dense, patches.per_image: 1}}", "variants.big.patches.per_image: no such setting"),
        ("variants: {big: {family: dense, effort.more: 1}}", "variants.big.effort.more: no such setting"),
        ("variants: {big: {family: dense, effort: -1}}", "variants.big.effort: .*not -1"),
        ("variants: {big: {family: dense, mass.batch: 2, mass: {batch: 3}}}", "mass.batch is given twice"),
        ("variants: {big: {backbone: x}}", "variants.big.family: missing"),
        ("variants: {big: {family: dens}}", "variants.big.family: 'dens' is none of cascade, curriculum, dense"),
        ("variants: {big: dense}", "variants.big: should hold named settings"),
        ("variants: [big]", "variants: should hold named settings"),
        ("variants: {Big/net: {family: dense}}", "cannot name a model"),
        ("variants: {dense: {family: dense}}", "a family has this name"),
        ("variants: {tuning: {family: dense}}", "a folder of work/scratch has this name"),
        ("variants: {big: {family: dense}}\nbig: {effort: 2}", "put these keys under variants.big"),
        ("models: [big]", "'big' is neither a variant nor one of"),
        ("tune: {big: {trials: 2}}", "tune: 'big' is neither"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_key(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"\A.*{message}.*\Z"):
        load_params(tmp_path / "params.yaml")
