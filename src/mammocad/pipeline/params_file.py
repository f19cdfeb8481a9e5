"""params.yaml written from the settings classes, so that its keys, defaults and comments have one source."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mammocad.core.settings.base import Section
from mammocad.core.settings.editing import read_yaml
from mammocad.core.settings.fields import is_advanced
from mammocad.core.storage import atomic
from mammocad.experiments.params import Params, load_params

INDENT = 2


@dataclass(frozen=True, slots=True)
class _Key:
    name: str
    comment: str | None
    value: Any = None
    children: "list[_Key] | None" = None


def complete_params(path: Path) -> None:
    """Add each everyday setting that the file lacks, with its default and comment. What the user wrote stays."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 120
    yaml.representer.add_representer(type(None), _write_null)
    params = load_params(path) if path.exists() else Params()
    document = read_yaml(path, yaml) if path.exists() else CommentedMap()
    comments = b""
    if document is None:  # A file of comments alone has no node that would carry them.
        document = CommentedMap()
        comments = b"".join(line + b"\n" for line in path.read_bytes().splitlines() if line.lstrip().startswith(b"#"))
    if _add_missing(document, _study_keys(params), depth=0):
        with atomic(path) as partial, partial.open("wb") as file:
            file.write(comments)
            yaml.dump(document, file)


def _study_keys(params: Params) -> list[_Key]:
    """What most users change comes first, and the families stand before their searches."""
    families = list(reversed(params.families))
    keys = []
    for key in _keys(params):
        if key.name == "tune":
            keys += [_section(name, params.section(name)) for name in families]
            searches = [_search(params, name, explained=name == families[0]) for name in families]
            key = replace(key, children=searches)
        elif key.name == "format":
            keys += [_section(name, params.section(name)) for name in params.caches]
        keys.append(key)
    return keys


def _search(params: Params, family: str, *, explained: bool) -> _Key:
    keys = _keys(params.search(family))
    return _Key(family, None, children=keys if explained else [replace(key, comment=None) for key in keys])


def _section(name: str, section: Section, comment: str | None = None) -> _Key:
    return _Key(name, comment or type(section).__doc__, children=_keys(section))


def _keys(section: Section) -> list[_Key]:
    values = section.model_dump(mode="json")
    return [
        _section(name, value, field.description)
        if isinstance(value := getattr(section, name), Section)
        else _Key(name, field.description, values[name])
        for name, field in type(section).model_fields.items()
        if not is_advanced(field)
    ]


def _add_missing(mapping: CommentedMap, keys: list[_Key], depth: int) -> bool:
    added = False
    for key in keys:
        nested = key.children is not None
        if key.name == "variants" and mapping.get(key.name, {}) is None:  # DVC cannot repeat a stage over null.
            mapping[key.name], added = _compact({}, inline=True), True
        if key.name not in mapping:
            mapping[key.name] = CommentedMap() if nested else _compact(key.value)
            if key.comment:
                gap = "\n" if depth == 0 and (nested or key.name == "format") else ""
                mapping.yaml_set_comment_before_after_key(key.name, gap + key.comment.splitlines()[0], INDENT * depth)
            added = True
        if key.children:
            added |= _add_missing(mapping[key.name], key.children, depth + 1)
    return added


def _compact(value: Any, *, inline: bool = False) -> Any:
    """Lists on one line, and mappings with a line an entry."""
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap({key: _compact(item, inline=True) for key, item in value.items()})
    elif isinstance(value, list):
        node = CommentedSeq(_compact(item, inline=True) for item in value)
        inline = inline or not any(isinstance(item, dict) for item in value)
    else:
        return value
    if inline:
        node.fa.set_flow_style()
    return node


def _write_null(representer: Any, _: None) -> Any:
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")
