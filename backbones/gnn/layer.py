"""What a graph encoder hands to a prompt at each layer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.gnn.convolutions import Heard
from graphprompt_bench.backbones.gnn.merging import Nodes
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.backbones.kernels.links import link
from graphprompt_bench.benchmark.core.sites import Layer, VirtualNodes


class SparseLayer(Layer):
    """Nodes are rows, (N, C), of all graphs together. `before` and `after` say which nodes share a row."""

    links: Tensor | None = None
    pooled = False  # set when the `update` site is given each graph's mean in place of its nodes

    def __init__(self, index: int, memo: dict[str, Any], topology: Topology, rows: Nodes) -> None:
        self.index, self.memo, self.topology = index, memo, topology
        self.before = self.after = rows

    def connect(self, nodes: Tensor, virtual: VirtualNodes | None) -> Heard:
        """Links the virtual nodes, given every real node's features."""
        if virtual is not None:
            self.links = link(nodes, virtual.features, self.topology.batch.ptr, virtual.links)
        self.after = self.before.after_layer(self.topology, self.links)
        if virtual is None or self.links is None:
            return None
        if virtual.keys is None:
            return self.links, virtual.features
        return F.pad(self.links, (0, len(virtual.keys)), value=1), torch.cat([virtual.features, virtual.keys])

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        total, count = self.topology.bonds @ self.before.spread(values), self.topology.degrees - 1
        if virtual_values is not None and self.links is not None:
            total, count = total.addmm(self.links, virtual_values), count + self.links.sum(1, keepdim=True)
        means = total / count.clamp(min=1)
        return self.topology.mean_pool @ means if self.pooled else self.after.pick(means)

    def pool(self, values: Tensor) -> Tensor:
        return self.topology.mean_pool @ self.after.spread(values)
