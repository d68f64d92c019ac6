import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from graphprompt_bench.backbones.objectives.losses import (
    graph_contrast,
    projector,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("simgrace")
class SimGRACE(Objective):
    """GraphCL without augmentation: the second view comes from the encoder with noise on its weights."""

    paper = "Xia et al., WWW 2022"
    needs_many_graphs, damages_inputs = True, False

    class Options(Objective.Options):
        noise: NonNegativeFloat = 1.0
        """Eta, the noise's deviation over that of the tensor it is added to."""
        temperature: PositiveFloat = 0.2
        """What cosines are divided by."""

    def setup(self) -> None:
        self.project = projector(self.backbone.width)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        first, second = self.backbone.features(inputs), self.noisy_features(inputs)
        return graph_contrast(self.project(first), self.project(second), self.options.temperature)

    @torch.no_grad()
    def noisy_features(self, inputs: GraphBatch) -> Tensor:
        tensors = {key: tensor.clone() for key, tensor in self.backbone.named_buffers()}
        for key, tensor in self.backbone.named_parameters():
            tensors[key] = tensor + self.options.noise * tensor.std(correction=0) * torch.randn_like(tensor)
        return torch.func.functional_call(self.backbone, tensors, (inputs,))
