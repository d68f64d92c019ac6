"""What GraphACL and DSSL share: a node predicts its neighbours' embeddings under a momentum encoder."""

from copy import deepcopy

import torch
from pydantic import Field
from torch import Tensor

from graphprompt_bench.backbones.objectives.moving_average import follow
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective


class NeighbourPrediction(Objective):
    """A subclass gives the loss of some sampled nodes, from their embeddings and their neighbours'."""

    damages_inputs = False

    class Options(Objective.Options):
        target_decay: float = Field(0.97, ge=0, le=1)
        """The share of the target encoder's weights that a step keeps. The rest is the trained encoder's."""
        sampled_nodes: int = Field(1024, ge=2, le=8192)
        """The maximum number of nodes that a step samples for the loss, which bounds its memory."""
        sampled_neighbours: int = Field(5, ge=1, le=64)
        """The number of neighbours drawn for each of them, with replacement."""

    def setup(self) -> None:
        self.target_encoder = deepcopy(self.backbone).requires_grad_(False)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        if self.training:
            follow(self.target_encoder, self.backbone, self.options.target_decay)
        nodes = self.nodes(inputs)
        with torch.no_grad():
            targets, batch = self.target_encoder.encode_nodes(inputs)
        sampled = torch.randperm(len(nodes), device=nodes.device)[: self.options.sampled_nodes]
        neighbours = sample_neighbours(batch, sampled, self.options.sampled_neighbours)
        return self.loss(nodes[sampled], targets[neighbours], len(nodes))

    def loss(self, nodes: Tensor, neighbours: Tensor, node_count: int) -> Tensor:
        """From n of the batch's `node_count` nodes, (n, C), and their neighbours' targets, (n, S, C)."""
        raise NotImplementedError


def sample_neighbours(batch: GraphBatch, nodes: Tensor, count: int, with_itself: bool = True) -> Tensor:
    """(len(nodes), count) uniform draws from each node's neighbours. A node with none always draws itself."""
    looped = torch.arange(len(batch.x), device=nodes.device)
    if not with_itself:
        looped = looped[batch.edge_index[1].bincount(minlength=len(looped)) == 0]
    senders, receivers = torch.cat([batch.edge_index, looped.expand(2, -1)], dim=1)
    degrees = receivers.bincount()
    starts = degrees.cumsum(0) - degrees
    draws = torch.randint(2**62, (len(nodes), count), device=nodes.device) % degrees[nodes, None]
    by_receiver = receivers.argsort(stable=True)
    return senders[by_receiver[starts[nodes, None] + draws]]
