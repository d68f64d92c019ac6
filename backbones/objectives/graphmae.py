import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.augmentations import (
    pick_nodes,
    shuffle_features,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

ATOM_TYPES, SWAPPED_SHARE = 119, 0.05


@register_objective("graphmae")
class GraphMAE(Objective):
    """Masks nodes, encodes, masks them again, and has a graph layer rebuild their features' direction."""

    paper = "Hou et al., KDD 2022"
    modalities = ("molecule", "graph")
    why_not_others = "it needs nodes that differ in their attributes"

    class Options(Objective.Options):
        rate: float | None = Field(None, gt=0, lt=1)
        """The share of nodes masked, if not 0.5, or 0.25 on molecules."""
        gamma: PositiveFloat | None = None
        """The power of the cosine error, if not 3, or 1 on molecules."""

    def setup(self) -> None:
        rate, gamma = (0.25, 1) if self.backbone.modality == "molecule" else (0.5, 3)
        self.rate, self.gamma = self.options.rate or rate, self.options.gamma or gamma
        self.token = nn.Parameter(torch.zeros(self.backbone.layers[0].width))
        self.project = nn.Linear(self.node_width, self.node_width, bias=False)
        self.decoder = nn.Linear(self.node_width, self.backbone.feature_width or ATOM_TYPES)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        batch = self.backbone.embed(inputs)
        masked = pick_nodes(batch, (batch.sizes * self.rate).ceil().long())
        swapped = torch.rand_like(batch.x[:, :1]) < SWAPPED_SHARE
        stand_ins = torch.where(swapped, shuffle_features(batch).x, self.token)
        codes = self.project(self.nodes(batch._replace(x=torch.where(masked[:, None], stand_ins, batch.x))))
        adjacency = batch.adjacency
        heard = adjacency @ (codes * ~masked[:, None]) / (1 + adjacency @ torch.ones_like(codes[:, :1]))
        truth = inputs.x[masked]
        truth = truth if self.backbone.feature_width else F.one_hot(truth[:, 0], ATOM_TYPES).float()
        return (
            (1 - F.cosine_similarity(self.decoder(heard[masked]), truth)).clamp(min=0).pow(self.gamma).mean()
        )
