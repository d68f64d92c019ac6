"""How each two nodes of a graph are related: by their distance, and in a molecule by the bonds between."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from graphprompt_bench.backbones.gnn.convolutions import BOND_DIRECTIONS, BOND_TYPES
from graphprompt_bench.backbones.gnn.transformers.attention import Sequences
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import pointers

UNREACHABLE = 253  # so that a byte holds any distance, and two more codes
DISTANCES = UNREACHABLE + 1
PATH_EDGES = 5  # of a longer path, only the first so many count
BOND_KINDS = BOND_TYPES * BOND_DIRECTIONS


class Relations(NamedTuple):
    """The distinct relations in a group of graphs, which are far fewer than its pairs of nodes."""

    of_pair: Tensor  # (G, n, n): the relation of each query and key
    distances: Tensor  # (R,)
    bonds: Tensor | None  # (R, PATH_EDGES): 1 + the kind of each bond on the path, or 0 past its end


def find_relations(sequences: Sequences, has_bonds: bool) -> list[Relations]:
    """For each group. An edge of weight 0 is none, and any other is one step."""
    from graphprompt_bench.backbones.kernels.paths_numba import shortest_paths

    batch = sequences.batch.keep_edges(sequences.batch.weights.detach() != 0)
    # The kernel checks no index.
    senders_graphs, receivers_graphs = batch.graph_of_node[batch.edge_index]
    if (senders_graphs != receivers_graphs).any() or (batch.edge_index < 0).any():
        raise BenchmarkError("An edge of the batch leaves its graph.")
    senders, receivers = batch.edge_index.cpu().numpy()
    order = senders.argsort()
    edge_ptr = pointers(np.bincount(senders, minlength=sequences.node_count))
    neighbours = receivers[order]
    digits = place_values = np.zeros(0, np.int64)
    if has_bonds:
        types, directions = batch.edge_attr.long().cpu().numpy()[order].T
        digits = 1 + types * BOND_DIRECTIONS + directions
        place_values = (BOND_KINDS + 1) ** np.arange(PATH_EDGES - 1, -1, -1)

    sizes = np.diff(sequences.ptr)
    found = []
    for graphs in sequences.groups:
        distances, paths = shortest_paths(
            sequences.ptr[graphs], sizes[graphs], edge_ptr, neighbours, digits, place_values, UNREACHABLE
        )
        if not has_bonds:
            found.append(Relations(sequences.tensor(distances), sequences.tensor(np.arange(DISTANCES)), None))
            continue
        distinct, of_pair = np.unique(paths * DISTANCES + distances, return_inverse=True)
        distinct_paths, distinct_distances = np.divmod(distinct.astype(np.int64), DISTANCES)
        bonds = distinct_paths[:, None] // place_values % (BOND_KINDS + 1)
        arrays = of_pair.reshape(distances.shape).astype(np.int32), distinct_distances, bonds
        found.append(Relations(*map(sequences.tensor, arrays)))
    return found
