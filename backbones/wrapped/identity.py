"""Recognising a user's model by what it computes: its weights, its layers' settings and its own code."""

import ast
import dis
import hashlib
import inspect
import textwrap
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import torch
from torch import nn

from graphprompt_bench.backbones.wrapped.signatures import parameters_of

# Their code is taken on trust, so that upgrading one does not make a model another.
LIBRARIES = ("builtins", "torch", "torch_geometric", "torchvision", "timm", "numpy", "graphprompt_bench")
# What PyG keeps of a layer's or a `Sequential`'s definition under other names than its arguments'.
PYG_SETTINGS = ("aggr", "flow", "_children")


def model_digest(model: nn.Module, *details: object) -> str:
    """Equal for equal weights and structure, on any device, in any mode and under any module's name."""
    digest = hashlib.sha256(repr(details).encode())
    for name, module in model.named_modules():
        digest.update(repr((name, _describe_module(module))).encode())
    for name, tensor in model.state_dict().items():
        if isinstance(tensor, torch.Tensor):
            digest.update(repr((name, tuple(tensor.shape), tensor.dtype)).encode())
            digest.update(tensor.to_dense().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _describe_module(module: nn.Module) -> list[Any]:
    """Its class, its user-written methods, and the attributes that configure it."""
    methods = [
        function
        for kind in type(module).__mro__
        if not _is_from_a_library(kind)
        for name, member in vars(kind).items()
        # PyG adds generated methods of its own to a user's layer.
        if isinstance(function := getattr(member, "__func__", member), FunctionType)
        if name != "__init__" and function.__module__ == kind.__module__
    ]
    defaults = {name: one.default for name, one in parameters_of(type(module).__init__).items()}
    used = {*defaults, *PYG_SETTINGS, *(name for one in methods for name in one.__code__.co_names)}
    used.update(name for one in methods for name in _names_in(one.__code__, "LOAD_ATTR"))
    settings = {
        name: described
        for name, value in sorted(vars(module).items())
        if name in used - {"training"} or inspect.isfunction(value) or inspect.isbuiltin(value)
        # A default is left out, since a later version of a library may add arguments.
        if (described := _describe(value, set())) != _describe(defaults.get(name), set())
        or not _is_from_a_library(type(module))
    }
    return [type(module).__name__, settings, [_describe(method, set()) for method in methods]]


def _describe(value: Any, seen: set[int]) -> Any:
    """Plain values and functions. Anything else, such as an activation that a module kept, is None."""
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_describe(item, seen) for item in value]
    if isinstance(value, dict):
        return [(str(key), _describe(item, seen)) for key, item in value.items()]
    if isinstance(value, partial):
        return _describe([value.func, value.args, value.keywords], seen)
    if isinstance(value, FunctionType) and not _is_from_a_library(value) and id(value) not in seen:
        seen.add(id(value))
        names = sorted(_names_in(value.__code__, "LOAD_GLOBAL"))
        outside = {name: value.__globals__.get(name) for name in names}
        outside |= inspect.getclosurevars(value).nonlocals
        return [_code_of(value), _describe(outside, seen)]
    return value.__name__ if inspect.isfunction(value) or inspect.isbuiltin(value) else None


def _code_of(function: FunctionType) -> Any:
    """Its syntax without comments and docstring. Where there is no source, as in a shell, its bytecode."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except OSError, SyntaxError, ValueError:
        return _bytecode(function.__code__)
    if not isinstance(definition, ast.FunctionDef):  # a lambda, whose line holds other things too
        return _bytecode(function.__code__)
    if ast.get_docstring(definition) is not None:
        del definition.body[0]
    return ast.unparse(definition)


def _bytecode(code: CodeType) -> list[Any]:
    constants = [
        _bytecode(one) if isinstance(one, CodeType) else _describe(one, set()) for one in code.co_consts
    ]
    return [code.co_code, code.co_names, constants]


def _names_in(code: CodeType, operation: str) -> Iterator[str]:
    """The attributes or the global variables that some code reads."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == operation)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant, operation)


def _is_from_a_library(definition: Any) -> bool:
    return str(definition.__module__).partition(".")[0] in LIBRARIES
