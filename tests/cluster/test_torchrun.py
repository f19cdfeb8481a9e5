import shutil

from support.servers import LOOPBACK, free_port
from support.studies import SCRIPTS
from support.toy_family import toy_family, toy_samples

from mammocad.core.progress import silent
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import partitions_of
from mammocad.experiments.cross_validation import cross_validate, fit_share
from mammocad.experiments.ranks import Rank


def test_two_ranks_train_the_model_that_dvc_has_on_record(study_copy):
    shutil.rmtree(study_copy.root / "models" / "dense")
    ranks = f"--nproc-per-node 2 --master-addr {LOOPBACK} --master-port {free_port()} --no-python".split()
    study_copy.run("torchrun", *ranks, SCRIPTS / "mammocad", "train", "dense", GLOO_SOCKET_IFNAME="lo")
    assert study_copy.run("dvc", "status", "--json", "train@dense").strip() == "{}"


def test_two_ranks_train_a_single_fit_together(study_copy):
    study_copy.set("models", ["dense"])
    study_copy.set("split.method", "holdout")
    study_copy.run("dvc", "repro", "tune@dense")
    ranks = f"--nproc-per-node 2 --master-addr {LOOPBACK} --master-port {free_port()} --no-python".split()
    study_copy.run("torchrun", *ranks, SCRIPTS / "mammocad", "train", "dense", GLOO_SOCKET_IFNAME="lo")
    curve = study_copy.json("models/dense/card.json")["curves"]["refit"]
    # Of 6 steps, with mining and validation after the third, rank 0 takes every second.
    assert [point["step"] for point in curve if point["name"] == "mass_loss"] == [1, 3, 4, 6]


def test_ranks_share_the_fits_and_leave_none_for_the_assembly(tmp_path):
    family, samples = toy_family(tmp_path / "diary"), toy_samples()
    parts = partitions_of(make_folds([sample.case for sample in samples], SplitSettings(folds=4)))
    fitted = []
    for rank in range(2):
        fit_share(family, samples, parts, {}, tmp_path / "fits", silent, Rank(rank, 2))
        fitted.append(len(family.seen("fit")))
    cross_validate(family, samples, parts, {}, tmp_path / "fits")
    assert [*fitted, len(family.seen("fit"))] == [3, 5, 5]
