from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

# Batch-normed outputs start with dot products in the hundreds. Unscaled, the quickest way to lower the loss
# is to collapse every node to one point, which leaves features worse than random ones.
SCORE_SCALE = 0.02


@register_objective("edge_pred")
class EdgePrediction(Objective):
    """Hu et al.'s form: dot products must tell a graph's edges from its other pairs. No edge is hidden."""

    modalities = ("molecule", "protein")

    def __init__(self, backbone: Any, task: Task) -> None:
        super().__init__(backbone, task)
        backbone.dropout = 0.0

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        nodes = self.backbone.node_features(inputs)
        edges = inputs.edge_index[:, inputs.edge_index[0] < inputs.edge_index[1]]
        return _mean_loss(nodes, edges, -1) + _mean_loss(nodes, sample_non_edges(inputs, edges), 1)


def sample_non_edges(batch: GraphBatch, edges: Tensor) -> Tensor:
    """Draws a pair of nodes from each edge's own graph, and keeps the distinct, unconnected pairs."""
    graphs = torch.searchsorted(batch.ptr[1:].contiguous(), edges[0].contiguous(), right=True)
    draws = torch.randint_like(edges, 2**62)
    pairs = batch.ptr[graphs] + draws % batch.ptr.diff()[graphs]
    count = len(batch.x)
    connected = torch.isin(pairs[0] * count + pairs[1], batch.edge_index[0] * count + batch.edge_index[1])
    return pairs[:, ~connected & (pairs[0] != pairs[1])]


def _mean_loss(nodes: Tensor, pairs: Tensor, sign: int) -> Tensor:
    scores = (nodes.index_select(0, pairs[0]) * nodes.index_select(0, pairs[1])).sum(1)
    return F.softplus(sign * SCORE_SCALE * scores).sum() / max(1, len(scores))
