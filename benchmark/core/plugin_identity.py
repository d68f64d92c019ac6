"""Identifies a plug-in by its syntax tree, so that an edit to its code is a new run and a comment is not."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Mapping
from enum import Enum
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from graphprompt_bench.benchmark.core.registry import PLUGIN_GROUP
from graphprompt_bench.benchmark.core.storage import value_digest

_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def is_built_in(definition: Any) -> bool:
    return _is_ours(definition.__module__)


def source_digest(kind: type) -> str | None:
    """None for a built-in class, which has a `version` instead.

    It covers the modules that define the class and its bases, and the user's own modules that those import.
    Other libraries are left out.
    """
    if is_built_in(kind):
        return None
    trees: dict[str, str] = {}
    wanted = {base.__name__ for base in kind.__mro__}
    for base in kind.__mro__:
        module = sys.modules.get(base.__module__)
        if module is not None and _source_of(module) is not None:
            _visit(module, wanted, trees, is_definition=True)
        elif base.__module__ != "builtins":
            trees[base.__qualname__] = str(_compiled_class(base))
    return value_digest(sorted(trees.values()))[:16]


def function_digest(function: Any) -> str:
    """Like `source_digest`, for a function, a `partial`, or a callable object with all that it holds."""
    if not inspect.isfunction(function):
        return value_digest(_described(function, ()))
    trees: dict[str, str] = {}
    module = sys.modules.get(function.__module__)
    if module is not None and _source_of(module) is not None:
        _visit(module, {function.__name__}, trees, is_definition=True)
    else:
        _compile_into(trees, function.__name__, function, function.__module__)
    return value_digest(sorted(map(str, trees.values())))


def _described(value: Any, holders: tuple[int, ...]) -> Any:
    """A value and the user's code in it, as JSON that is the same in every process.

    `holders` are the ids of the values that it lies within, so that a cycle ends.
    """
    if isinstance(value, int | float | str | None):
        return value
    if id(value) in holders:
        return "itself"
    describe = partial(_described, holders=(*holders, id(value)))
    if isinstance(value, partial):
        return describe([value.func, value.args, sorted(value.keywords.items())])
    if inspect.ismethod(value):
        return describe([value.__func__, value.__self__])
    if inspect.isclass(value):
        return [value.__qualname__, *(_class_code(base) for base in value.__mro__ if _is_users(base))]
    if inspect.isroutine(value) or inspect.ismodule(value):
        has_code = inspect.isfunction(value) and _is_users(value)
        return [getattr(value, "__name__", ""), function_digest(value) if has_code else None]
    if isinstance(value, Mapping):
        return describe(list(value.items()))
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(str(describe(item)) for item in value)
    if hasattr(value, "tolist"):  # a tensor or an array
        return describe(value.tolist())
    if isinstance(value, Enum | PurePath | bytes | range | slice):
        return str(value)
    # Unlike `vars`, this has the attributes in `__slots__` too.
    return describe([type(value), object.__getstate__(value)])


def _class_code(kind: type) -> list[str]:
    """Without its bases, which may be a library's."""
    module = sys.modules.get(kind.__module__)
    if module is None or _source_of(module) is None:
        return [str(_compiled_class(kind))]
    trees: dict[str, str] = {}
    _visit(module, {kind.__name__}, trees, is_definition=True)
    return sorted(trees.values())


def _is_users(definition: Any) -> bool:
    """Whether it is a user's or a plug-in's. A library is left out, so that upgrading it changes no run."""
    name = definition.__module__ or ""
    package = name.partition(".")[0]
    if _is_ours(name) or package in sys.stdlib_module_names:
        return False
    if name not in sys.modules or not _is_installed(sys.modules[name]):
        return True
    return any(entry.module.partition(".")[0] == package for entry in entry_points(group=PLUGIN_GROUP))


def _visit(module: ModuleType, wanted: set[str], trees: dict[str, str], is_definition: bool) -> None:
    name = module.__name__
    package = name.partition(".")[0]
    if name in trees or _is_ours(name) or package == "torch" or package in sys.stdlib_module_names:
        return
    if _is_installed(module) and not is_definition:
        return
    source = _source_of(module)
    if source is None:
        return
    trees[name] = _without_prose(source, wanted if is_definition else None)
    for value in list(vars(module).values()):
        home = value if inspect.ismodule(value) else sys.modules.get(getattr(value, "__module__", None) or "")
        if home is not None:
            # An installed plug-in's own package belongs to it, as a user's loose files do.
            is_own_package = home.__name__.partition(".")[0] == package
            names = wanted | {getattr(value, "__name__", "")}
            _visit(home, names, trees, is_definition and is_own_package)


def _without_prose(source: bytes, wanted: set[str] | None) -> str:
    """The code alone. Other registered definitions that the wanted ones never name are left out too."""
    tree = ast.parse(source)
    if wanted is not None:
        tree.body = _without_unrelated(tree.body, wanted)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | _Definition):
            node.body = [line for line in node.body if not _is_prose(line)]
    # Unlike `ast.dump`, this reads the same under every version of Python.
    return ast.unparse(tree)


def _without_unrelated(body: list[ast.stmt], wanted: set[str]) -> list[ast.stmt]:
    """So that a second method in a plug-in's file leaves the first one's runs as they are."""
    kept = [line for line in body if not _is_registered(line)]
    while True:
        named = wanted | {node.id for line in kept for node in ast.walk(line) if isinstance(node, ast.Name)}
        needed = [line for line in body if not _is_registered(line) or getattr(line, "name", None) in named]
        if len(needed) == len(kept):
            return needed
        kept = needed


def _is_registered(line: ast.stmt) -> bool:
    return isinstance(line, _Definition) and any("register_" in ast.unparse(d) for d in line.decorator_list)


def _is_prose(line: ast.stmt) -> bool:
    return isinstance(line, ast.Pass) or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))


def _source_of(module: ModuleType) -> bytes | None:
    """A `--plugin` file's is kept as it was read."""
    if hasattr(module, "__source__"):
        return module.__source__
    path = Path(getattr(module, "__file__", None) or "")
    return path.read_bytes() if path.suffix == ".py" and path.is_file() else None


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "graphprompt_bench"


def _is_installed(module: ModuleType) -> bool:
    path = Path(getattr(module, "__file__", None) or "")
    in_standard_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_standard_library or any(part.endswith("-packages") for part in path.parts)


def _compiled_class(kind: type) -> list[Any]:
    """A notebook has no file, so the compiled methods and the functions that they call stand in."""
    found: dict[str, Any] = {}
    for name, member in vars(kind).items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if not (name.startswith("_") and name.endswith("_")) or inspect.isfunction(function):
            _compile_into(found, name, function, kind.__module__)
    return sorted(found.items())


def _compile_into(found: dict[str, Any], name: str, value: Any, module: str) -> None:
    if name in found:
        return
    if isinstance(value, bool | int | float | str):
        found[name] = repr(value)
    elif inspect.isfunction(value) and value.__module__ == module:
        found[name] = _compiled(value.__code__, value.__doc__)
        for used in value.__code__.co_names:
            _compile_into(found, used, value.__globals__.get(used), module)


def _compiled(value: Any, docstring: str | None = None) -> Any:
    if inspect.iscode(value):
        constants = [None if constant is docstring else constant for constant in value.co_consts]
        return [value.co_code.hex(), value.co_names, [*map(_compiled, constants)]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
