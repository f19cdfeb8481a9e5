import pandas as pd
import pytest
from PIL import Image
from support.reports import SETTINGS, two_models

from mammocad.reporting.figures.plot_rows import write_plot_rows
from mammocad.reporting.figures.plots import write_plots


def test_each_model_gets_the_figures_that_apply(tmp_path):
    paths = write_plots(tmp_path, two_models(), SETTINGS)
    assert [path.stem for path in paths] == ["results-set", "cascade-survivors", "cascade-tuning", "dense-learning"]
    for path in paths:
        with Image.open(path) as picture:
            assert picture.format == "PNG"


def test_rows_agree_with_the_metrics(tmp_path):
    models = two_models()
    write_plot_rows(tmp_path, models, SETTINGS)
    row = pd.read_csv(tmp_path / "froc/dense-set.csv", index_col="fpi").loc[0.5]
    expected = [models[1].metrics["set"][f"tpr_at_0_5_fpi{end}"] for end in ("", "_low", "_high")]
    assert row.tolist() == pytest.approx(expected, abs=1e-4)
    assert pd.read_csv(tmp_path / "roc/dense-set.csv").iloc[-1].tolist() == [1, 1, 1, 1]
    assert pd.read_csv(tmp_path / "learning/dense-loss.csv")["value"].tolist() == [1, 0.5, 0.25]
