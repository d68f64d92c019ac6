"""Prompting graphs a node at a time, for as many steps as each has nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.methods.graph.relief.policy import States

# From the states of the graphs that are still being prompted, and the step, to a node and a vector for each.
Act = Callable[[States, int], tuple[Tensor, Tensor]]


class Step(NamedTuple):
    state: Tensor  # (n, C)
    node: Tensor
    vector: Tensor
    reward: Tensor  # the drop in the graph's loss


@dataclass
class Episodes:
    offsets: Tensor
    steps: list[list[Step]] = field(default_factory=list)  # by graph, if losses were asked for


@torch.no_grad()
def play(
    backbone: Backbone,
    batch: GraphBatch,
    act: Act,
    most_steps: int,
    losses: Callable[[Tensor], Tensor] | None = None,
) -> Episodes:
    """`batch` is embedded. `losses` maps pooled features to each graph's loss."""
    owners, lengths = batch.graph_of_node, batch.sizes.clamp(max=most_steps)
    episodes = Episodes(torch.zeros_like(batch.x), [[] for _ in lengths] if losses else [])

    def encode(graphs: Tensor) -> Tensor:
        prompted = batch._replace(x=batch.x + episodes.offsets)
        return backbone.encode_nodes(prompted.keep_nodes(graphs[owners]))[0]

    nodes = encode(lengths > 0)
    for step in range(int(lengths.max())):
        going = lengths > step
        states = States(nodes[going[owners]], batch.sizes[going])
        chosen, vectors = act(states, step)
        episodes.offsets[batch.ptr[:-1][going] + chosen] += vectors
        before = losses(backbone.read_out(nodes, batch)) if losses else None
        nodes[going[owners]] = encode(going)
        if losses and before is not None:
            rewards = (before - losses(backbone.read_out(nodes, batch)))[going]
            taken = zip(states.rows.split(states.sizes.tolist()), chosen, vectors, rewards, strict=True)
            for graph, parts in zip(going.nonzero()[:, 0].tolist(), taken, strict=True):
                episodes.steps[graph].append(Step(*parts))
    return episodes
