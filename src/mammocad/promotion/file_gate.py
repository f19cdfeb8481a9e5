"""The gate on two metrics files. They hold no patients, so there are no paired intervals."""

import difflib
import json
import re
from collections.abc import Collection
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.settings.gate import RATE_NAMES, GateSettings
from mammocad.promotion.verdict import Verdict, judge_first, judge_unpaired

MetricsFile = dict[str, dict[str, dict[str, float]]]
TRUTH_COUNTS = ("patients", "images", "positive_breasts", "masses", "calcifications")
SHAPE = "{model: {data set: {metric: number}}}"


def read_metrics(path: Path) -> MetricsFile:
    """The values of a metrics.json by model, data set and metric, with names in lower case."""

    def fields_of(pairs: list[tuple[str, object]]) -> dict[str, object]:
        """Names are matched whatever their case, so that a retyped one is still judged."""
        fields: dict[str, object] = {}
        for name, value in pairs:
            if name.strip().lower() in fields or isinstance(value, bool):
                raise UserError(f"{path}: {name!r} {'is no number' if isinstance(value, bool) else 'appears twice'}")
            fields[name.strip().lower()] = value
        return fields

    try:
        models = TypeAdapter(MetricsFile).validate_python(json.loads(path.read_bytes(), object_pairs_hook=fields_of))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise UserError(f"{path}: expected {SHAPE}; {place}: {first['msg']}") from error
    except ValueError as error:
        raise UserError(f"{path}: not JSON: {error}") from error
    for name, value in (pair for sets in models.values() for values in sets.values() for pair in values.items()):
        if re.match(RATE_NAMES, name) and (value < 0 or value > 1):
            raise UserError(f"{path}: {name} is {value:g}, but a rate runs from 0 to 1")
    return models


def gate_files(metrics: Path, baseline: Path, settings: GateSettings, model: str | None = None) -> list[Verdict]:
    """A verdict on the model named, or else on every model of the baseline and on any other that has floors."""
    new, old = read_metrics(metrics), read_metrics(baseline)
    if not old or (model is not None and model not in old):
        raise UserError(f"{baseline}: has no figures for {model or 'any model'}")
    verdicts = []
    for name in old if model is None else [model]:
        own = new.get(name, {})
        _refuse_misspelt(baseline, old[name], settings.tolerances_for(name))
        notes = [f"{dataset} has no baseline." for dataset in own if dataset not in old[name]]
        for dataset, before in old[name].items():
            after = before | own.get(dataset, {})
            counts = (count for count in TRUTH_COUNTS if count in before and before[count] != after[count])
            if changed := ", ".join(f"{count} {before[count]:g} to {after[count]:g}" for count in counts):
                notes.append(f"{dataset}: the data or the truth changed: {changed}.")
        if "phantom" in old[name]:
            notes.append("Phantom figures are synthetic, and no baseline for real data.")
        verdicts.append(judge_unpaired(name, own, old[name], settings, f"{metrics} against {baseline}", notes))
    firsts = (judge_first(name, None, new[name], settings) for name in new if model is None and name not in old)
    return verdicts + [verdict for verdict in firsts if verdict.checks]


def _refuse_misspelt(path: Path, figures: dict[str, dict[str, float]], judged: Collection[str]) -> None:
    """A baseline may hold figures of its own, but a judged metric under a wrong name would go unjudged."""
    for values in figures.values():
        unknown = [name for name in values if not re.match(RATE_NAMES, re.sub("_(low|high)$", "", name))]
        for metric in judged:
            if metric not in values and (close := difflib.get_close_matches(metric, unknown, cutoff=0.85)):
                raise UserError(f"{path}: {close[0]!r} is no metric; did you mean {metric}?")
