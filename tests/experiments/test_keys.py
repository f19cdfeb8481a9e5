"""Finished fits and searches are reused only while all that they depend on stands."""

import hashlib
from dataclasses import replace

from support.toy_family import toy_family, toy_samples

from mammocad.core.records import Lesion
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import partitions_of
from mammocad.experiments.cross_validation import cross_validate
from mammocad.experiments.params import Params
from mammocad.experiments.spec import ModelSpec
from mammocad.experiments.tuning.nested import tune


def test_the_digest_of_external_inputs_follows_the_weights_that_a_study_uses(tmp_path):
    dense = {"weights": str(tmp_path)}
    search = {"trials": 2, "space": {"weights": {"choices": ["none", str(tmp_path)]}}}
    studies = [{"dense": dense}, {"tune": {"dense": search}}, {"variants": {"own": {"family": "dense", **dense}}}, {}]

    def digests(model="dense"):
        return [ModelSpec(model, Params.model_validate(study), tmp_path).weights_digest() for study in studies]

    seen = [digests()]
    for content in (b"first", b"second"):
        (tmp_path / "model.safetensors").write_bytes(content)
        seen.append(digests())
    assert [len(set(each)) for each in zip(*seen, strict=True)] == [3, 3, 1, 1]
    assert len({*digests("cascade"), *digests("curriculum")}) == 1


def test_other_weights_or_other_truth_repeat_fits_and_searches(tmp_path):
    family = toy_family(tmp_path / "diary", trials=1)
    family = replace(family, params=Params(tune=family.params.tune, dense={"weights": str(tmp_path)}))
    samples, weights = toy_samples(), tmp_path / "model.safetensors"
    parts = partitions_of(make_folds([sample.case for sample in samples], SplitSettings(method="holdout")))

    def new_fits(**truth):
        changed = [replace(sample, case=replace(sample.case, **truth)) for sample in samples]
        counts = [len(family.seen("fit"))]
        tune(family, changed, parts, f"sqlite:///{tmp_path}/trials.db", tmp_path / "tuning", lambda trials: None)
        counts.append(len(family.seen("fit")))
        cross_validate(family, changed, parts, {}, tmp_path / "fits")
        return counts[1] - counts[0], len(family.seen("fit")) - counts[1]

    weights.write_bytes(b"first")
    assert [new_fits(), new_fits()] == [(1, 1), (0, 0)]
    weights.write_bytes(b"second")
    assert new_fits() == (1, 1)
    assert family.sections({})["weights_sha256"] == hashlib.sha256(b"second").hexdigest()
    for truth in ({"unlocated": ("mass",)}, {"lesions": (Lesion("other", "point", ((1, 1),)),)}):
        assert new_fits(**truth) == (1, 1)
