"""What a dataset is: inputs, labels, a task and a split."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.settings import Augmentation

# The name of a registered input kind: `image`, `molecule`, `protein`, or `graph` for plain node features.
Modality = str
GRAPH_MODALITIES: tuple[Modality, ...] = ("molecule", "protein", "graph")
Level = Literal["graph", "node", "link"]
TaskKind = Literal["multiclass", "multilabel", "regression"]


@dataclass(frozen=True)
class Task:
    """What is predicted.

    `multiclass` labels are int64 class numbers of shape (N,), and `names` are the classes. The other kinds
    have float32 labels of shape (N, T) with NaN where one is missing, and `names` are the T targets.
    `multilabel` labels are 0 or 1, so a binary task is `multilabel` with one target.

    `level` is what a sample is read from: a whole graph or image, one node, or a pair of nodes.
    `main_metric` names the registered metric that selects the epoch and fills the tables, if not the usual.
    """

    kind: TaskKind
    names: tuple[str, ...]
    level: Level = "graph"
    main_metric: str | None = None

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def metric(self) -> str:
        if self.main_metric:
            return self.main_metric
        if self.kind == "regression" and self.outputs > 1:  # the targets' units must not weigh them
            return "relative_rmse"
        return {"multiclass": "accuracy", "multilabel": "roc_auc", "regression": "rmse"}[self.kind]


def scorable(task: Task, labels: np.ndarray) -> np.ndarray:
    """Which targets these labels can score. ROC-AUC needs both classes, and RMSE any label."""
    if task.kind == "multiclass":
        return np.array([len(labels) > 0])
    if task.kind == "multilabel":
        return (labels == 0).any(0) & (labels == 1).any(0)
    return ~np.isnan(labels).all(0)


@dataclass(frozen=True)
class ImageView:
    """How images become a batch. Inputs of other kinds ignore it."""

    size: int = 224
    crop_fraction: float = 0.9
    augmentation: Augmentation = "none"
    seed: int = 0


class Inputs(ABC):
    """Unlabelled samples that can be cut into batches."""

    modality: Modality
    # Whether a batch of a few samples costs as much as one of all, so that parts are never cut up.
    is_one_batch: ClassVar[bool] = False

    @property
    def feature_width(self) -> int | None:
        """The length of a node's features, with the `graph` modality."""
        return None

    def private_copy(self) -> Inputs:
        """For an estimator, which is handed the inputs themselves and may write into them."""
        return (
            copy.deepcopy(self) if any(isinstance(own, np.ndarray) for own in vars(self).values()) else self
        )

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batches(self, groups: Iterable[np.ndarray], view: ImageView) -> Iterator[Any]:
        """A batch for each group of sample numbers, in order: uint8 (B, 3, S, S) images or a `GraphBatch`."""


@dataclass(frozen=True)
class Split:
    """Disjoint sample numbers, and the name of the rule that chose them."""

    rule: str
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def __post_init__(self) -> None:
        together = np.concatenate([self.train, self.val, self.test])
        if len(np.unique(together)) < len(together):
            raise BenchmarkError(f"The {self.rule} split uses a sample twice.")

    @property
    def digest(self) -> str:
        parts = (np.asarray(part, "<i8").tobytes() for part in (self.train, self.val, self.test))
        return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


@dataclass(frozen=True)
class Dataset:
    """Labelled samples and their split.

    Attributes:
        digest: Changes whenever an input or a label does.
        notes: What the reader did and found. They go into each run's record, and steer nothing.
        scaffolds: Each molecule's scaffold number, where the split went by them.
        features: What plain node features are, in words that name their columns in order.
        fingerprints: A uint64 for each sample, which is equal for copies of one input in any dataset.
        bounds: Like regression labels, int8: -1 where the value is below the label, 1 above, and 0 at it.
        ids: The user's own name for each sample, which `predict` shows.
        caveats: Sentences that are shown under every table made from the data.
        whole_graph: In a link task, the `signature` of the graph before any edge was held out.
    """

    name: str
    task: Task
    inputs: Inputs
    labels: np.ndarray
    split: Split
    digest: str
    notes: dict[str, Any] = field(default_factory=dict)
    scaffolds: np.ndarray | None = None
    features: str | None = None
    fingerprints: np.ndarray | None = None
    bounds: np.ndarray | None = None
    ids: Sequence[str] | None = None
    caveats: tuple[str, ...] = ()
    whole_graph: str | None = None


@dataclass(frozen=True)
class Unlabelled:
    """A user's samples to predict on.

    `ids` has a SMILES string or a file name for every row of the source, in its order. `rows` says which of
    those each sample of `inputs` is, since a row that cannot be parsed has no sample.
    """

    inputs: Inputs
    id_name: str
    ids: list[str]
    rows: np.ndarray
    features: str | None = None  # as in a `Dataset`
    # The source's own columns in its order, for a table. `predict` then shows these in place of `ids`.
    columns: dict[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class DataRequest:
    """What a registered loader is given. `root` is where named datasets are found and downloaded."""

    root: Path
    offline: bool = False
    options: DataOptions = field(default_factory=DataOptions)
