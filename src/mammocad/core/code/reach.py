"""The statements that some modules can run, found by following the names that they use from module to module.

A class counts whole, and is reached wherever it is named, which includes annotations. What a module does on import
counts as soon as anything imports it. Names that are put together at run time are not followed.
"""

import ast
import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from mammocad.core.code.syntax import FUNCTIONS, Dotted, Import, Statement, dotted, read_source, running

PACKAGE = Path(__file__).parents[2]
BY_MEMBER = frozenset({"Params", "Study"})
"""Classes of this package that every stage holds and uses a little of. A member counts only where its name is used.

That is on any object, so a member with a common name, such as `settings`, counts in nearly every stage.
"""
PLAIN_DECORATORS = frozenset({"contextlib", "dataclasses", "functools", "numba", "typing"})
"""Libraries whose decorators change only what they decorate. Any other may register it somewhere."""
REFLECTION = frozenset({("globals",), ("eval",), ("exec",), ("sys", "modules")})


@dataclass
class Module:
    """A parsed module, and which of its statements and imports have been reached so far."""

    name: str
    file: Path | None
    """None for a namespace package."""
    folders: list[Path]
    """Where its submodules lie."""
    statements: list[Statement] = field(default_factory=list)
    imports: set[Import] = field(default_factory=set)
    reached: set[Statement] = field(default_factory=set)
    used_imports: set[Import] = field(default_factory=set)


class Reach:
    """`roots` are full dotted names, each a module or `module:definition`."""

    def __init__(self, roots: Sequence[str]) -> None:
        self.modules: dict[str, Module] = {}
        self._packages = {PACKAGE.name, *(root.partition(":")[0].partition(".")[0] for root in roots)}
        self._followed: set[tuple[str, Dotted]] = set()
        self._attributes: set[str] = set()
        self._members: list[tuple[Module, Statement, frozenset[str]]] = []
        self._waiting: list[tuple[Module, Statement]] = []
        for root in roots:
            name, _, definition = root.partition(":")
            if (module := self._load(name)) is None:
                raise ModuleNotFoundError(f"No module named {name!r} has Python source")
            self._follow(module, tuple(definition.split(".")) if definition else ())
        while self._waiting:
            while self._waiting:
                self._reach(*self._waiting.pop())
            for module, member, names in self._members:
                if member not in module.reached and names & self._attributes:
                    self._waiting.append((module, member))

    def _load(self, name: str) -> Module | None:
        """Do as `import name` would: its packages first, then its own imports and whatever else it runs."""
        if name.partition(".")[0] not in self._packages:
            return None
        parent = self._load(name.rpartition(".")[0]) if "." in name else None
        if name in self.modules:
            return self.modules[name]
        if (module := _locate(name, parent)) is None:
            return None
        self.modules[name] = module
        if module.file:
            source = read_source(module.file.read_bytes(), name if module.folders else name.rpartition(".")[0])
            module.imports |= source.imports
            for statement in source.statements:
                self._add(module, statement)
            self._import(module.imports)
        return module

    def _add(self, module: Module, statement: Statement) -> None:
        if module.name.partition(".")[0] == PACKAGE.name and BY_MEMBER.intersection(statement.defines):
            statement, members = _split_class(statement)
            self._members += [(module, member, names) for member, names in members]
            module.statements += [member for member, _ in members]
        module.statements.append(statement)
        if not statement.defines:
            module.imports |= statement.contents.imports
        if not statement.defines or self._may_register(module, statement.node):
            self._waiting.append((module, statement))

    def _may_register(self, module: Module, node: ast.stmt) -> bool:
        """Whether a definition may matter without being named, as `@register` and `X = register(...)` do."""
        library = {each.name: each.target[0] for each in module.imports}
        for decorator in getattr(node, "decorator_list", ()):
            name = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
            if not name or library.get(name[0]) not in PLAIN_DECORATORS:
                return True
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Call):
            name = dotted(node.value.func)
            if name and name[-1].islower():
                return library.get(name[0]) in self._packages or any(name[0] in s.defines for s in module.statements)
        return False

    def _import(self, imports: Iterable[Import]) -> None:
        for each in sorted(imports):
            if (module := self._load(each.module)) and module.folders and each.target[:-1] == _parts(module):
                self._submodule(module, each.target[-1])

    def _submodule(self, module: Module, name: str) -> Module | None:
        return self._load(f"{module.name}.{name}") if module.folders and name.isidentifier() else None

    def _reach(self, module: Module, statement: Statement) -> None:
        if statement in module.reached:
            return
        module.reached.add(statement)
        contents = statement.contents
        self._attributes |= contents.attributes
        self._import(contents.imports)
        for name in contents.names:
            self._follow_imports(contents.imports, name)
            self._follow(module, () if name[:2] in REFLECTION else name)

    def _follow(self, module: Module, name: Dotted) -> None:
        """Reach what `name` stands for in this module or, for an empty name, all that the module offers."""
        if (module.name, name) in self._followed:
            return
        self._followed.add((module.name, name))
        if name:
            self._waiting += [(module, each) for each in module.statements if name[0] in each.defines]
            module.used_imports |= self._follow_imports(module.imports, name)
            return
        self._waiting += [(module, each) for each in module.statements]
        for each in unused_imports(module):
            self._follow_outside(each.target[:-1] if each.name == "*" else each.target)

    def _follow_imports(self, imports: set[Import], name: Dotted) -> set[Import]:
        used = {each for each in imports if each.name in (name[0], "*")}
        for each in used:
            self._follow_outside((*each.target[:-1], *name) if each.name == "*" else (*each.target, *name[1:]))
        return used

    def _follow_outside(self, name: Dotted) -> None:
        """Follow a name that starts at a top package."""
        module, rest = self._load(name[0]), name[1:]
        while module:
            self._follow(module, rest)
            if not rest:
                return
            self._follow(module, ("__getattr__",))
            module, rest = self._submodule(module, rest[0]), rest[1:]


