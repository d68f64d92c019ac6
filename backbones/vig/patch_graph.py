"""The k-nearest-neighbour graph that a ViG block builds over its patches."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.kernels.neighbours import max_relative
from graphprompt_bench.backbones.vig.positions import Size, resize_position_bias
from graphprompt_bench.benchmark.core.sites import LINK_TOLERANCE, Layer, VirtualNodes

NEIGHBOURS = 9


class PatchGraph(Layer):
    """Nodes are rows, (B, N, C). Their neighbours are keys: the nodes themselves, or means of squares."""

    neighbours: Tensor  # (B, N, K) key numbers
    links: Tensor  # (B, N, V): which virtual nodes each node hears

    def __init__(self, index: int, memo: dict[str, Any], size: Size, key_pooling: int) -> None:
        self.index, self.memo, self.size = index, memo, size
        self.key_pooling = min(key_pooling, *size)
        self.has_extra_rows = False

    def aggregate(
        self,
        nodes: Tensor,
        virtual: VirtualNodes | None,
        position_bias: Tensor,
        dilation: int,
        training: bool,
    ) -> Tensor:
        """Connects the nodes, and returns each one's features interleaved with its max-relative message."""
        if virtual is not None and virtual.as_grid_rows:
            self.has_extra_rows = True
            enlarged = _append(nodes, virtual.features)
            keys, linked = self._keys(enlarged), None
            # The extra rows' outputs are dropped, so they matter as nodes only to batch statistics.
            nodes = enlarged if training else nodes
        else:
            keys, linked = self._keys(nodes), virtual

        with torch.no_grad(), torch.autocast(nodes.device.type, enabled=False):
            directions = _directions(nodes)
            key_directions = directions if keys is nodes else _directions(keys)
            distances = self._distances(directions, key_directions, position_bias)
            self.links = _link(directions, linked)
        if linked is not None:
            keys = _append(keys, linked.features)
        links = self.links
        if virtual is not None and virtual.keys is not None:
            keys = _append(keys, virtual.keys)
            links = F.pad(links, (0, len(virtual.keys)), value=True)
        count = min(NEIGHBOURS, distances.shape[2])
        dilation = min(dilation, distances.shape[2] // count)
        messages, self.neighbours = max_relative(nodes, keys, distances, links, count, dilation)
        return messages

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        count = values.shape[1]
        neighbours, links = self.neighbours[:, :count], self.links[:, :count]
        if self.has_extra_rows:
            assert virtual_values is not None, "Grid rows are neighbours like any other: pass their values."
            values = _append(values, virtual_values)
        keys = self._keys(values)
        adjacency = keys.new_zeros(len(keys), count, keys.shape[1]).scatter_(2, neighbours, 1)
        if virtual_values is None or self.has_extra_rows:
            return adjacency @ keys / neighbours.shape[2]
        degrees = neighbours.shape[2] + links.sum(2, keepdim=True)
        return (adjacency @ keys + links.to(keys.dtype) @ virtual_values) / degrees

    def pool(self, values: Tensor) -> Tensor:
        return values.mean(1)

    def _keys(self, nodes: Tensor) -> Tensor:
        if self.key_pooling == 1:
            return nodes
        grid = nodes.unflatten(1, (-1, self.size[1])).permute(0, 3, 1, 2)
        return F.avg_pool2d(grid, self.key_pooling).permute(0, 2, 3, 1).flatten(1, 2)

    def _distances(self, nodes: Tensor, keys: Tensor, position_bias: Tensor) -> Tensor:
        # A node's own squared length is the same for all its keys, so it cannot change their order.
        distances = torch.baddbmm(keys.square().sum(2)[:, None], nodes, keys.mT, alpha=-2)
        if not self.has_extra_rows:
            key_size = (self.size[0] // self.key_pooling, self.size[1] // self.key_pooling)
            distances += resize_position_bias(position_bias, self.size, key_size)
        return distances


def _append(rows: Tensor, extra: Tensor) -> Tensor:
    return torch.cat([rows, extra.to(rows.dtype).expand(len(rows), -1, -1)], dim=1)


def _directions(rows: Tensor) -> Tensor:
    return F.normalize(rows.to(torch.promote_types(rows.dtype, torch.float32)), dim=-1)


def _link(directions: Tensor, virtual: VirtualNodes | None) -> Tensor:
    """Marks each virtual node's most similar real nodes."""
    if virtual is None:
        return directions.new_zeros(*directions.shape[:2], 0, dtype=torch.bool)
    similarity = directions @ _directions(virtual.features).mT
    last = similarity.topk(min(virtual.links, directions.shape[1]), dim=1).values[:, -1:]
    return similarity >= last - LINK_TOLERANCE
