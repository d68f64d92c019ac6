import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.augmentations import (
    pick_nodes,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

MASK_ATOM = (119, 0)


@register_objective("attr_mask")
class AttributeMasking(Objective):
    """Hides some nodes' attributes, which a linear layer must recover from those nodes' outputs."""

    paper = "Hu et al., ICLR 2020"
    modalities = ("molecule", "graph")
    why_not_others = "it needs nodes that differ in their attributes"

    class Options(Objective.Options):
        rate: float = Field(0.15, gt=0, lt=1)
        """The share of each graph's nodes that is hidden, plus one node."""

    def setup(self) -> None:
        self.decoder = nn.Linear(self.node_width, self.backbone.feature_width or MASK_ATOM[0])

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        hidden = pick_nodes(inputs, (inputs.sizes * self.options.rate).long() + 1)
        x, on_atoms = inputs.x, self.backbone.modality == "molecule"
        masked = torch.where(hidden[:, None], x.new_tensor(MASK_ATOM if on_atoms else 0), x)
        guesses = self.decoder(self.nodes(inputs._replace(x=masked))[hidden])
        if on_atoms:
            return F.cross_entropy(guesses, x[hidden, 0])
        if ((x != 0).sum(1) == 1).all():  # one-hot labels, whatever their scale
            return F.cross_entropy(guesses, x[hidden].abs().argmax(1))
        return F.mse_loss(guesses, x[hidden])
