"""Working on someone else's model without changing it."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NoReturn

from torch import Tensor, nn

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line


class Hooks(ExitStack):
    """Hooks that last for a `with` block."""

    def add(self, handle: Any) -> None:
        self.callback(handle.remove)

    def on_input(self, module: nn.Module, change: Callable[[Tensor], Tensor]) -> None:
        """Replaces the first argument of a module."""
        self.add(module.register_forward_pre_hook(lambda _, args: (change(args[0]), *args[1:])))

    def on_output(self, module: nn.Module, change: Callable[[Any], Any]) -> None:
        """Replaces the output of a module, unless `change` returns None."""
        self.add(module.register_forward_hook(lambda _, args, output: change(output)))

    def around(self, module: nn.Module, method: str, wrapper: Callable[..., Any]) -> None:
        """Sends calls of a method to `wrapper`, which is given the method itself and then their arguments."""
        self.shadow(module, method, partial(wrapper, getattr(module, method)))

    def shadow(self, module: nn.Module, name: str, value: Any) -> None:
        """Hides a method or a parameter of one module behind another value."""
        attributes = vars(module)
        if name in attributes:
            self.callback(attributes.update, {name: attributes[name]})
        else:
            self.callback(attributes.pop, name)
        attributes[name] = value


class StopPass(Exception):
    """Raised by a hook to skip the rest of a forward pass, once it has the value that was wanted."""

    def __init__(self, value: Any) -> None:
        self.value = value


def stop_with(value: Any) -> NoReturn:
    raise StopPass(value)


def until_stopped(forward: Callable[[], Any]) -> Any:
    """The value that a hook stopped the pass with, or else the pass's output."""
    try:
        return forward()
    except StopPass as stop:
        return stop.value


def frozen_copy[Model: nn.Module](model: Model) -> Model:
    """A copy in evaluation mode, so that moving, training or freezing it never reaches the user's own."""
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise BenchmarkError(f"{type(model).__name__} has uninitialised parameters. Load its weights first.")
    # Models often keep an activation of their last pass, which `deepcopy` refuses while it has a history.
    activations = {
        id(tensor): tensor.detach()
        for module in model.modules()
        for attribute in vars(module).values()
        for tensor in (attribute if isinstance(attribute, list | tuple) else [attribute])
        if isinstance(tensor, Tensor) and not tensor.is_leaf
    }
    try:
        own = copy.deepcopy(model, activations)
    except Exception as error:  # the user's attributes can raise anything
        raise BenchmarkError(f"Cannot copy {type(model).__name__}: {first_line(error)}") from error
    return own.requires_grad_(False).eval()
