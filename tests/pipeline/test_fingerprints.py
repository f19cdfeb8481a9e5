import json
import shutil

import pytest
from support.studies import command

from mammocad.core.fingerprint import PACKAGE
from mammocad.pipeline.fingerprints import stage_fingerprints

PRINT = "import json, mammocad.pipeline.fingerprints as f; print(json.dumps(f.stage_fingerprints()))"


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("cascade/sifting.py", {"candidates", "tune-cascade", "train-cascade"}),
        ("cascade/svm.py", {"tune-cascade", "train-cascade"}),
        ("networks/dense/training.py", {"tune-dense", "train-dense"}),
        ("networks/loop.py", {"tune-dense", "train-dense", "tune-curriculum", "train-curriculum"}),
        ("experiments/search.py", {"tune-cascade", "tune-curriculum", "tune-dense"}),
        ("reporting/templates/report.html.j2", {"report"}),
        ("cli/main.py", set()),
    ],
)
def test_a_changed_module_touches_just_the_stages_that_run_it(tmp_path, module, stages):
    path = shutil.copytree(PACKAGE, tmp_path / "mammocad", ignore=shutil.ignore_patterns("__pycache__")) / module
    path.write_bytes(path.read_bytes() + b"\n")
    changed = json.loads(command(tmp_path, "python", "-c", PRINT).stdout)
    assert {stage for stage, fingerprint in stage_fingerprints().items() if changed[stage] != fingerprint} == stages
