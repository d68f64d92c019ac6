"""Names for methods, backbones, datasets and pre-training objectives, and the decorators that add them."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name

if TYPE_CHECKING:
    from graphprompt_bench.benchmark.core.backbone import Backbone
    from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
    from graphprompt_bench.benchmark.core.method import Method
    from graphprompt_bench.benchmark.core.objective import Objective

Entry = TypeVar("Entry", bound=Callable[..., Any])
Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def canonical(name: str) -> str:
    """Letter case, and `-` against `_`, never matter in a name."""
    return name.strip().lower().replace("-", "_")


class Registry(Generic[Entry]):
    """Entries by name. The built-in package and installed plug-ins are imported on first look-up."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind = kind
        self._package = package
        self._entries: dict[str, Entry] = {}

    def register(self, name: str) -> Callable[[Decorated], Decorated]:
        def add(entry: Any) -> Any:
            taken = self._entries.get(canonical(name))
            # Running a definition again, as a notebook cell does, replaces it.
            if taken is not None and _defined_at(taken) != _defined_at(entry):
                raise BenchmarkError(
                    f"Two {self.kind}s are named '{name}': {_defined_at(taken)} and {_defined_at(entry)}."
                )
            self._entries[canonical(name)] = entry
            return entry

        return add

    def names(self) -> list[str]:
        _import_all(self._package)
        _import_installed_plugins()
        return sorted(self._entries)

    def __contains__(self, name: str) -> bool:
        return canonical(name) in self.names()

    def __getitem__(self, name: str) -> Entry:
        if name not in self:
            raise unknown_name(self.kind, name, self.names())
        return self._entries[canonical(name)]


def _defined_at(entry: Any) -> str:
    definition = inspect.unwrap(getattr(entry, "func", entry))
    return f"{definition.__module__}.{getattr(definition, '__qualname__', type(definition).__qualname__)}"


@cache
def _import_all(package: str) -> None:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        # Kernels compile or need a GPU library, and register nothing.
        if ".kernels." not in module.name:
            import_module(module.name)


@cache
def _import_installed_plugins() -> None:
    for entry_point in entry_points(group="graphprompt_bench.plugins"):
        entry_point.load()


METHODS: Registry[type[Method]] = Registry("method", "graphprompt_bench.methods")
BACKBONES: Registry[type[Backbone]] = Registry("backbone", "graphprompt_bench.backbones")
DATASETS: Registry[Callable[[DataRequest], Dataset]] = Registry("dataset", "graphprompt_bench.datasets")
OBJECTIVES: Registry[type[Objective]] = Registry("objective", "graphprompt_bench.backbones.objectives")

register_method = METHODS.register
register_backbone = BACKBONES.register
register_dataset = DATASETS.register
register_objective = OBJECTIVES.register
