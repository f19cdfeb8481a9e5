import timm
from safetensors.torch import save_file

from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import file_digest
from mammocad.core.tables import read_records
from mammocad.experiments.card import OUTCOMES
from mammocad.metrics.summary import point_metrics
from mammocad.models.curriculum.inception import BACKBONE


def test_the_ablation_gives_the_papers_five_rows(study_copy, tmp_path):
    study_copy.set("curriculum.effort", 0.02)
    study_copy.set("split.method", "holdout")
    study_copy.set("split.test_fraction", 0.2)
    study_copy.run("dvc", "repro", "split", "patches")
    assert "hf download" in study_copy.run("mammocad", "ablate", "--weights", tmp_path, status=1)

    save_file(timm.create_model(BACKBONE).state_dict(), tmp_path / "model.safetensors")
    study_copy.run("mammocad", "ablate", "--weights", tmp_path)
    lines = (study_copy.root / "reports/ablation.md").read_text(encoding="utf-8").splitlines()
    header, _, *rows = (line.strip("| ").split(" | ") for line in lines if line.startswith("|"))
    assert header[3] == "phantom (synthetic)"
    assert [row[:3] for row in rows] == [
        ["Multi-scale CNN", "lesions", "size and flips"],
        ["Multi-scale CNN", "lesions", "flips"],
        ["Multi-scale CNN", "none", "flips"],
        ["InceptionV3", "ImageNet", "flips"],
        ["InceptionV3", "none", "flips"],
    ]
    weights = set()
    for number, row in enumerate(rows):
        (path,) = study_copy.root.glob(f"work/scratch/ablation-{number}/*/{OUTCOMES}")
        outcomes = read_records(path, Outcome)
        assert row[3].split()[0] == f"{point_metrics(outcomes, EvaluateSettings())['breast_auc']:.2f}"
        # Not its scores: after so few steps, both InceptionV3 rows may answer 1 for everything.
        weights.add(file_digest(path.with_name("weights") / "network.safetensors"))
    assert len(weights) == 5, "two rows trained the same model"
