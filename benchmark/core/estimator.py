"""What `--method` can name: a prompt `Method`, which our loop trains, or an `Estimator` that fits itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Inputs, Level, Modality, Task, TaskKind
from graphprompt_bench.benchmark.core.options import LogRange, TypedOptions
from graphprompt_bench.benchmark.core.registry import INPUT_KINDS


class Learner:
    """What every method and estimator declares, so that runs can be planned before any is built."""

    class Options(TypedOptions):
        def auxiliary_datasets(self) -> list[str]:
            """Other datasets whose training splits the method learns from."""
            return []

    # Raised whenever results change. Runs of an earlier version are then done again, and leave the tables.
    version: ClassVar[int] = 1
    paper: ClassVar[str] = ""
    taxonomy: ClassVar[str] = ""  # its place in Fu et al.'s tutorial (KDD 2025)
    tasks: ClassVar[tuple[TaskKind, ...]] = ("multiclass", "multilabel", "regression")
    levels: ClassVar[tuple[Level, ...]] = ("graph", "node", "link")
    modalities: ClassVar[tuple[Modality, ...] | None] = None  # the input kinds that it reads, if not all
    needs_backbone: ClassVar[bool] = True
    needs_objective: ClassVar[str | None] = None  # that the weights must have been pre-trained with
    reads_smiles: ClassVar[bool] = False  # which say more than a molecule's graph does, such as its charges
    # What `--tune` searches: for each option, a range or a list of values.
    search_space: ClassVar[dict[str, LogRange | list[Any]]] = {}
    # Defaults that replace those in `Options` for one kind of input.
    defaults: ClassVar[dict[Modality, dict[str, Any]]] = {}

    @classmethod
    def parse_options(cls, modality: Modality, values: dict[str, Any]) -> Any:
        return cls.Options.parse(cls.defaults.get(modality, {}) | values)

    @classmethod
    def missing_sites(cls, backbone: Backbone | type[Backbone]) -> list[str]:
        """The prompt sites that it uses and that the backbone lacks."""
        return []

    @classmethod
    def why_unable(cls, inputs: Inputs) -> str | None:
        """A sentence on what these inputs or this machine lack, though the task is one that it can do."""
        return None


@dataclass(frozen=True)
class Samples:
    """The samples at `indices` of some `inputs`. Their `labels` are as `Task` describes them."""

    inputs: Inputs
    indices: np.ndarray
    labels: np.ndarray | None = None
    # Scores outputs for these samples by the task's main metric, signed so that more is better.
    # It gives None where the metric is not defined. Like the labels, `predict` is never given it.
    merit: Callable[[np.ndarray], float | None] | None = None

    def __len__(self) -> int:
        return len(self.indices)


class Estimator(Learner, ABC):
    """A model that fits itself, such as a forest, a kernel machine or an in-context predictor.

    It joins the same tables as the prompts, on the same splits. With `needs_backbone` it is also given a
    frozen `backbone`.
    """

    needs_backbone: ClassVar[bool] = False

    def __init__(self, task: Task, options: Any, seed: int, backbone: Backbone | None = None) -> None:
        self.task = task
        self.options = options
        self.seed = seed
        self.backbone = backbone

    def embed(self, samples: Samples) -> Tensor:
        """The frozen backbone's embeddings, (N, width), on its device."""
        assert self.backbone is not None, "an estimator is given a backbone only if it `needs_backbone`"
        kind_type = INPUT_KINDS[self.backbone.modality]
        settings = kind_type.settings_type.parse(kind_type.settings_for(self.backbone.weights, False))
        kind = kind_type(settings, self.backbone)
        kind.configure_backbone()
        return kind.apply(self.backbone.features, samples.inputs, samples.indices)

    @abstractmethod
    def fit(self, train: Samples, val: Samples) -> None:
        """Learns from `train`. It may choose among its own candidates on `val`, which can be empty."""

    @abstractmethod
    def predict(self, samples: Samples) -> np.ndarray:
        """(N, outputs): logits, or in regression values in the labels' units. It is given no labels."""

    @abstractmethod
    def save(self) -> dict[str, np.ndarray]:
        """All that `predict` needs, as numeric arrays, so that loading it never runs code."""

    @abstractmethod
    def load(self, arrays: dict[str, np.ndarray]) -> None:
        """Takes up what `save` returned, in place of `fit`."""
