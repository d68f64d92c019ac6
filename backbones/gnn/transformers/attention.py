"""Attention within each graph of a batch.

Rows are the batch's nodes, and then the same number of tokens for each graph. Graphs of similar size are
padded into a group, since padding all to the largest can cost a hundred times more.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.gnn.topology import Topology

HEADS = 8
PAIRS_AT_ONCE = 2**20  # of a query and a key, in a group of several graphs
SHORTEST_PADDING = 16  # graphs of up to so many nodes share a group

# Is given a group's number, its queries, keys and values, (heads, G, L, C), and which keys exist, (G, L).
Attend = Callable[[int, Tensor, Tensor, Tensor, Tensor], Tensor]


class Layout(NamedTuple):
    """Where rows lie in the padded sequences, each of which has a graph's tokens and then its nodes."""

    rows: Tensor  # the row at each place, group after group
    places: Tensor  # the place of each row
    present: list[Tensor]  # for each group, (G, L): false at padding


class Sequences(Topology):
    """A batch's edges, and its graphs as sequences."""

    @cached_property
    def ptr(self) -> np.ndarray:
        return self.batch.ptr.cpu().numpy()

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """The numbers of each group's graphs, whose sizes are within a factor of two."""
        octaves = np.ceil(np.log2(np.maximum(np.diff(self.ptr), SHORTEST_PADDING))).astype(int)
        groups = []
        for octave in np.unique(octaves).tolist():
            graphs = np.flatnonzero(octaves == octave)
            at_once = max(1, PAIRS_AT_ONCE // 4**octave)
            groups += np.split(graphs, range(at_once, len(graphs), at_once))
        return groups

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def derived[Value](self, key: object, build: Callable[[], Value]) -> Value:
        """Builds something from the graphs once, for all layers, and in a node task for all steps."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def attend(self, projected: Tensor, attend: Attend) -> Tensor:
        """From each row's query, key and value side by side, (R, 3C), to its attention's output, (R, C)."""
        token_count = (len(projected) - self.node_count) // self.graph_count
        layout = self.derived(("layout", token_count), lambda: self._layout(token_count))
        padded = projected.unflatten(1, (3, HEADS, -1)).index_select(0, layout.rows)
        groups = padded.split([present.numel() for present in layout.present])
        outputs = []
        for number, (group, present) in enumerate(zip(groups, layout.present, strict=True)):
            queries, keys, values = group.unflatten(0, present.shape).permute(2, 3, 0, 1, 4)
            attended = attend(number, queries, keys, values, present)
            outputs.append(attended.permute(1, 2, 0, 3).flatten(2).flatten(0, 1))
        return torch.cat(outputs).index_select(0, layout.places)

    def _layout(self, token_count: int) -> Layout:
        sizes = np.diff(self.ptr)
        rows, present = [], []
        for graphs in self.groups:
            positions = np.arange(-token_count, sizes[graphs].max())  # tokens have the negative ones
            token_rows = self.node_count + token_count * (graphs[:, None] + 1) + positions
            rows.append(np.where(positions < 0, token_rows, self.ptr[graphs, None] + positions).ravel())
            present.append(positions < sizes[graphs, None])
        row_at = np.concatenate(rows)
        is_present = np.concatenate([mask.ravel() for mask in present])
        places = np.flatnonzero(is_present)[row_at[is_present].argsort()]
        row_at[~is_present] = 0
        return Layout(self.tensor(row_at), self.tensor(places), [self.tensor(mask) for mask in present])

    def tensor(self, array: np.ndarray) -> Tensor:
        """On the batch's device."""
        return torch.from_numpy(array).to(self.batch.x.device)


def unbiased_attention(group: int, queries: Tensor, keys: Tensor, values: Tensor, present: Tensor) -> Tensor:
    """Torch's fused kernel forms no matrix of scores, so memory is linear in a graph's size."""
    return F.scaled_dot_product_attention(queries, keys, values, present[None, :, None])
