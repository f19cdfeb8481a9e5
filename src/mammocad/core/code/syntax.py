"""A module's statements: what each one means, which names it defines, and which it uses. Nothing is imported or run."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import resolve_name
from itertools import groupby
from typing import NamedTuple

Dotted = tuple[str, ...]
"""A name and the attributes that follow it, such as ("np", "linalg", "norm")."""

MEANINGLESS_FIELDS = frozenset({"ctx", "kind", "type_comment"})
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Import(NamedTuple):
    """One name that an import statement binds, and the dotted path that it stands for."""

    name: str
    """The name that it binds, or "*"."""
    target: Dotted
    """What that name stands for, from the top package down."""
    module: str
    """The module that it loads."""


@dataclass
class Contents:
    """A statement's meaning as text, and the names that it uses."""

    text: str = ""
    """The syntax tree without comments, docstrings, formatting or import order, alike on every version of Python."""
    names: set[Dotted] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    """Every attribute that it takes from any object. One that is called ends in "()"."""
    imports: set[Import] = field(default_factory=set)


@dataclass(eq=False)
class Statement:
    """A top-level statement of a module in `package`."""

    node: ast.stmt
    package: str
    """Where its relative imports start."""

    @cached_property
    def contents(self) -> Contents:
        found = Contents()
        found.text = self._text(self.node, found)
        return found

    @cached_property
    def defines(self) -> list[str]:
        """Empty for a statement that does more than bind names, such as a call, a loop or `table[key] = value`."""
        match self.node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                return [name]
            case ast.AnnAssign(target=ast.Name(id=name)):
                return [name]
            case ast.Assign(targets=targets):
                parts = [part for each in targets for part in (each.elts if isinstance(each, ast.Tuple) else [each])]
                names = [part.id for part in parts if isinstance(part, ast.Name)]
                return names if len(names) == len(parts) else []
        return []

    def _text(self, node: object, found: Contents) -> str:
        if isinstance(node, list):
            return f"[{','.join(self._texts(node, found))}]"
        if not isinstance(node, ast.AST):
            return ascii(node)
        if isinstance(node, ast.Constant):
            return ascii(node.value)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            function = self._attribute(node.func, found, "()")
            return f"Call({function},{self._text(node.args, found)},{self._text(node.keywords, found)})"
        if isinstance(node, ast.Attribute):
            return self._attribute(node, found)
        if isinstance(node, ast.Name):
            found.names.add((node.id,))
            return node.id
        fields = []
        for name, value in ast.iter_fields(node):
            if isinstance(node, ast.JoinedStr):  # Some versions of Python leave empty pieces in an f-string.
                value = [piece for piece in value if getattr(piece, "value", None) != ""]
            elif name in ("annotation", "returns") and value:
                self._forward_references(value, found)
            # Later versions add fields, which are empty for code that earlier ones can read.
            if name not in MEANINGLESS_FIELDS and value is not None and (text := self._text(value, found)) != "[]":
                fields.append(f"{name}={text}")
        return f"{type(node).__name__}({','.join(sorted(fields))})"

    def _texts(self, nodes: list[object], found: Contents) -> Iterator[str]:
        statements = [node for node in nodes if isinstance(node, ast.stmt)]
        if not statements:
            yield from (self._text(node, found) for node in nodes)
        for are_imports, run in groupby(running(statements), is_import):
            if are_imports:
                imports = {each for node in run for each in imports_of(node, self.package)}
                found.imports |= imports
                yield ascii(sorted(map(tuple, imports)))
            else:
                yield from (self._text(node, found) for node in run)

    def _attribute(self, node: ast.Attribute, found: Contents, ending: str = "") -> str:
        found.attributes.add(node.attr + ending)
        if name := dotted(node):
            found.names.add(name)
            found.attributes.update(name[1:-1])
            return ".".join(name)
        return f"{self._text(node.value, found)}.{node.attr}"

    def _forward_references(self, annotation: ast.expr, found: Contents) -> None:
        for node in ast.walk(annotation):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                with suppress(SyntaxError, ValueError):
                    self._text(ast.parse(node.value, mode="eval"), found)


@dataclass(frozen=True)
class ParsedModule:
    """A module's imports, and its other top-level statements."""

    imports: frozenset[Import]
    """Those at the top level."""
    statements: tuple[Statement, ...]
    """All the others at the top level, in order."""


@lru_cache(maxsize=1024)
def read_source(code: bytes, package: str) -> ParsedModule:
    """Parse a module whose relative imports start at `package`."""
    nodes = list(running(ast.parse(code).body))
    imports = frozenset(each for node in nodes for each in imports_of(node, package))
    return ParsedModule(imports, tuple(Statement(node, package) for node in nodes if not is_import(node)))


def running(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that do something: no docstring, no `pass`, and nothing under `if TYPE_CHECKING`."""
    for node in body:
        if isinstance(node, ast.If) and dotted(node.test)[-1:] == ("TYPE_CHECKING",):
            yield from running(node.orelse)
        elif not (isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))):
            yield node


def is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def imports_of(node: ast.stmt, package: str) -> Iterator[Import]:
    """The names that this statement binds, with relative imports resolved against `package`."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            parts = tuple(alias.name.split("."))
            yield Import(alias.asname or parts[0], parts if alias.asname else parts[:1], alias.name)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            yield Import(alias.asname or alias.name, (*module.split("."), alias.name), module)


def dotted(node: ast.expr) -> Dotted:
    """Empty for an expression that is no plain dotted name."""
    if isinstance(node, ast.Attribute) and (start := dotted(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()
