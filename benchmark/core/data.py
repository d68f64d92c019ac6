"""What a dataset is: inputs, labels, a task and a split."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.options import TypedOptions

# `graph` is any graph whose nodes have plain feature vectors.
Modality = Literal["image", "molecule", "protein", "graph"]
GRAPH_MODALITIES: tuple[Modality, ...] = ("molecule", "protein", "graph")
Level = Literal["graph", "node", "link"]
ShotRule = Literal["per_class", "per_class_of_all", "total", "total_scaffolds"]
TaskKind = Literal["multiclass", "multilabel", "regression"]
Augmentation = Literal["none", "crop", "crop_flip"]


@dataclass(frozen=True)
class Task:
    """What is predicted.

    `multiclass` labels are int64 class numbers of shape (N,), and `names` are the classes. The other kinds
    have float32 labels of shape (N, T) with NaN where one is missing, and `names` are the T targets.
    `multilabel` labels are 0 or 1, so a binary task is `multilabel` with one target.

    `level` is what a sample is read from: a whole graph or image, one node, or a pair of nodes.
    """

    kind: TaskKind
    names: tuple[str, ...]
    level: Level = "graph"

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def metric(self) -> str:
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
    """`digest` changes whenever an input or label does. `notes` go into each run's record."""

    name: str
    task: Task
    inputs: Inputs
    labels: np.ndarray
    split: Split
    digest: str
    notes: dict[str, Any] = field(default_factory=dict)
    scaffolds: np.ndarray | None = None  # each sample's, where the split went by them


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
    features: str | None = None  # what plain node features are, as in a dataset's notes


class DataOptions(TypedOptions):
    smiles_column: str | None = None
    """The CSV column that holds the molecules."""
    label_columns: str | tuple[str, ...] | None = None
    """The CSV columns to predict, separated by commas."""
    task: Literal["auto", "classification", "regression"] = "auto"
    """How to read numeric labels. By default 0 and 1 are classes, and other numbers are regression."""
    split: Literal["auto", "scaffold", "random"] = "auto"
    """How to split a CSV. By default its `split` column is used, and scaffolds where it has none."""
    split_seed: NonNegativeInt = 0
    """The seed of random splits and few-shot draws. It is separate from the training seed."""
    shot_rule: ShotRule = "per_class"
    """What `--shots K` counts. `per_class_of_all` is EdgePrompt's, `total` RELIEF's, the last GPF's."""
    redraw_shots: bool = False
    """Draw other shots for each training seed, with `split_seed` plus that seed."""
    level: Literal["auto", "link"] = "auto"
    """`link` predicts one large graph's edges in place of its nodes' labels."""
    ego_hops: int | None = Field(default=None, ge=1, le=8)
    """Classify a node by the mean of its ego graph of this radius, and not within the whole graph."""
    feature_width: PositiveInt | None = Field(default=None, le=16384)
    """Project plain node features to this many singular directions, to fit weights from other data."""


@dataclass(frozen=True)
class DataRequest:
    """What a registered loader is given. `root` is where named datasets are found and downloaded."""

    root: Path
    offline: bool = False
    options: DataOptions = field(default_factory=DataOptions)
