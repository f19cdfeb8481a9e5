"""params.yaml as a whole."""

from pathlib import Path

from ruamel.yaml import YAML

from mammocad.core.settings.base import Section
from mammocad.core.settings.cascade import CandidateSettings, CascadeSettings
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.gate import GateSettings
from mammocad.core.settings.networks import CurriculumSettings, DenseSettings, PatchSettings
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.core.settings.split import SplitSettings
from mammocad.core.settings.tune import TuneSettings


class Params(Section):
    seed: int = 0
    """Seeds training and searches. The split has a seed of its own."""
    prepare: PrepareSettings = PrepareSettings()
    split: SplitSettings = SplitSettings()
    candidates: CandidateSettings = CandidateSettings()
    cascade: CascadeSettings = CascadeSettings()
    patches: PatchSettings = PatchSettings()
    curriculum: CurriculumSettings = CurriculumSettings()
    dense: DenseSettings = DenseSettings()
    tune: TuneSettings = TuneSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()


def load_params(path: Path) -> Params:
    return Params.model_validate(YAML(typ="safe").load(path))
