"""A batch's edges in the forms that the layers need, each built once."""

from functools import cached_property
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.sparse import SparseMatrix

Weighting = Literal["sum", "mean", "symmetric"]


def without_self_loops(batch: GraphBatch) -> GraphBatch:
    """For layers that add their own, so that a self-loop counts once, as in PyG.

    Weighted loops stay: a receptive field and a diffusion matrix hold part of a node's degree in them.
    """
    if batch.edge_weight is not None:
        return batch
    senders, receivers = batch.edge_index
    is_loop = senders == receivers
    return batch.keep_edges(~is_loop) if is_loop.any() else batch


class Topology:
    """The batch's edges, then a self-loop for each node if the layers have them."""

    def __init__(self, batch: GraphBatch, weighting: Weighting, loops: bool = True) -> None:
        self.batch = batch
        self.weighting = weighting
        self.node_count = len(batch.x)
        self.graph_count = len(batch.ptr) - 1
        self.loop_count = self.node_count if loops else 0
        self.node_numbers = torch.arange(self.node_count, device=batch.x.device)
        self_loops = self.node_numbers[: self.loop_count].expand(2, -1)
        self.senders, self.receivers = torch.cat([batch.edge_index, self_loops], dim=1)
        self.edge_features: Tensor | None = None  # a row for each edge and self-loop, where edges have any

    @cached_property
    def weights(self) -> Tensor:
        return F.pad(self.batch.weights, (0, self.loop_count), value=1)

    @cached_property
    def degrees(self) -> Tensor:
        """(N, 1), counting any self-loop."""
        return self.weights.new_zeros(self.node_count).index_add(0, self.receivers, self.weights)[:, None]

    @cached_property
    def adjacency(self) -> SparseMatrix:
        """A, with any self-loops: as it is, as D⁻¹A for a mean, or as D^-½ A D^-½."""
        weights = self.weights
        if self.weighting != "sum":
            degrees = self.degrees[:, 0].clamp(min=1)
            if self.weighting == "mean":
                weights = weights / degrees[self.receivers]
            else:
                weights = weights * (degrees[self.receivers] * degrees[self.senders]).rsqrt()
        return SparseMatrix(self.receivers, self.senders, weights, (self.node_count, self.node_count))

    @cached_property
    def adjacency_without_loops(self) -> SparseMatrix:
        return self.batch.adjacency

    @cached_property
    def edge_totals(self) -> Tensor:
        """Times a layer's embedding table, this is each node's sum of edge embeddings."""
        assert self.edge_features is not None
        return self.adjacency.row_totals(self.edge_features)

    @cached_property
    def mean_pool(self) -> SparseMatrix:
        return self.batch.mean_pool
