"""Reading settings from YAML, changing them by dotted key, and saying what is wrong with them."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mammocad.core.errors import UserError
from mammocad.core.settings.base import Section

S = TypeVar("S", bound=Section)


def value_at(tree: Any, key: str) -> Any:
    """The value under a dotted key of nested settings. A number in the key indexes a list."""
    return reduce(getitem, _path(key), tree)


def _path(key: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in key.split(".")]


def overridden(section: S, values: Mapping[str, Any]) -> S:
    """The section with other values under these dotted keys, validated again.

    Raises `KeyError` with a key that leads through a setting that does not exist, and `ValidationError` for the rest.
    """
    tree: Any = section.model_dump(mode="json")
    for key, value in values.items():
        *parents, last = _path(key)
        try:
            reduce(getitem, parents, tree)[last] = value
        except (LookupError, TypeError):
            raise KeyError(key) from None
    return type(section).model_validate(tree)


def by_dotted_key(tree: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`. Raises `ValueError` for a key that is written both ways."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        inner = by_dotted_key(value) if isinstance(value, Mapping) else None
        new = {str(key): value} if inner is None else {f"{key}.{name}": item for name, item in inner.items()}
        if twice := flat.keys() & new.keys():
            raise ValueError(f"{min(twice)} is given twice")
        flat |= new
    return flat


def describe(error: ValidationError, *parents: str) -> str:
    """The first fault, in one line. `parents` are the keys above the section that was validated."""
    fault = error.errors()[0]
    if fault["type"] == "extra_forbidden":
        cause = "no such setting"
    elif fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        cause = "missing"
    else:
        cause = f"{'should hold named settings' if fault['type'] in ('model_type', 'dict_type') else fault['msg']}"
        cause += f", not {fault['input']!r:.80}"
    return ": ".join(filter(None, (".".join(map(str, (*parents, *fault["loc"]))), cause)))


def read_yaml(path: Path, yaml: YAML) -> Any:
    """Raises `UserError`, with the line if it is known, for a file that is not YAML."""
    try:
        return yaml.load(path)
    except MarkedYAMLError as error:
        raise UserError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}") from None
