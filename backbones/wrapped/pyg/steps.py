"""Looking inside one message-passing layer: what it sends along its edges, and how it gets that from `x`.

A layer gathers values for its edges in up to two steps: `edge_update`, which usually scores them, and
`message`. A step's parameter `name_j` is the sender's row of the value `name`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphprompt_bench.backbones.wrapped.hooks import Hooks
from graphprompt_bench.backbones.wrapped.signatures import parameters_of

EDGE_UPDATE, MESSAGE = "edge_update", "message"
# A step and one of its values, such as ("message", "x").
ValueName = tuple[str, str]


@cache
def parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """Of a class's method, without `self`."""
    return tuple(parameters_of(function))[1:]


def is_edge_index(value: Any) -> bool:
    is_dense = isinstance(value, Tensor) and value.layout == torch.strided
    return is_dense and value.ndim == 2 and len(value) == 2 and not value.is_floating_point()


def ends_of(conv: Any, edge_index: Tensor) -> tuple[Tensor, Tensor]:
    """Senders and receivers."""
    first, second = edge_index
    return (first, second) if conv.flow == "source_to_target" else (second, first)


@dataclass(frozen=True)
class LayerCall:
    """A layer and the arguments that the model gave it. The first of them is the nodes' features."""

    conv: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        names = [*parameter_names(type(self.conv).forward), *map(str, range(len(self.args)))]
        return dict(zip(names, self.args, strict=False)) | self.kwargs

    @property
    def x(self) -> Any:
        return self.args[0] if self.args else self.kwargs.get(parameter_names(type(self.conv).forward)[0])

    @property
    def edge_index(self) -> Tensor | None:
        return next(
            filter(is_edge_index, (one for one in self.arguments.values() if one is not self.x)), None
        )

    def with_x(self, x: Tensor) -> LayerCall:
        if self.args:
            return LayerCall(self.conv, (x, *self.args[1:]), self.kwargs)
        return LayerCall(self.conv, (), self.kwargs | {parameter_names(type(self.conv).forward)[0]: x})

    def without_edges(self, rows: Tensor) -> LayerCall:
        """The same call on a graph of these nodes and no edges. Other node values are the first node's."""
        edge_index, node_count = self.edge_index, len(self.x)
        assert edge_index is not None

        def cut(name: str, value: Any) -> Any:
            if value is edge_index:
                return value[:, :0]
            if not isinstance(value, Tensor) or value.ndim == 0:
                return value
            if len(value) == node_count and "edge" not in name:
                return value[:1].expand(len(rows), *value.shape[1:])
            return value[:0] if len(value) == edge_index.shape[1] else value

        values = {name: cut(name, value) for name, value in self.arguments.items()}
        args = tuple(values.values())[: len(self.args)]
        return LayerCall(self.conv, args, {name: values[name] for name in self.kwargs}).with_x(rows)

    def run(self) -> Any:
        """Past the module's own hooks, which belong to the model's pass."""
        return self.conv.forward(*self.args, **self.kwargs)


class Step(NamedTuple):
    """One call of a layer's `edge_updater` or `propagate`."""

    name: str
    edge_index: Any
    values: dict[str, Any]

    def sender_rows(self, name: str) -> Any:
        """A row for each node. PyG takes a pair where senders and receivers have different values."""
        value = self.values.get(name)
        return value[0] if isinstance(value, tuple | list) else value


def watch_steps(hooks: Hooks, conv: Any, on_step: Callable[[Step], Step]) -> None:
    """Shows `on_step` each step before it runs, and runs the one that it returns."""

    def before_propagate(_: Any, inputs: tuple[Any, Any, dict[str, Any]]) -> Any:
        edge_index, size, values = inputs
        step = on_step(Step(MESSAGE, edge_index, values))
        return step.edge_index, size, step.values

    def edge_updater(own: Callable[..., Any], edge_index: Any, *args: Any, **values: Any) -> Any:
        step = on_step(Step(EDGE_UPDATE, edge_index, values))
        return own(step.edge_index, *args, **step.values)

    hooks.add(conv.register_propagate_forward_pre_hook(before_propagate))
    # PyG's own hook here sees values by node in some layers, and by edge in those whose code it generates.
    hooks.around(conv, "edge_updater", edge_updater)


def steps_of(call: LayerCall) -> dict[str, list[Step]]:
    steps: dict[str, list[Step]] = {EDGE_UPDATE: [], MESSAGE: []}

    def record(step: Step) -> Step:
        steps[step.name].append(step)
        return step

    with Hooks() as hooks:
        watch_steps(hooks, call.conv, record)
        call.run()
    return steps
