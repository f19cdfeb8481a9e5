import json
import math

import pytest
from pydantic import ValidationError
from support.registry import cli

from mammocad.core.settings.gate import GateSettings
from mammocad.promotion.verdict import MetricPair, judge

BASELINE = {"dense": {"inbreast": {"tpr_mean": 0.8, "breast_auc": 0.9, "images": 410}}}


@pytest.mark.parametrize(
    ("measure", "status"),
    [
        (MetricPair(0.8, 0.8, (0, 0)), 0),
        (MetricPair(0.8, 0.77, (-0.08, 0.02)), 0),
        (MetricPair(0.8, 0.769, (-0.08, 0.02)), 1),
        (MetricPair(0.8, 0.79, (-0.02, -0.001)), 1),
        (MetricPair(0.8, 0.79, (-0.02, 0)), 0),
        (MetricPair(0.8, None), 2),
        (MetricPair(0.8, math.nan), 2),
        (MetricPair(0.8, math.inf), 2),
        (MetricPair(math.nan, 0.8), 2),
        (MetricPair(0.8, 0.8, (math.nan, math.nan)), 2),
        (MetricPair(None, 0.8), 2),
    ],
)
def test_the_rules(measure, status):
    assert judge("dense", {("set", "tpr_mean"): measure}, {}, GateSettings(), "").status == status


@pytest.mark.parametrize(
    ("own", "cascade", "dense"),
    [({"breast_auc": 0.9}, 0, 0), ({"breast_auc": 0.7}, 0, 1), ({"breast_auc": 0.5}, 1, 1), ({}, 2, 2)],
)
def test_floors_by_set_and_by_model(own, cascade, dense):
    settings = GateSettings(
        floors={"set": {"breast_auc": 0.6}}, models={"dense": {"floors": {"set": {"breast_auc": 0.8}}}}
    )
    measures = {("set", "tpr_mean"): MetricPair(0.8, 0.8)}
    assert [judge(name, measures, {"set": own}, settings, "").status for name in ("cascade", "dense")] == [
        cascade,
        dense,
    ]


def test_a_misspelt_metric_is_an_error_and_not_a_metric_left_unjudged():
    with pytest.raises(ValidationError, match="breast_acu"):
        GateSettings(tolerances={"breast_acu": 0.03})


@pytest.fixture
def gate_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(metrics, *options, baseline=BASELINE):
        (tmp_path / "new.json").write_text(metrics if isinstance(metrics, str) else json.dumps(metrics))
        (tmp_path / "old.json").write_text(json.dumps(baseline))
        return cli("gate", "--metrics", "new.json", "--baseline", "old.json", *options)

    return run


@pytest.mark.parametrize(
    ("metrics", "code"),
    [
        (BASELINE, 0),
        ({"Dense": {"INbreast": {"TPR_mean": 0.8, "breast_auc": "0.9"}}}, 0),
        ({"dense": {"inbreast": {"tpr_mean": 0.7, "breast_auc": 0.99}}}, 1),
        ({"dense": {"inbreast": {"tpr_mean": 0.8}}}, 2),
        ({"dense": {"inbreast": {"tpr_mean": 0.8, "breast_auc": math.nan}}}, 2),
        ({"dense": {"mias": BASELINE["dense"]["inbreast"]}}, 2),
        ({"cascade": BASELINE["dense"]}, 2),
    ],
)
def test_metrics_files_need_no_study(gate_on, tmp_path, metrics, code):
    assert gate_on(metrics).exit_code == code
    assert {path.name for path in tmp_path.iterdir()} == {"new.json", "old.json"}


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"dense": 1}', '{"dense": {}, "dense": {}}']
    + [f'{{"dense": {{"inbreast": {{"tpr_mean": {value}}}}}}}' for value in ("null", "true", '"0,8"', "80")],
)
def test_a_malformed_file_gets_one_line(gate_on, text):
    result = gate_on(text)
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: new.json: ") and result.stderr.count("\n") == 1


def test_one_model_may_have_a_wider_tolerance(gate_on, tmp_path):
    (tmp_path / "params.yaml").write_text("gate: {models: {dense: {tolerances: {tpr_mean: 0.2}}}}")
    old, new = ({model: {"set": {"tpr_mean": value}} for model in ("cascade", "dense")} for value in (0.8, 0.7))
    assert [gate_on(new, model, baseline=old).exit_code for model in ("cascade", "dense")] == [1, 0]
    (tmp_path / "ci.yaml").write_text("gate: {tolerances: {tpr_mean: 0.2}}")
    assert gate_on(new, "--params", "ci.yaml", baseline=old).exit_code == 0


def test_names_stay_text_in_markdown(gate_on, tmp_path):
    figures = {"dense": {"a|b<i>": {"tpr_mean": 0.8}}}
    gate_on(figures, "--markdown", "gate.md", baseline=figures)
    assert r"| dense | a\|b\<i\> | tpr_mean | 0.800 | 0.800 | +0.000 |  | ok |" in (tmp_path / "gate.md").read_text()


@pytest.mark.parametrize(
    ("gate", "name"),
    [
        ("{floors: {inbraest: {breast_auc: 0.5}}}", "inbraest"),
        ("{floors: {inbreast: {brest_auc: 0.5}}}", "brest_auc"),
        ("{tolerances: {tpr_maen: 0.5}}", "tpr_maen"),
        ("{models: {dence: {floors: {inbreast: {breast_auc: 0.5}}}}}", "dence"),
        ("{models: {dense: {floors: {inbraest: {breast_auc: 0.5}}}}}", "inbraest"),
        ("{flors: {}}", "flors"),
    ],
)
def test_a_misspelt_name_is_an_error_that_names_it(gate_on, tmp_path, gate, name):
    (tmp_path / "params.yaml").write_text(f"gate: {gate}")
    result = gate_on(BASELINE)
    assert result.exit_code == 2 and name in result.output


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        ({"calcification_tpr_mean": 0.9}, {"calcification_tpr_mean": 0}, 1, "dropped"),
        ({"calcification_tpr_mean": 0.9}, {}, 2, "missing"),
        ({"patients": 2}, {"patients": 2}, 2, "Too few patients"),
        ({"patients": 10}, {"patients": 10}, 0, "passed"),
        ({"breast_acu": 0.9}, {"breast_auc": 0.5}, 2, "breast_acu"),
        ({"masses": 40}, {"masses": 38}, 0, "truth changed: masses 40 to 38"),
    ],
)
def test_files_are_held_to_the_same_rules(gate_on, old, new, code, said):
    old, new = ({"dense": {"set": {"tpr_mean": 0.8} | figures}} for figures in (old, new))
    result = gate_on(new, baseline=old)
    assert result.exit_code == code and said in result.output


def test_a_model_without_a_baseline_must_meet_the_floors(gate_on, tmp_path):
    (tmp_path / "params.yaml").write_text("gate: {floors: {INbreast: {breast_auc: 0.8}}}")
    codes = [gate_on(BASELINE | {"cascade": {"inbreast": {"breast_auc": auc}}}).exit_code for auc in (0.8, 0.7)]
    assert codes == [0, 1]


@pytest.mark.parametrize(("small", "status"), [(0.8, 0), (0.1, 2)])
def test_a_small_set_beside_a_large_one_can_only_withhold_a_pass(small, status):
    measures = {
        ("large", "tpr_mean"): MetricPair(0.8, 0.8),
        ("small", "tpr_mean"): MetricPair(0.8, small, is_too_small=True),
    }
    assert judge("dense", measures, {}, GateSettings(), "").status == status
