"""Random changes to a batch of graphs, and random draws from it."""

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.graphs import GraphBatch


def undirected(batch: GraphBatch) -> tuple[Tensor, Tensor]:
    """The distinct pairs that edges link, (2, P), and each edge's pair."""
    low, high = batch.edge_index.sort(0).values
    keys, pair_of_edge = (low * len(batch.x) + high).unique(return_inverse=True)
    return torch.stack([keys // len(batch.x), keys % len(batch.x)]), pair_of_edge


def are_linked(batch: GraphBatch, starts: Tensor, ends: Tensor) -> Tensor:
    """Whether there is an edge between them, or they are one node."""
    keys = batch.edge_index[0] * len(batch.x) + batch.edge_index[1]
    return torch.isin(starts * len(batch.x) + ends, keys) | (starts == ends)


def random_peers(batch: GraphBatch, nodes: Tensor) -> Tensor:
    """A random node of each node's own graph."""
    graphs = batch.graph_of_node[nodes]
    return batch.ptr[graphs] + torch.randint_like(nodes, 2**62) % batch.sizes[graphs]


def non_neighbours(batch: GraphBatch, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """`random_peers`, and whether each is another node with no edge to the given one."""
    drawn = random_peers(batch, nodes)
    return drawn, ~are_linked(batch, nodes, drawn)


def sample_non_edges(batch: GraphBatch, edges: Tensor) -> Tensor:
    """Draws a pair of nodes from each edge's own graph, and keeps the distinct, unconnected pairs."""
    pairs = random_peers(batch, edges[0].repeat(2, 1))
    return pairs[:, ~are_linked(batch, *pairs)]


def pick_in_each_graph(scores: Tensor, owners: Tensor, counts: Tensor) -> Tensor:
    """A mask of the `counts[g]` highest scores among those that graph g owns."""
    order = scores.argsort(descending=True, stable=True)
    order = order[owners[order].argsort(stable=True)]
    places = torch.arange(len(order), device=order.device) - torch.searchsorted(owners[order], owners[order])
    return torch.zeros_like(owners, dtype=torch.bool).scatter(0, order, places < counts[owners[order]])


def pick_nodes(batch: GraphBatch, counts: Tensor) -> Tensor:
    """A mask of `counts[g]` random nodes of each graph."""
    return pick_in_each_graph(torch.rand(len(batch.x), device=counts.device), batch.graph_of_node, counts)


def with_edges_changed(batch: GraphBatch, removed: Tensor, added: Tensor) -> GraphBatch:
    """Removes a mask of the edges, and adds other pairs in both directions."""
    return batch.keep_edges(~removed).add_edges(torch.cat([added, added.flip(0)], dim=1))


def drop_edges(batch: GraphBatch, chance: float | Tensor) -> GraphBatch:
    """Each direction of an edge has its own draw, and may have its own chance."""
    return batch.keep_edges(torch.rand_like(batch.weights) >= chance)


def drop_columns(batch: GraphBatch, chance: float | Tensor) -> GraphBatch:
    """Zeroes the same embedded features of every node."""
    return batch._replace(x=batch.x * (torch.rand_like(batch.x[0]) >= chance))


def drop_nodes(batch: GraphBatch, share: float) -> GraphBatch:
    return batch.keep_nodes(~pick_nodes(batch, (batch.sizes * share).long()))


def rewire(batch: GraphBatch, share: float) -> tuple[GraphBatch, Tensor]:
    """Moves about this share of the edges to random pairs, and counts each graph's edits."""
    pairs, pair_of_edge = undirected(batch)
    removed = torch.rand(pairs.shape[1], device=pairs.device) < share
    added = sample_non_edges(batch, pairs[:, removed]).sort(0).values.unique(dim=1)
    edits = batch.graph_of_node[torch.cat([pairs[0, removed], added[0]])].bincount(minlength=len(batch.sizes))
    return with_edges_changed(batch, removed[pair_of_edge], added), edits


def shuffle_features(batch: GraphBatch) -> GraphBatch:
    return batch._replace(x=batch.x[torch.randperm(len(batch.x))])
