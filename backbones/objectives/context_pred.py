import torch
from pydantic import PositiveInt
from torch import Tensor

from graphprompt_bench.backbones.objectives.augmentations import (
    pick_nodes,
)
from graphprompt_bench.backbones.objectives.losses import (
    binary_contrast,
    dots,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("context_pred")
class ContextPrediction(Objective):
    """A node's neighbourhood must match the ring around it, as a second encoder sees that, and no other."""

    paper = "Hu et al., ICLR 2020"
    needs_many_graphs = True

    class Options(Objective.Options):
        ring: PositiveInt = 3
        """The ring's width in hops, which is also the second encoder's depth."""

    def setup(self) -> None:
        self.context_encoder = self.second_encoder(self.options.ring)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        reach = len(self.backbone.layers)
        hops = hops_from(inputs, pick_nodes(inputs, torch.ones_like(inputs.sizes)), reach + self.options.ring)
        inner, ring = hops <= reach, (hops >= reach) & (hops < reach + self.options.ring)
        centres = self.nodes(inputs.keep_nodes(inner))[hops[inner] == 0]
        # The nodes exactly `reach` away are in both parts, and stand for the ring.
        shared = inputs.keep_nodes(hops == reach)
        if (has_ring := shared.sizes > 0).sum() < 2:
            return 0 * centres.sum()
        around = self.context_encoder.encode_nodes(inputs.keep_nodes(ring))[0][hops[ring] == reach]
        centres, contexts = centres[has_ring], (shared.mean_pool @ around)[has_ring]
        return binary_contrast(
            dots(self.backbone, centres, contexts), dots(self.backbone, centres, contexts.roll(-1, 0))
        )


def hops_from(batch: GraphBatch, starts: Tensor, limit: int) -> Tensor:
    """Each node's distance from a mask of nodes, or `limit` if that is less."""
    reached, adjacency = starts[:, None], batch.adjacency
    hops = torch.zeros_like(starts, dtype=torch.long)
    for _ in range(limit):
        hops += ~reached[:, 0]
        reached = reached | (adjacency @ reached.float() > 0)
    return hops
