import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.dgi import DeepGraphInfomax
from graphprompt_bench.backbones.objectives.edge_pred import EdgePrediction
from graphprompt_bench.backbones.objectives.grace import GRACE
from graphprompt_bench.backbones.objectives.graphmae import GraphMAE
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

DECORRELATION, FRANK_WOLFE_STEPS = 1e-3, 250


@register_objective("paretognn")
class ParetoGNN(Objective):
    """Five objectives at once, weighted at each step so that the step harms none of them."""

    paper = "Ju et al., ICLR 2023"
    modalities, why_not_others = GraphMAE.modalities, GraphMAE.why_not_others

    def setup(self) -> None:
        shared = self.backbone, self.task
        masking = GraphMAE(*shared, GraphMAE.Options.parse({"gamma": 3}))
        self.parts = nn.ModuleList([masking, EdgePrediction(*shared), DeepGraphInfomax(*shared)])
        self.grace = GRACE(*shared, GRACE.Options.parse({"temperature": 0.1}))

    def losses(self, inputs: GraphBatch, labels: Tensor) -> list[Tensor]:
        first, second = map(self.nodes, self.grace.views(self.backbone.embed(inputs)))
        own = [self.grace.contrast(first, second), decorrelation(first, second)]
        return [*(part(inputs, labels) for part in self.parts), *own]

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        losses, tensors = self.losses(inputs, labels), list(self.backbone.parameters())
        each = (
            torch.autograd.grad(loss, tensors, retain_graph=True, materialize_grads=True) for loss in losses
        )
        gradients = torch.stack([torch.cat([part.flatten() for part in parts]) for parts in each])
        return least_norm_weights(F.normalize(gradients, dim=1)) @ torch.stack(losses)


def decorrelation(first: Tensor, second: Tensor) -> Tensor:
    """The views must agree, and their standardised channels be uncorrelated."""
    first, second = (
        (x - x.mean(0)) / (x.var(0, correction=0) + 1e-8).sqrt() / len(x) ** 0.5 for x in (first, second)
    )
    identity = torch.eye(first.shape[1], device=first.device)
    return (first - second).norm() + DECORRELATION * sum((x.T @ x - identity).norm() for x in (first, second))


def least_norm_weights(gradients: Tensor) -> Tensor:
    """The convex combination of the rows with the least norm, by Frank-Wolfe."""
    gram = (gradients @ gradients.T).cpu().double().numpy()
    weights = np.full(len(gram), 1 / len(gram))
    for _ in range(FRANK_WOLFE_STEPS):
        slopes = gram @ weights
        towards = np.eye(len(gram))[slopes.argmin()] - weights
        weights += towards * np.clip(-(towards @ slopes) / max(towards @ gram @ towards, 1e-12), 0, 1)
    return gradients.new_tensor(weights)
