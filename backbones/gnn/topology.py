"""A batch's edges in the forms that the layers need, each built once."""

from functools import cached_property
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.kernels.sparse import SparseMatrix
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.sites import LINK_TOLERANCE, Layer, VirtualNodes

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

    def link(self, nodes: Tensor, virtual: VirtualNodes) -> Tensor:
        """(N, M): marks each virtual node's most similar real nodes, in every graph on its own."""
        nodes, directions = nodes.detach(), F.normalize(virtual.features.detach(), dim=1)
        similarity = directions @ nodes.T / nodes.norm(dim=1).clamp(min=1e-12)
        # Cosines span less than 4, so one sort ranks the nodes within all graphs at once.
        order = self.graph_of_node * 4 - similarity.double()
        last = (self.batch.ptr[:-1] + self.sizes.clamp(max=virtual.links) - 1)[self.graph_of_node]
        return (order <= order.sort().values[:, last] + LINK_TOLERANCE).T.to(nodes.dtype)


class SparseLayer(Layer):
    """Nodes are rows, (N, C), of all graphs together."""

    links: Tensor | None = None
    pooled = False  # set when the `update` site is given each graph's mean in place of its nodes

    def __init__(self, index: int, memo: dict[str, Any], topology: Topology) -> None:
        self.index, self.memo, self.topology = index, memo, topology

    def connect(self, nodes: Tensor, virtual: VirtualNodes | None) -> tuple[Tensor, Tensor] | None:
        """Links the virtual nodes, and returns who hears them, (N, M), and their features, (M, C)."""
        if virtual is None:
            return None
        self.links = self.topology.link(nodes, virtual)
        if virtual.keys is None:
            return self.links, virtual.features
        return F.pad(self.links, (0, len(virtual.keys)), value=1), torch.cat([virtual.features, virtual.keys])

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        total, count = self.topology.bonds @ values, self.topology.degrees - 1
        if virtual_values is not None and self.links is not None:
            total, count = (
                torch.addmm(total, self.links, virtual_values),
                count + self.links.sum(1, keepdim=True),
            )
        means = total / count.clamp(min=1)
        return self.pool(means) if self.pooled else means

    def pool(self, values: Tensor) -> Tensor:
        return self.topology.mean_pool @ values
