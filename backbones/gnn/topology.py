"""A batch's edges in the forms that the layers need, each built once."""

from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.sparse import SparseMatrix

Weighting = Literal["sum", "mean", "symmetric"]


class Topology:
    """The batch's edges, then a self-loop for each node. `edge_features` has a row for each of them."""

    def __init__(self, batch: GraphBatch, edge_features: Tensor, weighting: Weighting) -> None:
        self.batch, self.edge_features, self.weighting = batch, edge_features, weighting
        self.node_count, self.graph_count = len(batch.x), len(batch.ptr) - 1
        self.node_numbers = torch.arange(self.node_count, device=batch.x.device)
        self.senders, self.receivers = torch.cat([batch.edge_index, self.node_numbers.expand(2, -1)], dim=1)
        self._ones = edge_features.new_ones(len(self.senders))

    @cached_property
    def degrees(self) -> Tensor:
        """(N, 1), counting the self-loop."""
        return self._ones.new_zeros(self.node_count).index_add(0, self.receivers, self._ones)[:, None]

    @cached_property
    def adjacency(self) -> SparseMatrix:
        weights = self._ones
        if self.weighting != "sum":
            receiving, sending = self.degrees[self.receivers, 0], self.degrees[self.senders, 0]
            weights = 1 / receiving if self.weighting == "mean" else (receiving * sending).rsqrt()
        return SparseMatrix(self.receivers, self.senders, weights, (self.node_count, self.node_count))

    @cached_property
    def edge_totals(self) -> Tensor:
        """Each node's weighted sum of edge features. Times a layer's table, it is the sum of embeddings."""
        weighted = self.edge_features * self.adjacency.weights[:, None]
        return weighted.new_zeros(self.node_count, weighted.shape[1]).index_add(0, self.receivers, weighted)

    @cached_property
    def bonds(self) -> SparseMatrix:
        """The edges without self-loops."""
        senders, receivers = self.batch.edge_index
        return SparseMatrix(
            receivers, senders, self._ones[: len(senders)], (self.node_count, self.node_count)
        )

    @cached_property
    def graph_of_node(self) -> Tensor:
        ends = self.batch.ptr[1:]
        return ends.new_zeros(self.node_count + 1).index_add(0, ends, torch.ones_like(ends)).cumsum(0)[:-1]

    @cached_property
    def sizes(self) -> Tensor:
        return self.batch.ptr[1:] - self.batch.ptr[:-1]

    @cached_property
    def mean_pool(self) -> SparseMatrix:
        weights = 1 / self.sizes[self.graph_of_node].to(self._ones.dtype)
        return SparseMatrix(
            self.graph_of_node, self.node_numbers, weights, (self.graph_count, self.node_count)
        )
