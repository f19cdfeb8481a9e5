"""The gate on two metrics files. They hold no patients, so there are no paired intervals."""

import json
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mammocad.core.errors import UserError
from mammocad.core.settings.gate import GateSettings
from mammocad.registry.verdict import Measure, Verdict, judge

MetricsFile = dict[str, dict[str, dict[str, float]]]


def read_metrics(path: Path) -> MetricsFile:
    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        """Names are matched whatever their case, so that a retyped one is still judged."""
        fields = {name.strip().lower(): value for name, value in pairs}
        if len(fields) < len(pairs):
            raise UserError(f"{path}: a name appears twice among {', '.join(sorted(fields))}")
        return fields

    try:
        return TypeAdapter(MetricsFile).validate_python(json.loads(path.read_bytes(), object_pairs_hook=unique))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise UserError(
            f"{path}: expected {{model: {{data set: {{metric: number}}}}}}; {place}: {first['msg']}"
        ) from error
    except ValueError as error:
        raise UserError(f"{path}: not JSON: {error}") from error


def gate_files(metrics: Path, baseline: Path, settings: GateSettings, model: str | None = None) -> list[Verdict]:
    """A verdict on the model named, or else on every model of the baseline."""
    new, old = read_metrics(metrics), read_metrics(baseline)
    if not old or (model is not None and model not in old):
        raise UserError(f"{baseline}: has no figures for {model or 'any model'}")
    verdicts = []
    for name in old if model is None else [model]:
        own = new.get(name, {})
        measures = {
            (dataset, metric): Measure(value, own.get(dataset, {}).get(metric))
            for dataset, values in old[name].items()
            for metric, value in values.items()
        }
        notes = [f"{dataset} has no baseline." for dataset in own if dataset not in old[name]]
        if "phantom" in old[name]:
            notes.append("Phantom figures are synthetic, and no baseline for real data.")
        verdicts.append(judge(name, measures, own, settings, f"{metrics} against {baseline}", notes))
    return verdicts
