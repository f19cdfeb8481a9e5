"""Evaluations to report on."""

import numpy as np
from support.outcomes import study

from mammocad.core.mammogram import Acquisition, Frame, Mammogram
from mammocad.core.model import CurvePoint
from mammocad.core.records import DatasetInfo
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.experiments.card import ModelCard, Trial
from mammocad.metrics.held_out import ModelOutcomes
from mammocad.metrics.summary import measure
from mammocad.reporting.evaluation import Evaluation

SETTINGS = EvaluateSettings(resamples=100)
PHANTOMS = DatasetInfo("set", "phantom", synthetic=True)


def evaluation(model, outcomes, datasets=(PHANTOMS,), **card):
    fields = {"settings": {}, "data_hash": "abc123", "split": "5-fold by patient, seed 0", "curves": {}} | card
    card = ModelCard(model=model, prepare=PrepareSettings(), datasets=tuple(datasets), **fields)
    own = ModelOutcomes.out_of_fold(outcomes, SETTINGS)
    return Evaluation(model, own, measure(own, SETTINGS), card.datasets, card)


def two_models():
    survivors = tuple(
        CurvePoint(name, stage, value)
        for name, values in {"survivors": (9000, 800, 90), "mass_survivors": (30, 29, 27)}.items()
        for stage, value in enumerate(values)
    )
    losses = tuple(CurvePoint("loss", step, 1 / step) for step in (1, 2, 4))
    trials = tuple(Trial("refit", number, {}, value) for number, value in enumerate((0.4, None, 0.6, 0.5)))
    return [
        evaluation("cascade", study(15, skill=0.7), curves={"refit": survivors}, trials=trials),
        evaluation("dense", study(15, seed=1), curves={"fold-0": losses[:2], "refit": losses}),
    ]


def load(case):
    """A mirrored picture at twice the file's resolution, bright inside each lesion's box."""
    frame = Frame(199.75, -0.25, -0.5, 0.5, 201, 150)
    pixels = np.full((300, 400), 10_000, np.uint16)
    for lesion in case.lesions:
        (right, top), (left, bottom) = np.ceil(frame.from_file([lesion.box[:2], lesion.box[2:]])).astype(int)
        pixels[top:bottom, left:right] = 50_000
    return Mammogram(pixels, 0.5, frame, Acquisition(1.0, "header"))
