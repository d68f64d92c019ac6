"""What a graph encoder hands to a prompt at each layer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.gnn.merging import MergedNodes, Nodes
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.backbones.kernels.links import link
from graphprompt_bench.benchmark.core.sites import EdgeOffsets, Layer, VirtualNodes
from graphprompt_bench.benchmark.core.sparse import SparseMatrix


class SparseLayer(Layer):
    """Nodes are rows, (N, C), of all graphs together. `before` and `after` say which nodes share a row."""

    virtual: VirtualNodes | None = None
    links: Tensor | None = None
    offsets: EdgeOffsets | None = None
    # Set by `narrow_to_rows`: the edges from rows to rows, and each new row's own old one.
    narrowed: tuple[SparseMatrix, Tensor] | None = None
    pooled = False  # set when the `update` site is given each graph's mean in place of its nodes

    def __init__(self, index: int, memo: dict[str, Any], topology: Topology, rows: Nodes) -> None:
        self.index, self.memo, self.topology = index, memo, topology
        self.before = self.after = rows
        self.edges = topology.senders, topology.receivers

    def connect(self, nodes: Tensor) -> None:
        """Links the virtual nodes, given every real node's features."""
        if self.virtual is not None:
            self.links = link(nodes, self.virtual.features, self.topology.batch.ptr, self.virtual.links)
        self.after = self.before.after_layer(self.topology, self.links)

    def narrow_to_rows(self, before: MergedNodes) -> None:
        """Keeps the edges into one node of each row of `after`, so that rows are never spread to nodes."""
        (senders, receivers), topology = self.edges, self.topology
        row_of_node, chosen = before.row_of_node, self.after.pick(topology.node_numbers)
        places = torch.full_like(row_of_node, -1).index_put((chosen,), topology.node_numbers[: len(chosen)])
        (kept,) = (places[receivers] >= 0).nonzero().T
        self.edges = row_of_node[senders[kept]], row_of_node[receivers[kept]]
        shape = len(chosen), len(before.first)
        edges = SparseMatrix(places[receivers[kept]], self.edges[0], topology.weights[kept], shape)
        self.narrowed = edges, row_of_node[chosen]

    @property
    def heard(self) -> tuple[Tensor, Tensor] | None:
        """Which nodes hear which virtual nodes, and the latter's features."""
        if self.virtual is None or self.links is None:
            return None
        features, keys = self.virtual.features, self.virtual.keys
        if keys is None:
            return self.links, features
        return F.pad(self.links, (0, len(keys)), value=1), torch.cat([features, keys])

    @property
    def edge_shares(self) -> Tensor:
        assert self.offsets is not None
        shares = self.offsets.shares
        return self.offsets.vectors.new_ones(len(self.edges[0]), 1) if shares is None else shares

    def additions(self, by_degree: bool) -> tuple[Tensor, Tensor] | None:
        """Factors (N, M) and (M, C) of what virtual nodes and edge offsets add to a linear aggregation.

        A virtual node weighs as much as a self-loop, and changes no degree.
        """
        terms = []
        if heard := self.heard:
            terms.append((heard[0] / self.topology.degrees.clamp(min=1) if by_degree else heard[0], heard[1]))
        if self.offsets is not None:
            terms.append((self.topology.totals(self.edge_shares), self.offsets.vectors))
        if len(terms) < 2:
            return terms[0] if terms else None
        return torch.cat([left for left, _ in terms], dim=1), torch.cat([right for _, right in terms])

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        total, count = (
            self.topology.bonds @ self.before.spread(values),
            self.topology.degrees - self.topology.loops,
        )
        if virtual_values is not None and self.links is not None:
            total, count = total.addmm(self.links, virtual_values), count + self.links.sum(1, keepdim=True)
        means = total / count.clamp(min=1)
        return self.topology.mean_pool @ means if self.pooled else self.after.pick(means)

    def pool(self, values: Tensor) -> Tensor:
        return self.topology.mean_pool @ self.after.spread(values)
