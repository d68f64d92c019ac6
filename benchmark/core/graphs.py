"""Graphs in a few flat arrays, and the batches cut from them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.data import ImageView, Inputs, Modality
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.extras import Extras
from graphprompt_bench.benchmark.core.ops.sparse import SparseMatrix

# Past either limit, one graph is never a batch as a whole, and its nodes' neighbours are sampled.
MOST_WHOLE_NODES = 250_000
MOST_WHOLE_EDGES = 2_500_000  # each counted once, though it is listed in both directions
_EDGES_AT_ONCE = 2**22


class GraphBatch(NamedTuple):
    """Graphs side by side, with the field names of a PyG `Batch`. A sample is a graph, or some `targets`."""

    x: Tensor  # (N, F)
    edge_index: Tensor  # (2, E): senders, then receivers
    edge_attr: Tensor  # (E, A)
    ptr: Tensor  # (G + 1,): where each graph's nodes start
    center_node_idx: Tensor | None = None  # (G,): a protein network's centre, counted within its own graph
    targets: Tensor | None = None  # (B, 1) nodes, or (B, 2) pairs of them
    edge_weight: Tensor | None = None  # (E,)
    extras: Extras | None = None

    @classmethod
    def of(cls, batch: Any) -> GraphBatch:
        """From a PyG `Batch`, or from one `Data`."""
        if isinstance(batch, cls):
            return batch
        # One dictionary, since PyG is slow to find that an attribute is absent.
        given = batch.to_dict() if hasattr(batch, "to_dict") else vars(batch)
        edges = batch.edge_index
        fields: dict[str, Any] = {name: given.get(name) for name in cls._fields}
        fields["extras"] = Extras.of(batch)
        node_count = batch.num_nodes if fields["x"] is None else len(fields["x"])
        absent = {
            "x": torch.zeros(node_count, 0, device=edges.device),
            "edge_attr": edges.new_zeros(edges.shape[1], 0),
            "ptr": edges.new_tensor([0, node_count]),
        }
        if fields["ptr"] is None and (owners := given.get("batch")) is not None:
            if (owners.diff() < 0).any():
                raise BenchmarkError("Each graph's nodes must be consecutive, and `batch` is not sorted.")
            absent["ptr"] = torch.cat([owners.new_zeros(1), owners.bincount().cumsum(0)])
        return cls(**absent | {name: value for name, value in fields.items() if value is not None})

    def to(self, device: torch.device) -> GraphBatch:
        return self.apply(lambda tensor: tensor.to(device))

    def apply(self, change: Callable[[Tensor], Tensor]) -> GraphBatch:
        """Changes every tensor."""
        changed: dict[str, Any] = {
            name: change(value) for name, value in self._asdict().items() if isinstance(value, Tensor)
        }
        return self._replace(**changed, extras=self.extras and self.extras.apply(change))

    @property
    def sizes(self) -> Tensor:
        return self.ptr[1:] - self.ptr[:-1]

    @property
    def graph_of_node(self) -> Tensor:
        ends = self.ptr[1:]
        return ends.new_zeros(len(self.x) + 1).index_add(0, ends, torch.ones_like(ends)).cumsum(0)[:-1]

    @property
    def precision(self) -> torch.dtype:
        return self.x.dtype if self.x.is_floating_point() else torch.float32

    @property
    def weights(self) -> Tensor:
        """Each edge's weight, which is 1 unless stated."""
        ones = torch.ones(self.edge_index.shape[1], dtype=self.precision, device=self.x.device)
        return ones if self.edge_weight is None else self.edge_weight

    @property
    def adjacency(self) -> SparseMatrix:
        """Times node values, it gives each node's sum over its neighbours."""
        return SparseMatrix(self.edge_index[1], self.edge_index[0], self.weights, (len(self.x), len(self.x)))

    @property
    def mean_pool(self) -> SparseMatrix:
        """Times node values, it gives each graph's mean."""
        owners = self.graph_of_node
        nodes = torch.arange(len(self.x), device=self.x.device)
        shares = 1 / self.sizes[owners].to(self.precision)
        return SparseMatrix(owners, nodes, shares, (len(self.ptr) - 1, len(self.x)))

    def keep_edges(self, kept: Tensor) -> GraphBatch:
        weights = None if self.edge_weight is None else self.edge_weight[kept]
        return self._replace(
            edge_index=self.edge_index[:, kept],
            edge_attr=self.edge_attr[kept],
            edge_weight=weights,
            extras=self.extras and self.extras.rows(edge=kept),
        )

    def add_edges(self, pairs: Tensor, weights: Tensor | None = None) -> GraphBatch:
        """New edges have zeros as attributes, which in a molecule is a single bond."""
        weighted = weights is not None or self.edge_weight is not None
        weights = torch.ones_like(pairs[0], dtype=torch.float32) if weights is None else weights

        def extended(values: Tensor) -> Tensor:
            return torch.cat([values, values.new_zeros(pairs.shape[1], *values.shape[1:])])

        extras = self.extras
        if extras is not None:
            extras = extras._replace(edge={name: extended(values) for name, values in extras.edge.items()})
        return self._replace(
            edge_index=torch.cat([self.edge_index, pairs], dim=1),
            edge_attr=extended(self.edge_attr),
            extras=extras,
            edge_weight=torch.cat([self.weights, weights]) if weighted else None,
        )

    def keep_nodes(self, kept: Tensor) -> GraphBatch:
        """The subgraphs that a mask over the nodes induces. They have no centres or targets."""
        before = torch.cat([self.ptr[:1], kept.cumsum(0)])
        inner = self.keep_edges(kept[self.edge_index].all(0))
        return GraphBatch(
            self.x[kept],
            before[inner.edge_index],
            inner.edge_attr,
            before[self.ptr],
            edge_weight=inner.edge_weight,
            extras=inner.extras and inner.extras.rows(node=kept),
        )


