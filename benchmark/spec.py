"""Everything that decides a run's result."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Dataset, scorable
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.core.storage import file_digest, value_digest
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.protocols import Recipe
from graphprompt_bench.benchmark.reporting.records import Record
from graphprompt_bench.benchmark.training.parts import Encoding
from graphprompt_bench.benchmark.training.settings import Settings


@dataclass
class Bench:
    """A backbone, a dataset and the settings on which methods are compared."""

    backbone_name: str
    weights: Weights
    load_backbone: Callable[[], Backbone]
    dataset: Dataset
    origin: str  # a registered name, or `./` and a file's name, so that neither passes for the other
    settings: Settings
    protocol: str
    shots: int | None
    # Each part's frozen features, once some run has needed them.
    encoded: dict[str, Encoding] = field(default_factory=dict)

    def fresh_backbone(self) -> Backbone:
        """Each run loads its own, so that nothing a method does can reach the next run."""
        backbone = self.load_backbone()
        if backbone.weights.digest != self.weights.digest:
            raise BenchmarkError(f"The weights {self.weights.name} changed on disk since this command began.")
        return backbone

    def shortened(self, samples: int) -> "Bench":
        """With at most this many training samples, and the other parts in proportion, for timing."""
        split = self.dataset.split
        train = np.random.default_rng(0).permutation(split.train)[:samples]
        val, test = (
            part[: max(1, len(part) * len(train) // len(split.train))] for part in (split.val, split.test)
        )
        dataset = replace(self.dataset, split=replace(split, train=train, val=val, test=test))
        return replace(self, dataset=dataset, encoded={})

    @cached_property
    def description(self) -> Record:
        dataset, weights = self.dataset, self.weights
        parts = {name: getattr(dataset.split, name) for name in ("train", "val", "test")}
        unscored = {
            name: int((~scorable(dataset.task, dataset.labels[part])).sum()) for name, part in parts.items()
        }
        return {
            "backbone": self.backbone_name,
            "weights": {key: getattr(weights, key) for key in ("name", "digest", "data", "objective")}
            | {"released": weights.name in BACKBONES[self.backbone_name].released},
            "dataset": {
                "name": dataset.name,
                "origin": self.origin,
                "digest": dataset.digest,
                "split": dataset.split.rule,
                "split_digest": dataset.split.digest,
                **{f"n_{name}": len(part) for name, part in parts.items()},
                "task": dataset.task.kind,
                "outputs": dataset.task.outputs,
                "unscored_tasks": unscored,
                "notes": dataset.notes,
            },
            "metric": dataset.task.metric,
            "protocol": self.protocol,
            "shots": self.shots,
            "settings": self.settings.stored(),
        }


@dataclass
class Entry:
    """A method on a bench: one cell of a table, which is run once for each seed."""

    bench: Bench
    method_name: str
    options: Any
    auxiliary: list[Dataset]
    recipe: Recipe
    stated_settings: list[str]  # those that overrule the recipe's
    typed: dict[str, Any]

    @property
    def method(self) -> type[Method]:
        return METHODS[self.method_name]

    @property
    def why_unsupported(self) -> str | None:
        dataset, backbone = self.bench.dataset, self.bench.backbone_name
        if reason := missing_site(self.method_name, backbone):
            return reason
        if dataset.task.kind not in self.method.tasks:
            return f"{self.method_name} cannot do {dataset.task.kind}, the task of {dataset.name}."
        if self.recipe.source is None:
            return f"The {self.bench.protocol} protocol has no recipe for {self.method_name} on {backbone}."
        return None

    @cached_property
    def _code(self) -> dict[str, str]:
        return {
            "version": _version(),
            "digest": source_digest(self.method, BACKBONES[self.bench.backbone_name]),
        }

    def describe(self, seed: int) -> Record:
        """The start of a run's record, with an id that changes whenever its result could."""
        options = self.options.model_dump(mode="json")
        defaults = self.method.parse_options(self.bench.weights.modality, self.recipe.options).model_dump(
            mode="json"
        )
        record = {
            "method": self.method_name,
            "options": options,
            "changed_options": [key for key in options if options[key] != defaults[key]],
            "auxiliary": [[dataset.digest, dataset.split.digest] for dataset in self.auxiliary],
            **self.bench.description,
            "stated_settings": {key: getattr(self.bench.settings, key) for key in self.stated_settings},
            "recipe": self.recipe.source,
            "reports": self.recipe.reports,
            "typed": self.typed,
            "seed": seed,
            "code": self._code,
        }
        identity = [
            record[key] for key in ("method", "options", "auxiliary", "backbone", "protocol", "shots")
        ]
        identity += [record["settings"], seed, record["weights"]["digest"], self._code["digest"]]
        identity += [record["dataset"][key] for key in ("origin", "digest", "split_digest", "task")]
        return {"id": value_digest(identity)[:16], **record}


def missing_site(method: str, backbone: str) -> str | None:
    missing = " and ".join(METHODS[method].missing_sites(BACKBONES[backbone]))
    return f"{method} needs the {missing} site, which {backbone} does not have." if missing else None


def source_digest(*classes: type) -> str:
    """A hash of the code that defines the classes and their bases, short of the shared interfaces."""
    sources = []
    for base in (base for kind in classes for base in kind.__mro__):
        if not base.__module__.startswith(("graphprompt_bench.benchmark.", "torch.", "abc", "builtins")):
            sources.append(_source_of(base))
    return value_digest(sources)[:16]


def _source_of(kind: type) -> Any:
    path = Path(getattr(inspect.getmodule(kind), "__file__", None) or "")
    if path.is_file():
        return file_digest(path)
    # A notebook has no file, so the compiled methods stand in for it.
    return [_fingerprint(member.__code__) for member in vars(kind).values() if inspect.isfunction(member)]


def _fingerprint(value: Any) -> Any:
    if inspect.iscode(value):
        return [value.co_code.hex(), value.co_names, [*map(_fingerprint, value.co_consts)]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _version() -> str:
    try:
        return version("graphprompt-bench")
    except PackageNotFoundError:
        return "checkout"
