import math

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.neighbour_prediction import NeighbourPrediction
from graphprompt_bench.benchmark.core.registry import register_objective
from graphprompt_bench.benchmark.core.weights import State


@register_objective("graphacl")
class GraphACL(NeighbourPrediction):
    """GraphACL: a node's projection predicts its neighbours, while all nodes are pushed apart.

    Paper: "Simple and Asymmetric Graph Contrastive Learning without Augmentations"
    <https://arxiv.org/abs/2310.18884>

        s_vu    = cos(g(h_v), t_u) / tau
        loss_vu = -log(exp(s_vu) / (exp(s_vu) + sum_k exp(cos(h_v, h_k) / tau)))

    u is a neighbour of v or v itself, and k is any node. t comes from a moving average of the encoder. The
    linear projector g is saved with the weights, for the `selfpro` method.

    Args:
        temperature: tau.
        target_decay: Of the moving average.
        sampled_nodes: n. They stand for v, and estimate the sum over k.
        sampled_neighbours: S, the draws of u for each v.

    Shapes:
        h (n, C) and t (n, S, C). The similarity matrix is (n, n).
    """

    paper = "Xiao et al., NeurIPS 2023"

    class Options(NeighbourPrediction.Options):
        temperature: PositiveFloat = 1.0
        """The InfoNCE temperature, by which cosine similarities are divided."""

    def setup(self) -> None:
        super().setup()
        self.projector = nn.Linear(self.node_width, self.node_width)

    def pretext(self) -> State:
        return self.projector.state_dict()

    def loss(self, nodes: Tensor, neighbours: Tensor, node_count: int) -> Tensor:
        temperature = self.options.temperature
        predictions = F.normalize(self.projector(nodes), dim=1)
        positives = (predictions[:, None] * F.normalize(neighbours, dim=-1)).sum(-1) / temperature
        unit = F.normalize(nodes, dim=1)
        negatives = (unit / temperature @ unit.T).logsumexp(1, keepdim=True)
        negatives = negatives + math.log(node_count / len(nodes))  # from the sample to all nodes
        return (torch.logaddexp(positives, negatives) - positives).mean()