def unused_imports(module: Module) -> set[Import]:
    """Those that the module makes for others to use, or for their effects."""
    if not module.imports:
        return set()
    used = {name[0] for statement in module.statements for name in statement.contents.names}
    return {each for each in module.imports if each.name not in used}


def _parts(module: Module) -> Dotted:
    return tuple(module.name.split("."))


def _locate(name: str, parent: Module | None) -> Module | None:
    if name == PACKAGE.name:
        return Module(name, PACKAGE / "__init__.py", [PACKAGE])
    if "." not in name:
        if (spec := find_spec(name)) is None:
            return None
        file = Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
        return Module(name, file, [Path(folder) for folder in spec.submodule_search_locations or ()])
    paths = [folder / name.rpartition(".")[2] for folder in (parent.folders if parent else ())]
    for path in paths:
        if (path / "__init__.py").is_file():
            return Module(name, path / "__init__.py", [path])
        if path.with_suffix(".py").is_file():
            return Module(name, path.with_suffix(".py"), [])
    folders = [path for path in paths if path.is_dir()]
    return Module(name, None, folders) if folders else None


@lru_cache(maxsize=64)
def _split_class(statement: Statement) -> tuple[Statement, list[tuple[Statement, frozenset[str]]]]:
    """The class without the members that act only when they are named, and those with the attributes that name them."""
    if not isinstance(statement.node, ast.ClassDef):
        return statement, []
    rest, members = copy.copy(statement.node), []
    rest.body = []
    for node in running(statement.node.body):
        if (names := _names_of_member(node)) is None:
            rest.body.append(node)
        else:
            # Wrapped, so that it defines no name at the top level.
            member = Statement(ast.With(items=[], body=[node]), statement.package)
            members.append((member, names))
    return Statement(rest, statement.package), members


def _names_of_member(node: ast.stmt) -> frozenset[str] | None:
    """None for a member that may act without being named."""
    if isinstance(node, ast.AnnAssign):
        return frozenset(dotted(node.target))
    if not isinstance(node, FUNCTIONS) or node.name.startswith(("__", "model_")):
        return None
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call):
            fields = [argument.value for argument in decorator.args if isinstance(argument, ast.Constant)]
            if dotted(decorator.func) == ("field_validator",) and fields and "*" not in fields:
                return frozenset(map(str, fields))
            # On a frozen class it can only refuse, which stops the pipeline's first stage and changes no result.
            return frozenset() if ast.unparse(decorator) == "model_validator(mode='after')" else None
        if dotted(decorator) not in {("property",), ("cached_property",), ("classmethod",), ("staticmethod",)}:
            return None
    return frozenset({node.name, f"{node.name}()"})