class FieldBatch(GraphBatch):
    """The receptive field of some `targets` in one large graph. Only their outputs are the whole graph's."""


@dataclass(frozen=True)
class PackedGraphs(Inputs):
    """Graph g owns rows `node_ptr[g]:node_ptr[g + 1]` of `x`, and likewise its edges.

    Arrays may have any compact type. Node numbers count from 0 within each graph. With the `graph` modality
    `x` and `edge_attr` hold features, and with the others they hold codes for a backbone to look up.
    """

    modality: Modality
    x: np.ndarray  # (N, F)
    edges: np.ndarray  # (E, 2): sender, receiver
    edge_attr: np.ndarray  # (E, A)
    node_ptr: np.ndarray  # (G + 1,)
    edge_ptr: np.ndarray  # (G + 1,)
    centres: np.ndarray | None = None  # (G,)
    edge_weight: np.ndarray | None = None  # (E,)
    extras: Extras | None = None
    smiles: np.ndarray | None = None  # (G,): the strings that molecules were read from

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def feature_width(self) -> int | None:
        return self.x.shape[1] if self.modality == "graph" else None

    def batches(self, groups: Iterable[np.ndarray], view: ImageView) -> Iterator[GraphBatch]:
        return map(self.batch, groups)

    def batch(self, graphs: np.ndarray) -> GraphBatch:
        nodes, ptr = rows_of(self.node_ptr, graphs)
        edges, edge_ptr = rows_of(self.edge_ptr, graphs)
        edge_index = self.edges[edges].T + np.repeat(ptr[:-1], np.diff(edge_ptr))
        centres = None if self.centres is None else as_long(self.centres[graphs])
        as_tensor = as_float if self.modality == "graph" else as_long
        return GraphBatch(
            as_tensor(self.x[nodes]),
            as_long(edge_index),
            as_tensor(self.edge_attr[edges]),
            as_long(ptr),
            centres,
            edge_weight=None if self.edge_weight is None else as_float(self.edge_weight[edges]),
            extras=self.extras and self.extras.rows(node=nodes, edge=edges, graph=graphs).apply(torch.tensor),
        )

    def take(self, graphs: np.ndarray) -> PackedGraphs:
        """The graphs with these numbers, in this order."""
        nodes, node_ptr = rows_of(self.node_ptr, graphs)
        edges, edge_ptr = rows_of(self.edge_ptr, graphs)
        return PackedGraphs(
            self.modality,
            self.x[nodes],
            self.edges[edges],
            self.edge_attr[edges],
            node_ptr,
            edge_ptr,
            select(self.centres, graphs),
            select(self.edge_weight, edges),
            self.extras and self.extras.rows(node=nodes, edge=edges, graph=graphs),
            select(self.smiles, graphs),
        )


class Incoming(NamedTuple):
    """A graph's edges, grouped by receiver."""

    ptr: np.ndarray  # (N + 1,): where each receiver's edges start
    numbers: np.ndarray  # (E,): each one's row in the graph's own list
    degrees: np.ndarray  # (N,): the total weight of each receiver's edges


