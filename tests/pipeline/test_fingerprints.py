from types import SimpleNamespace

import pytest
from support.package_copy import break_definition, package_copy, reword, rewrite

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.experiments.params import Params
from mammocad.models.table import load_family
from mammocad.pipeline.stages.fingerprint import fingerprinted_stages, stage_code
from mammocad.registry.packaging.code import ScoringCode

CASCADE, CURRICULUM, DENSE = ({f"tune@{model}", f"train@{model}"} for model in ("cascade", "curriculum", "dense"))
FITS = CASCADE | CURRICULUM | DENSE


def hashes():
    """The stages', the one that each prepared image is kept under, and a registered model's."""
    study = SimpleNamespace(params=Params(), work=None)
    images, logged = code_fingerprint("mammocad.imaging.store:_prepare"), ScoringCode(load_family("cascade")).package
    stages = {stage: stage_code(study, stage) for stage in fingerprinted_stages(study.params)}
    return stages | {"images": images, "logged": logged}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    before = hashes()
    with package_copy(tmp_path_factory.mktemp("code")) as folder:
        yield folder, before


@pytest.fixture
def changed_by(copy):
    folder, before = copy

    def changed(pattern, edit):
        originals = {path: path.read_text(encoding="utf-8") for path in folder.glob(pattern)}
        assert originals
        for path in originals:
            edit(path)
        after = hashes()
        for path, text in originals.items():
            rewrite(path, text)
        return {name for name in before if after[name] != before[name]}

    return changed


def test_comments_docstrings_layout_and_import_order_change_nothing_anywhere(changed_by):
    assert changed_by("**/*.py", reword) == set()


@pytest.mark.parametrize(
    ("module", "definition", "stages"),
    [
        ("models/cascade/candidates/sifting.py", "sift", {"candidates", "logged"} | CASCADE),
        ("models/cascade/candidates/cache.py", "read_features", {"candidates"} | CASCADE),
        ("training/patches/table.py", "read_patch_table", {"patches"} | CURRICULUM | DENSE),
        ("models/dense/training.py", "DenseTrainer", DENSE),
        ("training/hardware/devices.py", "best_device", CURRICULUM | DENSE),
        ("experiments/tuning/search.py", "run_search", {name for name in FITS if "tune" in name}),
        ("core/settings/editing.py", "overridden", FITS),
        ("models/cascade/settings.py", "CascadeSettings", {"logged"} | CASCADE),
        ("models/dense/settings.py", "DenseSettings", DENSE),
        ("core/settings/gate.py", "GateSettings", set()),
        ("cli/main.py", "main", set()),
    ],
)
def test_a_changed_definition_touches_just_the_stages_that_run_it(changed_by, module, definition, stages):
    assert changed_by(module, lambda path: break_definition(path, definition)) == stages


def test_a_changed_validator_touches_the_stages_that_use_its_settings(changed_by):
    def loosen(path):
        rewrite(path, path.read_text(encoding="utf-8").replace("len(self.line_mm) - 1", "len(self.line_mm) - 2"))

    changed = changed_by("models/cascade/settings.py", loosen)
    assert changed >= {"candidates"} | CASCADE and not changed & {"prepare", "images", "split", *DENSE}


@pytest.mark.parametrize(
    ("record", "stages"), [("Finding", set()), ("Case", {"prepare"}), ("ReadHints", {"prepare", "images"})]
)
def test_a_new_field_prepares_the_images_again_only_if_reading_them_uses_its_record(changed_by, record, stages):
    changed = changed_by("core/records.py", lambda path: break_definition(path, record))
    assert changed >= FITS and changed & {"prepare", "images"} == stages


def test_a_changed_template_touches_the_report(changed_by):
    assert changed_by("reporting/templates/report.html.j2", lambda path: rewrite(path, "")) == {"report"}
