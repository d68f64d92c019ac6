import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.augmentations import (
    drop_columns,
    drop_edges,
)
from graphprompt_bench.backbones.objectives.losses import (
    node_contrast,
    projector,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("grace")
class GRACE(Objective):
    """Each node must find itself across two views that lack different edges and features."""

    paper = "Zhu et al., 2020"

    class Options(Objective.Options):
        first_edge_drop: float = Field(0.2, ge=0, lt=1)
        """The chance that the first view drops an edge."""
        second_edge_drop: float = Field(0.4, ge=0, lt=1)
        """Likewise for the second."""
        first_feature_drop: float = Field(0.3, ge=0, lt=1)
        """The chance that the first view zeroes a feature of all nodes."""
        second_feature_drop: float = Field(0.4, ge=0, lt=1)
        """Likewise for the second."""
        temperature: PositiveFloat = 0.4
        """What cosines are divided by."""
        contrasted: int = Field(1024, ge=2, le=8192)
        """The most nodes that a step contrasts. They are drawn at random, which bounds the loss's memory."""

    def setup(self) -> None:
        self.project = projector(self.node_width, nn.ELU)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        return self.contrast(*map(self.nodes, self.views(self.backbone.embed(inputs))))

    def views(self, batch: GraphBatch) -> tuple[GraphBatch, GraphBatch]:
        options = self.options
        return (
            self.view(batch, options.first_edge_drop, options.first_feature_drop),
            self.view(batch, options.second_edge_drop, options.second_feature_drop),
        )

    def view(self, batch: GraphBatch, edge_drop: float, feature_drop: float) -> GraphBatch:
        return drop_columns(drop_edges(batch, edge_drop), feature_drop)

    def contrast(self, first: Tensor, second: Tensor) -> Tensor:
        drawn = torch.randperm(len(first))[: self.options.contrasted]
        return node_contrast(
            self.project(first[drawn]), self.project(second[drawn]), self.options.temperature
        )
