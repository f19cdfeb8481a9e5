"""params.yaml written from the settings classes, so that its keys, defaults and comments have one source."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mammocad.core.settings.base import Section
from mammocad.experiments.params import Params, load_params, read_yaml
from mammocad.core.storage import atomic

INDENT = 2


def complete_params(path: Path) -> None:
    """Add each setting that the file lacks, with its default and comment. What the user wrote stays."""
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
    if _add_missing(document, params, depth=0):
        with atomic(path) as partial, partial.open("wb") as file:
            file.write(comments)
            yaml.dump(document, file)


def _add_missing(mapping: CommentedMap, section: Section, depth: int) -> bool:
    values = section.model_dump(mode="json")
    added = False
    for key, field in type(section).model_fields.items():
        value = getattr(section, key)
        nested = isinstance(value, Section)
        if key not in mapping:
            mapping[key] = CommentedMap() if nested else _compact(values[key])
            comment = field.description or (type(value).__doc__ if nested else None)
            if comment:
                gap = "\n" if nested and depth == 0 else ""
                mapping.yaml_set_comment_before_after_key(key, gap + comment.splitlines()[0], INDENT * depth)
            added = True
        if nested:
            added |= _add_missing(mapping[key], value, depth + 1)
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
