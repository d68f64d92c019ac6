"""Computing equal nodes once.

Two atoms with the same surroundings, out to a layer's depth, have the same features there and the same
derivatives. Among 32 drug-like molecules only a sixth of the atoms are distinct after one layer.
"""

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.backbones.gnn.topology import Topology

WORTH_MERGING = 0.9  # above this share of distinct nodes, the copies cost more than they save


class Nodes:
    """Every node in a row of its own."""

    def spread(self, rows: Tensor) -> Tensor:
        """From rows to every node."""
        return rows

    def pick(self, values: Tensor) -> Tensor:
        """From every node to rows."""
        return values

    def after_layer(self, topology: Topology, links: Tensor | None) -> "Nodes":
        return self


class MergedNodes(Nodes):
    """One row for each Weisfeiler-Lehman colour, a 64-bit hash of all that a node has heard."""

    def __init__(self, colours: np.ndarray) -> None:
        self.colours = colours
        _, first, row_of_node = np.unique(colours, return_index=True, return_inverse=True)
        self.first, self.row_of_node = torch.from_numpy(first), torch.from_numpy(row_of_node)

    @classmethod
    def by_type(cls, types: Tensor) -> "MergedNodes":
        return cls(_hash_rows(types, salt=1))

    def spread(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.row_of_node)

    def pick(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.first)

    def after_layer(self, topology: Topology, links: Tensor | None) -> Nodes:
        senders, receivers = topology.batch.edge_index.numpy()
        colours = self.colours.copy()
        if topology.edge_features is not None:
            colours += _hash_rows(topology.edge_totals, salt=2)
        if links is not None:
            colours += _hash_rows(links, salt=3)
        np.add.at(colours, receivers, _scramble(~self.colours)[senders])
        merged = MergedNodes(_scramble(colours))
        return merged if len(merged.first) < WORTH_MERGING * len(colours) else Nodes()


def _hash_rows(counts: Tensor, salt: int) -> np.ndarray:
    factors = _scramble(np.arange(counts.shape[1], dtype=np.uint64) + np.uint64(salt << 32))
    bits = counts.float().contiguous().numpy().view(np.uint32)
    # A float's low bits are mostly zero, and swapping its bytes keeps the product's high bits in use.
    return _scramble(bits.byteswap().astype(np.uint64) @ factors + np.uint64(salt))


def _scramble(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
