"""The graphs of MobileViG and GreedyViG, whose edges run along a patch's row and column."""

import math
from typing import Any

import torch
from torch import Tensor

from graphprompt_bench.backbones.kernels.axial import l1_distances, with_largest_difference
from graphprompt_bench.backbones.vig.grid_graph import GridGraph, append_rows, sparse_mean
from graphprompt_bench.backbones.vig.positions import Size
from graphprompt_bench.benchmark.core.sites import VirtualNodes


class AxialGraph(GridGraph):
    """A node's candidates are itself, and every `step`-th patch above it and to its left, wrapping around."""

    candidates: Tensor  # (N, K) node numbers, of which the first is the node's own
    kept: Tensor  # (B, N, K): which candidates are neighbours

    def __init__(self, index: int, memo: dict[str, Any], size: Size, step: int) -> None:
        super().__init__(index, memo, size)
        self.shifts = [(rows, 0) for rows in range(0, size[0], step)]
        self.shifts += [(0, columns) for columns in range(step, size[1], step)]

    def aggregate(self, nodes: Tensor, virtual: VirtualNodes | None, sign: int) -> Tensor:
        """Connects the nodes, and returns [h_i, max_j sign (h_j - h_i)] for each, (B, N, 2C)."""
        self.candidates = self.rolled(self.shifts, nodes.device)
        self.kept = self.choose_edges(nodes)
        neighbours = self.candidates.where(self.kept, self.candidates[:, :1])
        virtual_senders, links = self.link(nodes, virtual)
        keys = nodes if virtual is None else append_rows(nodes, virtual_senders)
        return with_largest_difference(keys, neighbours, links, sign)

    def choose_edges(self, nodes: Tensor) -> Tensor:
        return nodes.new_ones(len(nodes), *self.candidates.shape, dtype=torch.bool)

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        links = self.links
        if virtual_values is None:
            virtual_values = values[0, :0]
            links = links[..., :0]
        samples, receivers, places = self.kept.nonzero(as_tuple=True)
        first_nodes = samples * values.shape[1]
        senders = self.candidates[receivers, places]
        return sparse_mean(values, first_nodes + receivers, first_nodes + senders, virtual_values, links)

    def rolled(self, shifts: list[Size], device: torch.device) -> Tensor:
        """(N, shifts): the node that `torch.roll` would bring to each node's place."""
        height, width = self.size
        numbers = torch.arange(height * width, device=device).view(height, width)
        return torch.stack([numbers.roll(shift, (0, 1)).flatten() for shift in shifts], dim=1)


class GreedyGraph(AxialGraph):
    """Keeps the edges between nodes that are alike, by a threshold that each image sets for itself."""

    def choose_edges(self, nodes: Tensor) -> Tensor:
        if len(self.shifts) == 1:
            return super().choose_edges(nodes)
        # The threshold comes from a sample of pairs: each node, and the one half the grid away on both axes.
        halfway = math.ceil(self.size[0] / 2), math.ceil(self.size[1] / 2)
        opposite = self.rolled([halfway], nodes.device)
        distances = l1_distances(nodes, torch.cat([self.candidates, opposite], dim=1))
        deviation, mean = torch.std_mean(distances[..., -1:], dim=1, keepdim=True)
        kept = distances[..., :-1] < mean - deviation
        kept[..., 0] = True
        return kept
