"""Many small graphs in a few flat arrays, and the batches cut from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.data import ImageView, Inputs, Modality


class GraphBatch(NamedTuple):
    """Graphs side by side, with the field names of a PyG `Batch`."""

    x: Tensor  # (N, F)
    edge_index: Tensor  # (2, E): senders, then receivers
    edge_attr: Tensor  # (E, A)
    ptr: Tensor  # (B + 1,): where each graph's nodes start
    center_node_idx: Tensor | None = None  # (B,): an ego network's centre, counted within its own graph

    @classmethod
    def of(cls, batch: Any) -> GraphBatch:
        return cls(*(getattr(batch, name, None) for name in cls._fields))  # type: ignore[arg-type]

    def to(self, device: torch.device) -> GraphBatch:
        return GraphBatch._make(None if part is None else part.to(device) for part in self)


@dataclass(frozen=True)
class PackedGraphs(Inputs):
    """Graph g owns rows `node_ptr[g]:node_ptr[g + 1]` of `x`, and likewise its edges.

    Arrays may have any compact integer type. Node numbers count from 0 within each graph.
    """

    modality: Modality
    x: np.ndarray  # (N, F)
    edges: np.ndarray  # (E, 2): sender, receiver
    edge_attr: np.ndarray  # (E, A)
    node_ptr: np.ndarray  # (G + 1,)
    edge_ptr: np.ndarray  # (G + 1,)
    centres: np.ndarray | None = None  # (G,)

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    def batches(self, groups: Iterable[np.ndarray], view: ImageView) -> Iterator[GraphBatch]:
        return map(self.batch, groups)

    def batch(self, graphs: np.ndarray) -> GraphBatch:
        nodes, ptr = _rows_of(self.node_ptr, graphs)
        edges, edge_ptr = _rows_of(self.edge_ptr, graphs)
        edge_index = self.edges[edges].T + np.repeat(ptr[:-1], np.diff(edge_ptr))
        centres = None if self.centres is None else _long(self.centres[graphs])
        return GraphBatch(
            _long(self.x[nodes]), _long(edge_index), _long(self.edge_attr[edges]), _long(ptr), centres
        )


def _rows_of(ptr: np.ndarray, graphs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the graphs own, and where each graph starts among them."""
    starts = ptr[graphs].astype(np.int64)
    sizes = ptr[graphs + 1] - starts
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1]), offsets


def _long(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.int64))
