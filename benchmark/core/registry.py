"""Names for methods, backbones, datasets and the other open pieces, and the decorators that add them."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line, unknown_name

if TYPE_CHECKING:
    from graphprompt_bench.benchmark.core.backbone import Backbone
    from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
    from graphprompt_bench.benchmark.core.estimator import Learner
    from graphprompt_bench.benchmark.core.input_kind import InputKind
    from graphprompt_bench.benchmark.core.metrics import Metric
    from graphprompt_bench.benchmark.core.objective import Objective


PASSED = "model:"  # starts the name of a backbone that was passed from Python as a model
PLUGIN_GROUP = "graphprompt_bench.plugins"
# Why each name cannot be used, where the module that registers it could not be imported.
DISABLED: dict[str, str] = {}


def canonical(name: str) -> str:
    """Letter case, and `-` against `_`, never matter in a name."""
    return name.strip().lower().replace("-", "_")


class Registry[Registered]:
    """Entries by name. The built-in package and installed plug-ins are imported on first look-up."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind = kind
        self._package = package
        self._entries: dict[str, Registered] = {}
        self._families: dict[str, Callable[[str], Registered]] = {}

    def register[Decorated](self, name: str) -> Callable[[Decorated], Decorated]:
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

    def register_family(self, prefix: str, factory: Callable[[str], Registered]) -> None:
        """Makes every `prefix:REST` a name. The factory is given REST in its `canonical` form."""
        self._families[canonical(prefix)] = cache(factory)

    def names(self) -> list[str]:
        _import_all(self._package)
        _import_installed_plugins()
        return sorted(self._entries)

    def __contains__(self, name: str) -> bool:
        prefix, _, rest = canonical(name).partition(":")
        return canonical(name) in self.names() or (prefix in self._families and bool(rest))

    def __getitem__(self, name: str) -> Registered:
        key = canonical(name)
        if key in self._entries:
            return self._entries[key]
        if name not in self:
            if key in DISABLED:
                raise BenchmarkError(f"'{name}' cannot be used. {DISABLED[key]}")
            raise unknown_name(self.kind, name, self.names())
        prefix, _, rest = key.partition(":")
        return self._entries[key] if key in self._entries else self._families[prefix](rest)


def _defined_at(entry: Any) -> str:
    definition = inspect.unwrap(getattr(entry, "func", entry))
    return f"{definition.__module__}.{getattr(definition, '__qualname__', type(definition).__qualname__)}"


@cache
def _import_all(package: str) -> None:
    for module in pkgutil.walk_packages(getattr(import_module(package), "__path__", []), f"{package}."):
        # Kernels compile or need a GPU library, and register nothing.
        if ".kernels." in module.name:
            continue
        try:
            import_module(module.name)
        except ModuleNotFoundError as error:
            if str(error.name).startswith("graphprompt_bench"):
                raise
            _disable(module.name, f"It needs the package {error.name}, which is not installed.")


@cache
def _import_installed_plugins() -> None:
    for entry_point in entry_points(group=PLUGIN_GROUP):
        try:
            entry_point.load()
        except Exception as error:  # a plug-in can raise anything, and must not stop other people's runs
            from graphprompt_bench.benchmark.core.console import log

            reason = f"The plug-in {entry_point.module} failed: {type(error).__name__}: {first_line(error)}"
            log.warning(reason)
            DISABLED[canonical(entry_point.name)] = reason
            _disable(entry_point.module, reason)


def _disable(module: str, reason: str) -> None:
    """Notes the reason under each name that the module's source would have registered."""
    try:
        found = find_spec(module)
    except Exception:  # its package is what is broken
        return
    if found and found.origin and found.origin.endswith(".py"):
        source = Path(found.origin).read_text(encoding="utf-8", errors="replace")
        for name in re.findall(r"""register_\w+\(["']([^"']+)["']""", source):
            DISABLED[canonical(name)] = reason


METHODS: Registry[type[Learner]] = Registry("method", "graphprompt_bench.methods")
BACKBONES: Registry[type[Backbone]] = Registry("backbone", "graphprompt_bench.backbones")
DATASETS: Registry[Callable[[DataRequest], Dataset]] = Registry("dataset", "graphprompt_bench.datasets")
OBJECTIVES: Registry[type[Objective]] = Registry("objective", "graphprompt_bench.backbones.objectives")
INPUT_KINDS: Registry[type[InputKind]] = Registry("input kind", "graphprompt_bench.benchmark.input_kinds")
METRICS: Registry[Metric] = Registry("metric", "graphprompt_bench.benchmark.evaluation.metrics")
TRANSFORMS: Registry[Callable[[Any], Any]] = Registry("transform", "graphprompt_bench.datasets")
REGISTRIES: tuple[Registry[Any], ...] = (
    METHODS,
    BACKBONES,
    DATASETS,
    OBJECTIVES,
    INPUT_KINDS,
    METRICS,
    TRANSFORMS,
)

register_method = METHODS.register
register_backbone = BACKBONES.register
register_dataset = DATASETS.register
register_objective = OBJECTIVES.register
register_input_kind = INPUT_KINDS.register
register_transform = TRANSFORMS.register
