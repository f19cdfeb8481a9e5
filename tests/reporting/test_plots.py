import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.outcomes import study
from support.reports import SETTINGS, evaluation, two_models

from mammocad.core.model import CurvePoint
from mammocad.core.records import DatasetInfo
from mammocad.reporting.figures.canvas import Canvas
from mammocad.reporting.figures.plot_rows import write_plot_rows
from mammocad.reporting.figures.plots import write_plots


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The models, and by each file's stem the panels that were saved in it."""
    panels, save, models = {}, Canvas.png, two_models()

    def noted(page):
        panels[png := save(page)] = page.panels
        return png

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Canvas, "png", noted)
        paths = write_plots(tmp_path_factory.mktemp("plots"), models, SETTINGS)
    assert {Image.open(io.BytesIO(png)).format for png in panels} == {"PNG"}
    return models, {path.stem: panels[path.read_bytes()] for path in paths if path.suffix == ".png"}


def curve(panels, title, model):
    (axes,) = (axes for axes in panels if axes.get_title("left") == title)
    (line,) = (line for line in axes.lines if line.get_label().startswith(f"{model},"))
    return line.get_data()


def test_each_models_curves_show_its_own_metrics(drawn):
    models, figures = drawn
    for model in models:
        name, metrics = model.name, model.metrics["set"]
        limits, rates = curve(figures["results-set"], "ROC, breasts", name)
        assert np.diff(limits) @ rates[:-1] == pytest.approx(metrics["breast_auc"], abs=0.01)
        limits, rates = curve(figures["results-set"], "FROC, masses", name)
        assert rates[list(limits).index(0.5)] == pytest.approx(metrics["tpr_at_0_5_fpi"])
    assert abs(models[0].metrics["set"]["breast_auc"] - models[1].metrics["set"]["breast_auc"]) > 0.02


def test_each_model_gets_the_training_figures_that_apply_with_its_cards_values(drawn):
    shown = {
        stem: [list(line.get_ydata()) for axes in panels for line in axes.lines]
        for stem, panels in drawn[1].items()
        if not stem.startswith("results")
    }
    assert shown == {
        "cascade-survivors": [[9000, 800, 90], [30, 29, 27]],
        "cascade-tuning": [[0.4, 0.6, 0.6], [0.4, 0.6, 0.5]],
        "dense-learning": [[1, 0.5], [1, 0.5, 0.25]],
    }


def test_rows_agree_with_the_metrics(tmp_path):
    models = two_models()
    write_plot_rows(tmp_path, models, SETTINGS)
    row = pd.read_csv(tmp_path / "froc/dense-set.csv", index_col="fpi").loc[0.5]
    expected = [models[1].metrics["set"][f"tpr_at_0_5_fpi{end}"] for end in ("", "_low", "_high")]
    assert row.tolist() == pytest.approx(expected, abs=1e-4)
    assert pd.read_csv(tmp_path / "roc/dense-set.csv").iloc[-1].tolist() == [1, 1, 1, 1]
    assert pd.read_csv(tmp_path / "learning/dense-loss.csv")["value"].tolist() == [1, 0.5, 0.25]


def test_svg_keeps_its_text_with_validation_curves_and_the_papers_points_on_its_own_data(tmp_path):
    curves = {"refit": (CurvePoint("mass_validation_auc", 1, 0.6),)}
    write_plots(tmp_path, [evaluation("dense", study(5), [DatasetInfo("set", "inbreast")], curves=curves)], SETTINGS)
    texts = {path.stem: "".join(ElementTree.parse(path).getroot().itertext()) for path in tmp_path.glob("*.svg")}
    assert "cascade paper" in texts["results-set"] and "CNN paper" not in texts["results-set"]
    assert "mass_validation_auc" in texts["dense-validation"] and len(texts) == 2
