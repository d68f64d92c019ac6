import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor

from graphprompt_bench.backbones.objectives.augmentations import (
    shuffle_features,
)
from graphprompt_bench.backbones.objectives.losses import (
    SummaryScorer,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

LONGEST_WALK = 40


@register_objective("mvgrl")
class MVGRL(Objective):
    """DGI between a graph and its diffusion: nodes of either view must fit the other view's summary."""

    paper = "Hassani and Khasahmadi, ICML 2020"

    class Options(Objective.Options):
        restart: float = Field(0.2, ge=0.1, lt=1)
        """Alpha, personalised PageRank's chance of stopping at each step."""
        walks: PositiveInt = 8
        """The walks from each node that estimate the diffusion at each step."""

    def setup(self) -> None:
        self.diffusion_encoder = self.second_encoder(len(self.backbone.layers))
        self.scorer = SummaryScorer(self.node_width)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        diffused, shuffled = (
            diffusion(inputs, self.options.restart, self.options.walks),
            shuffle_features(inputs),
        )
        local, local_fake = self.nodes(inputs), self.nodes(shuffled)
        wide, wide_fake = (
            self.diffusion_encoder.encode_nodes(diffused._replace(x=x))[0] for x in (inputs.x, shuffled.x)
        )
        contrast = self.scorer.contrast
        return contrast(local, local_fake, wide, inputs) + contrast(wide, wide_fake, local, inputs)


def diffusion(batch: GraphBatch, restart: float, walks: int) -> GraphBatch:
    """Each node hears where its walks stop, which estimates personalised PageRank without a dense inverse."""
    device, receivers = batch.x.device, batch.edge_index[1]
    senders = F.pad(batch.edge_index[0, receivers.argsort()], (0, 1))
    degrees = receivers.bincount(minlength=len(batch.x))
    firsts, origins = degrees.cumsum(0) - degrees, torch.arange(len(batch.x), device=device).repeat(walks)
    places, walking = origins.clone(), torch.arange(len(origins), device=device)
    for _ in range(LONGEST_WALK):
        walking = walking[
            (torch.rand(len(walking), device=device) >= restart) & (degrees[places[walking]] > 0)
        ]
        here = places[walking]
        places[walking] = senders[firsts[here] + torch.randint_like(here, 2**62) % degrees[here]]
    bare = batch.keep_edges(torch.zeros_like(receivers, dtype=torch.bool))
    return bare.add_edges(torch.stack([places, origins]), torch.full(origins.shape, 1 / walks, device=device))
