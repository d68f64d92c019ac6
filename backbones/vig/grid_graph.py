"""What every graph over a grid of patches has in common."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.kernels.distances import distances_and_links
from graphprompt_bench.backbones.kernels.links import mean_with_links
from graphprompt_bench.backbones.vig.positions import Size
from graphprompt_bench.benchmark.core.ops.backend import runs_natively
from graphprompt_bench.benchmark.core.ops.sparse import SparseMatrix
from graphprompt_bench.benchmark.core.sites import Layer, VirtualNodes


class GridGraph(Layer):
    """Nodes are patches, numbered row by row: (B, N, C)."""

    links: Tensor  # (B, N, V): which virtual nodes send a message to each node

    def __init__(self, index: int, memo: dict[str, Any], size: Size) -> None:
        self.index = index
        self.memo = memo
        self.size = size

    def pool(self, values: Tensor) -> Tensor:
        return values.mean(1)

    def link(self, nodes: Tensor, virtual: VirtualNodes | None) -> tuple[Tensor, Tensor]:
        """Sets `links`. Returns the virtual nodes and any extra keys, (B, V + Q, C), and their links."""
        if virtual is None:
            self.links = nodes.new_zeros(*nodes.shape[:2], 0, dtype=torch.bool)
            return nodes.new_zeros(len(nodes), 0, nodes.shape[2]), self.links
        features = virtual.features.to(nodes.dtype).expand(len(nodes), -1, -1)
        _, self.links = distances_and_links(nodes, features, 0, None, virtual.links)
        if virtual.keys is None:
            return features, self.links
        return append_rows(features, virtual.keys), F.pad(self.links, (0, len(virtual.keys)), value=True)


def append_rows(rows: Tensor, extra: Tensor) -> Tensor:
    """Appends (M, C) or (B, M, C) to each image's rows."""
    return torch.cat([rows, extra.to(rows.dtype).expand(len(rows), -1, -1)], dim=1)


def sparse_mean(keys: Tensor, receivers: Tensor, senders: Tensor, virtual: Tensor, links: Tensor) -> Tensor:
    """Each node's mean over its keys and linked virtual nodes. Edges number both through the whole batch."""
    samples, count, _ = links.shape
    precision = torch.promote_types(keys.dtype, torch.float32)
    shape = samples * count, samples * keys.shape[1]
    edges = SparseMatrix(receivers, senders, torch.ones_like(senders, dtype=precision), shape)
    rows = keys.flatten(0, 1).to(precision)
    if not runs_natively(rows):  # only the CPU's kernel reads a mask
        links = links.to(precision)
    means = mean_with_links(rows, virtual.to(precision), edges, links.flatten(0, 1))
    return means.view(samples, count, -1).to(keys.dtype)
