"""The stage that divides the patients, and stops a study that cannot be learnt from before any training starts."""

from mammocad.core.errors import UserError
from mammocad.core.records import Case
from mammocad.core.settings.split import SplitSettings
from mammocad.core.storage import write_json
from mammocad.datasets.patients.identity import identified
from mammocad.datasets.splits import Fold, make_folds
from mammocad.datasets.store import load_datasets
from mammocad.experiments.cohort import Split, data_hash, partitions_of
from mammocad.pipeline.study import Study


def run(study: Study) -> list[str]:
    """Divide the patients, and stop a study from which no model can be trained."""
    datasets = identified(load_datasets(study.data))
    cases = [case for dataset in datasets for case in dataset.cases]
    folds = make_folds(cases, study.params.split)
    training_sets = [[case for case in cases if case.patient_key in part.training] for part in partitions_of(folds)]
    families = map(study.params.family, study.params.models)
    reasons = [reason for family in families if (reason := family.why_untrainable(training_sets))]
    if len(reasons) == len(study.params.models):
        raise UserError(f"{study.params_file}: no model can be trained. {' '.join(reasons)} Add a network to `models`.")

    infos = tuple(dataset.info for dataset in datasets)
    split = Split(_in_words(study.params.split, folds), infos, data_hash(cases), tuple(folds))
    write_json(study.split_file, split, Split)
    patients = len({case.patient_key for case in cases})
    return [f"{patients} patients, {len(cases)} images: {split.description}", *_remarks(cases, folds), *reasons]


def _remarks(cases: list[Case], folds: list[Fold]) -> list[str]:
    split_key = {case.patient_key: case.split_key for case in cases}
    unused = split_key.keys() - {
        key for fold in folds for key in fold.train + fold.validation + fold.test + fold.on_both_sides
    }
    parted = {
        key for fold in folds for key in {split_key[key] for key in fold.train} & {split_key[key] for key in fold.test}
    }
    remarks = {
        "women are in two data sets, and are left out of this split.": unused,
        "ids are in both a training and a test set, and are taken for different women. If not, use kfold.": parted,
    }
    return [f"{len(keys)} {remark}" for remark, keys in remarks.items() if keys]


def _in_words(settings: SplitSettings, folds: list[Fold]) -> str:
    if settings.method == "kfold":
        return f"{len(folds)}-fold by patient, seed {settings.seed}"
    if settings.method == "across-sets":
        return "each data set predicted from the others alone"
    fold = folds[0]
    if settings.method == "holdout":
        return f"hold-out of {len(fold.train)}/{len(fold.validation)}/{len(fold.test)} patients, seed {settings.seed}"
    shared = f", {len(fold.on_both_sides)} on both sides kept out of training" if fold.on_both_sides else ""
    return f"official split of {len(fold.train)}/{len(fold.test)} patients{shared}"
