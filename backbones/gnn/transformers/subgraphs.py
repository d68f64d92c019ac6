"""Every node's k-hop subgraph, side by side in one graph."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch, pointers, rows_of

MOST_NODE_COPIES = 2**21
MOST_EDGE_COPIES = 2**25


class Subgraphs(NamedTuple):
    """Copies of a batch's nodes and edges."""

    batch: GraphBatch  # its graph i is node i's subgraph
    nodes: Tensor  # the original of each of its nodes
    edges: Tensor  # the original of each of its edges


def induced_subgraphs(batch: GraphBatch, hops: int) -> Subgraphs:
    """An edge of weight 0 brings no node into a subgraph."""
    count = len(batch.x)
    senders, receivers = batch.edge_index.cpu().numpy()
    has_weight = (batch.weights != 0).cpu().numpy()
    by_receiver = receivers.argsort(kind="stable")
    edge_ptr = pointers(np.bincount(receivers, minlength=count))
    degrees = np.diff(edge_ptr)

    # A key names a node within one centre's subgraph.
    keys = np.arange(count) * (count + 1)
    for hop in range(hops + 1):
        centres, nodes = np.divmod(keys, count)
        if len(keys) > MOST_NODE_COPIES or degrees[nodes].sum() > MOST_EDGE_COPIES:
            raise BenchmarkError(
                f"sat_subgraph copies each node's {hops}-hop subgraph, and a batch's would pass the limit of "
                f"{MOST_NODE_COPIES:,} nodes or {MOST_EDGE_COPIES:,} edges. Use sat, which copies nothing."
            )
        edges = by_receiver[rows_of(edge_ptr, nodes)[0]]
        receiving = np.repeat(np.arange(len(keys)), degrees[nodes])
        sender_keys = centres[receiving] * count + senders[edges]
        if hop < hops:
            keys = np.union1d(keys, sender_keys[has_weight[edges]])

    sending = np.searchsorted(keys, sender_keys).clip(max=len(keys) - 1)
    is_inside = keys[sending] == sender_keys
    edge_index = np.stack([sending[is_inside], receiving[is_inside]])
    ptr = pointers(np.bincount(centres, minlength=count))

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(batch.x.device)

    node_originals, edge_originals = tensor(nodes), tensor(edges[is_inside])
    copies = batch.keep_edges(edge_originals)._replace(
        x=batch.x[node_originals], edge_index=tensor(edge_index), ptr=tensor(ptr)
    )
    return Subgraphs(copies, node_originals, edge_originals)