@dataclass(frozen=True)
class SingleGraph(Inputs):
    """One graph, whose samples are nodes or pairs of nodes."""

    x: np.ndarray  # (N, F)
    edges: np.ndarray  # (E, 2): sender, receiver
    targets: np.ndarray  # (S, 1) or (S, 2)
    edge_attr: np.ndarray | None = None  # (E, A)
    edge_weight: np.ndarray | None = None  # (E,)
    extras: Extras | None = None

    modality = "graph"

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def feature_width(self) -> int:
        return self.x.shape[1]

    @property
    def is_sampled(self) -> bool:
        return len(self.x) > MOST_WHOLE_NODES or len(self.edges) > 2 * MOST_WHOLE_EDGES

    @property
    def is_one_batch(self) -> bool:  # type: ignore[override]
        return not self.is_sampled

    @cached_property
    def incoming(self) -> Incoming:
        count = len(self.edges)
        receivers = self.edges[:, 1]
        # Sorting one key for each edge in place takes a fraction of the time and memory of `argsort`.
        keys = np.multiply(receivers, count, dtype=np.int64)
        for start in range(0, count, _EDGES_AT_ONCE):
            keys[start : start + _EDGES_AT_ONCE] += np.arange(start, min(start + _EDGES_AT_ONCE, count))
        keys.sort()
        ptr = np.searchsorted(keys, np.arange(len(self.x) + 1) * count)
        keys %= max(count, 1)
        numbers = keys.astype(np.int32 if count < 2**31 else np.int64)
        del keys
        if self.edge_weight is None:
            return Incoming(ptr, numbers, np.diff(ptr))
        return Incoming(ptr, numbers, np.bincount(receivers, self.edge_weight, minlength=len(self.x)))

    @cached_property
    def signature(self) -> str:
        """Recognises the graph under any name and any order of its nodes, for the checks against leaks."""
        degrees = np.sort(np.bincount(self.edges[:, 0], minlength=len(self.x))).astype("<i8")
        digest = hashlib.sha256(degrees.tobytes()).hexdigest()[:16]
        return f"{len(self.x)} nodes, {len(self.edges) // 2} edges, degrees {digest}"

    @cached_property
    def whole(self) -> GraphBatch:
        return self.copied()

    def copied(self) -> GraphBatch:
        """The whole graph in new tensors."""
        return self.subgraphs(slice(None), slice(None), self.edges.T, np.array([0, len(self.x)]))

    def subgraphs(
        self, nodes: np.ndarray | slice, edges: np.ndarray | slice, edge_index: np.ndarray, ptr: np.ndarray
    ) -> GraphBatch:
        """A batch of copies of some rows of `x` and `edges`. `edge_index` has the edges' ends among those."""
        attributes = np.zeros((edge_index.shape[1], 0)) if self.edge_attr is None else self.edge_attr[edges]
        x = as_float(self.x[nodes]) if isinstance(nodes, slice) else _float_rows(self.x, nodes)
        extras = self.extras and self.extras.rows(node=nodes, edge=edges, graph=np.zeros(len(ptr) - 1, int))
        return GraphBatch(
            x,
            as_long(edge_index),
            as_float(attributes),
            as_long(ptr),
            edge_weight=None if self.edge_weight is None else as_float(self.edge_weight[edges]),
            extras=extras and extras.apply(torch.tensor),
        )

    def keep_edges(self, kept: np.ndarray) -> SingleGraph:
        return replace(
            self,
            edges=self.edges[kept],
            edge_attr=select(self.edge_attr, kept),
            edge_weight=select(self.edge_weight, kept),
            extras=self.extras and self.extras.rows(edge=kept),
        )

    def batches(self, groups: Iterable[np.ndarray], view: ImageView) -> Iterator[GraphBatch]:
        return (self.whole._replace(targets=as_long(self.targets[group])) for group in groups)


def pointers(sizes: Any) -> np.ndarray:
    """Where each of some consecutive runs of rows starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def select(array: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Some rows of an array that may be absent."""
    return None if array is None else array[rows]


def rows_of(ptr: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that some owners have, and where each owner starts among them."""
    starts = ptr[owners].astype(np.int64)
    sizes = ptr[owners + 1] - starts
    offsets = pointers(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1]), offsets


def _float_rows(array: np.ndarray, rows: np.ndarray) -> Tensor:
    """Copies them only once. On an array in Fortran order, `take` would first copy all of it."""
    taken = array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]
    return torch.from_numpy(np.ascontiguousarray(taken, np.float32))


def as_long(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(array, np.int64, order="C"))


def as_float(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32, order="C"))
