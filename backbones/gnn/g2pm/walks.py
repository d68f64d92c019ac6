"""Uniform random walks, which are all that G2PM sees of a graph's structure."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.graphs import GraphBatch

STEPS = 8
NO_EDGE = -1


class Walks(NamedTuple):
    """W walks for each of B samples. Both tensors are (B, W, STEPS + 1)."""

    nodes: Tensor
    edges: Tensor  # the edge that led to each node, or `NO_EDGE`


def even_draws(walk_count: int) -> Tensor:
    """(W, STEPS + 1) uniform draws. Each column covers [0, 1) evenly, so few walks give a steady mean."""
    ranks = torch.rand(walk_count, STEPS + 1).argsort(0)
    return (ranks + 0.5) / walk_count


def fresh_draws(batch: GraphBatch, walk_count: int) -> Tensor:
    """(B, W, STEPS + 1) independent draws."""
    sample_count = len(batch.sizes) if batch.targets is None else batch.targets.numel()
    return torch.rand(sample_count, walk_count, STEPS + 1, device=batch.x.device)


def walk(batch: GraphBatch, draws: Tensor) -> Walks:
    """Walks from each target node, or without targets from random nodes of each graph.

    A walk's first draw picks its start in a graph, and each other draw a neighbour. It moves against the
    edges' direction, to a node that would send it a message, and stays at a node that has none.
    """
    if batch.targets is None:
        current = _pick(batch.ptr[:-1, None], batch.sizes[:, None], draws[..., 0])
    else:
        current = batch.targets.reshape(-1, 1).expand(-1, draws.shape[-2])
    senders, receivers = batch.edge_index
    degrees = receivers.bincount(minlength=len(batch.x))
    first_edges = degrees.cumsum(0) - degrees
    # The extra entries are what a node without neighbours looks up.
    no_edge = senders.new_full((1,), NO_EDGE)
    by_receiver = torch.cat([receivers.argsort(stable=True), no_edge])
    senders = torch.cat([senders, no_edge])

    nodes, edges = [current], [torch.full_like(current, NO_EDGE)]
    for step in range(1, STEPS + 1):
        choices = degrees[current]
        taken = by_receiver[
            torch.where(choices > 0, _pick(first_edges[current], choices, draws[..., step]), -1)
        ]
        current = torch.where(choices > 0, senders[taken], current)
        nodes.append(current)
        edges.append(taken)
    return Walks(torch.stack(nodes, dim=-1), torch.stack(edges, dim=-1))


def _pick(first: Tensor, count: Tensor, draws: Tensor) -> Tensor:
    """One of `count` consecutive numbers. The minimum is for a product that rounds up to `count`."""
    return first + torch.minimum((draws * count).long(), count - 1)
