"""Computing equal nodes once.

Two atoms with the same surroundings, out to a layer's depth, have the same features there and the same
derivatives. Among 32 drug-like molecules only a sixth of the atoms are distinct after one layer.
"""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.backbones.kernels.rows import UnsortedMatrix
from graphprompt_bench.benchmark.core.ops.backend import as_arrays
from graphprompt_bench.benchmark.core.ops.sparse import SparseMatrix

WORTH_MERGING = 0.97  # above this share of distinct nodes, finding them costs more than it saves


class IdentityRows:
    """Every node in a row of its own."""

    def spread(self, rows: Tensor) -> Tensor:
        """From rows to every node."""
        return rows

    def pick(self, values: Tensor) -> Tensor:
        """From every node to rows."""
        return values

    def reading_rows(self, matrix: SparseMatrix) -> SparseMatrix:
        """From a matrix that multiplies every node's values to one that multiplies the rows'."""
        return matrix

    def after_layer(self, topology: Topology, values: list[Tensor]) -> IdentityRows:
        return self


class MergedNodes(IdentityRows):
    """One row for each Weisfeiler-Lehman colour, a 64-bit hash of all that has reached a node."""

    def __init__(self, colours: np.ndarray) -> None:
        from graphprompt_bench.backbones.kernels.rows_numba import number_colours

        self.colours = colours
        self.first, self.row_of_node = map(torch.from_numpy, number_colours(colours))

    @classmethod
    def by_type(cls, types: Tensor) -> MergedNodes:
        return cls(_with_values(np.zeros(len(types), np.uint64), types))

    def spread(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.row_of_node)

    def pick(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.first)

    def reading_rows(self, matrix: SparseMatrix) -> SparseMatrix:
        rows, columns, weights = as_arrays(matrix.rows, matrix.columns, matrix.weights)
        entries = rows, self.row_of_node.numpy()[columns], weights
        return UnsortedMatrix(entries, (matrix.shape[0], len(self.first)))

    def after_layer(self, topology: Topology, values: list[Tensor]) -> IdentityRows:
        """`values` are what else the layer gives each node, beside its neighbours' features."""
        from graphprompt_bench.backbones.kernels.rows_numba import with_neighbours

        colours = self.colours
        if topology.weighting == "symmetric":  # a message's weight depends on its sender's degree
            colours = _with_values(colours, topology.degrees)
        colours = with_neighbours(colours, *as_arrays(topology.batch.edge_index))
        merged = MergedNodes(reduce(_with_values, values, colours))
        return merged if len(merged.first) < WORTH_MERGING * len(colours) else IdentityRows()


def _with_values(colours: np.ndarray, values: Tensor) -> np.ndarray:
    from graphprompt_bench.backbones.kernels.rows_numba import with_values

    return with_values(colours, as_arrays(values.float())[0].view(np.uint32))
