"""The k-nearest-neighbour graph that a ViG block builds over its patches, and the Grapher that uses it."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.kernels.distances import distances_and_links
from graphprompt_bench.backbones.kernels.neighbours import max_relative
from graphprompt_bench.backbones.vig.blocks import ConvNorm, Grapher
from graphprompt_bench.backbones.vig.grid_graph import GridGraph, append_rows, sparse_mean
from graphprompt_bench.backbones.vig.positions import Size, resize_position_bias
from graphprompt_bench.benchmark.core.ops.backend import runs_natively
from graphprompt_bench.benchmark.core.ops.memo import memoised
from graphprompt_bench.benchmark.core.sites import VirtualNodes

NEIGHBOURS = 9


class PatchGraph(GridGraph):
    """A node's neighbours are keys: the nodes themselves, or means of squares."""

    neighbours: Tensor  # (B, N, K) key numbers

    def __init__(self, index: int, memo: dict[str, Any], size: Size, key_pooling: int) -> None:
        super().__init__(index, memo, size)
        self.key_pooling = min(key_pooling, *size)
        self.has_extra_rows = False

    def aggregate(
        self,
        nodes: Tensor,
        virtual: VirtualNodes | None,
        position_bias: Tensor | None,
        count: int,
        dilation: int,
        training: bool,
    ) -> Tensor:
        """Connects the nodes, and returns each one's features interleaved with its max-relative message."""
        self.has_extra_rows = virtual is not None and virtual.as_grid_rows
        bias = None
        if virtual is not None and self.has_extra_rows:
            enlarged = append_rows(nodes, virtual.features)
            keys = self._keys(enlarged)
            # The extra rows' outputs are dropped, so they matter as nodes only to batch statistics.
            nodes = enlarged if training else nodes
        else:
            keys = self._keys(nodes)
            if position_bias is not None:
                bias = self._resized(position_bias)
        key_count = keys.shape[1]
        if virtual is not None and not self.has_extra_rows:
            keys = append_rows(keys, virtual.features)

        links_each = 1 if virtual is None else virtual.links
        distances, self.links = distances_and_links(nodes, keys, key_count, bias, links_each)
        links = self.links
        if virtual is not None and virtual.keys is not None and len(virtual.keys):
            # Every node receives all of these, so only their maximum can win.
            keys = append_rows(keys, virtual.keys.max(0, keepdim=True).values)
            links = F.pad(links, (0, 1), value=True)
        count = min(count, key_count)
        dilation = min(dilation, key_count // count)
        messages, self.neighbours = max_relative(nodes, keys, distances, links, count, dilation)
        return messages

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        samples, count, _ = values.shape
        neighbours = self.neighbours[:, :count]
        links = self.links[:, :count]
        if self.has_extra_rows:
            assert virtual_values is not None, "Grid rows are neighbours like any other: pass their values."
            values = append_rows(values, virtual_values)
        if virtual_values is None or self.has_extra_rows:
            virtual_values = values[0, :0]
            links = links[..., :0]
        keys = self._keys(values)
        if runs_natively(keys) and virtual_values.ndim == 2:
            senders = (neighbours + keys.shape[1] * torch.arange(samples)[:, None, None]).flatten()
            receivers = torch.arange(samples * count)[:, None].expand(-1, neighbours.shape[2]).flatten()
            return sparse_mean(keys, receivers, senders, virtual_values, links)
        adjacency = keys.new_zeros(samples, count, keys.shape[1]).scatter_(2, neighbours, 1)
        degrees = neighbours.shape[2] + links.sum(2, keepdim=True)
        return (adjacency @ keys + links.to(keys.dtype) @ virtual_values) / degrees

    def _keys(self, nodes: Tensor) -> Tensor:
        if self.key_pooling == 1:
            return nodes
        grid = nodes.unflatten(1, (-1, self.size[1])).permute(0, 3, 1, 2)
        return F.avg_pool2d(grid, self.key_pooling).permute(0, 2, 3, 1).flatten(1, 2)

    def _resized(self, position_bias: Tensor) -> Tensor:
        sizes = self.size, (self.size[0] // self.key_pooling, self.size[1] // self.key_pooling)
        table = position_bias.detach()
        return memoised(position_bias, [table], lambda: resize_position_bias(table, *sizes), key=sizes)


class PatchGrapher(Grapher):
    """Passes messages between similar patches: x + W_out GELU(W [h_i, max_j (h_j - h_i)]), with h = W_in x.

    j runs over node i's k nearest neighbours, by the distance between unit vectors plus any position bias.
    With a dilation d, they are every d-th of the nearest kd. W has four groups.
    """

    relative_pos: Tensor | None

    def __init__(
        self,
        width: int,
        neighbours: int,
        dilation: int,
        key_pooling: int = 1,
        position_bias: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.dilation = dilation
        self.key_pooling = key_pooling
        self.register_buffer("relative_pos", position_bias)
        self.fc1 = ConvNorm(width, width)
        update = ConvNorm(2 * width, 2 * width, groups=4)
        self.graph_conv = nn.ModuleDict({"gconv": nn.ModuleDict({"nn": update})})
        self.fc2 = ConvNorm(2 * width, width)

    def new_graph(self, index: int, memo: dict[str, Any], size: Size) -> PatchGraph:
        return PatchGraph(index, memo, size, self.key_pooling)

    def convolve(self, nodes: Tensor, virtual: VirtualNodes | None, graph: PatchGraph) -> Tensor:
        bias = self.relative_pos
        messages = graph.aggregate(nodes, virtual, bias, self.neighbours, self.dilation, self.training)
        return self.get_submodule("graph_conv.gconv.nn")(messages, "gelu")
