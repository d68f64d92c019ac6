"""The one form that every reader of graphs produces, and its place in the cache."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphprompt_bench.benchmark.core.data import TaskKind
from graphprompt_bench.benchmark.core.storage import value_digest
from graphprompt_bench.datasets.cache import Arrays, cached_arrays
from graphprompt_bench.datasets.tables.parts import NO_PART, TEST, TRAIN, VAL

FORMAT = 2  # of the cached arrays
# The width is fixed, so that weights trained on one featureless set fit another.
DEGREE_WIDTH = 64
DEGREES = f"one-hot degree, capped at {DEGREE_WIDTH - 1}"
MASKS = {"train_mask": TRAIN, "val_mask": VAL, "test_mask": TEST}


@dataclass(frozen=True)
class Parsed:
    """`labels`, `parts` and `ids` have a row for each graph if there is a `node_ptr`, or else each node."""

    x: np.ndarray  # (N, F)
    edges: np.ndarray  # (E, 2), sorted, with nodes numbered across all graphs
    features: str  # what `x` is, in words
    node_ptr: np.ndarray | None = None
    labels: np.ndarray | None = None  # as `Task` describes them, except that a class may be `UNLABELLED`
    kind: TaskKind = "multiclass"
    names: tuple[str, ...] = ()
    parts: np.ndarray | None = None
    ids: np.ndarray | None = None
    remarks: tuple[str, ...] = ()  # shown on every load, cached or not

    @classmethod
    def of(cls, x: np.ndarray, pairs: np.ndarray, features: str, **rest: Any) -> Self:
        """Tidies what a file gave. An `x` without columns gets the default features."""
        edges = undirected(pairs, len(x))
        if not x.shape[1]:
            return cls(degree_features(edges, len(x)), edges, DEGREES, **rest)
        return cls(_compact(x), edges, features, **rest)


def cached(contents: Iterable[bytes], variant: Any, parse: Callable[[], Parsed]) -> Parsed:
    """What `parse` makes of files with these contents. `variant` is all else that the result depends on."""

    def build() -> Arrays:
        return {name: np.asarray(value) for name, value in vars(parse()).items() if value is not None}

    key = value_digest([variant, *(hashlib.sha256(content).hexdigest() for content in contents)])
    fields: dict[str, Any] = cached_arrays(f"graphs-{FORMAT}-{key}", build)
    fields |= {name: fields[name].item() for name in ("features", "kind")}
    fields |= {name: tuple(fields[name].tolist()) for name in ("names", "remarks")}
    return Parsed(**fields)


def undirected(pairs: np.ndarray, nodes: int) -> np.ndarray:
    """Each edge once in each direction, without self-loops, sorted by sender and then receiver."""
    if ((pairs < 0) | (pairs >= nodes)).any():
        raise ValueError(f"an edge leads outside the {nodes:,} nodes")
    senders, receivers = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64).T
    keys = np.sort(np.concatenate([senders * nodes + receivers, receivers * nodes + senders]))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], nodes))


def degree_features(edges: np.ndarray, nodes: int) -> np.ndarray:
    degrees = np.bincount(edges[:, 0], minlength=nodes)
    return np.eye(DEGREE_WIDTH, dtype=np.uint8)[degrees.clip(max=DEGREE_WIDTH - 1)]


def pointers(sizes: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def numbered_classes(values: np.ndarray) -> dict[str, Any]:
    """The `labels` and `names` for whole numbers, which become classes in ascending order."""
    classes, labels = np.unique(values, return_inverse=True)
    return {"labels": labels.astype(np.int64), "names": tuple(str(int(value)) for value in classes)}


def parts_of_masks(masks: dict[str, np.ndarray], nodes: int) -> np.ndarray:
    """Each node's part, from whichever of the `MASKS` exist."""
    parts = np.full(nodes, NO_PART)
    for name, part in MASKS.items():
        mask = masks.get(name, np.zeros(nodes, bool))
        if mask.shape != (nodes,) or not np.isin(mask, (0, 1)).all():
            raise ValueError(f"{name} must be true or false for each of the {nodes:,} nodes")
        if (parts[mask != 0] != NO_PART).any():
            raise ValueError(f"{name} shares nodes with another mask")
        parts[mask != 0] = part
    return parts


def _compact(x: np.ndarray) -> np.ndarray:
    if not np.isfinite(x).all():
        raise ValueError(f"the features of node {np.argmin(np.isfinite(x).all(1))} hold NaN or infinity")
    if x.min() >= 0 and x.max() <= 255 and np.array_equal(small := x.astype(np.uint8), x):
        return small
    return x.astype(np.float32)
