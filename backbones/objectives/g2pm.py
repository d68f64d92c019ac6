import math
from copy import deepcopy

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.g2pm.encoder import WalkTransformer
from graphprompt_bench.backbones.gnn.g2pm.layers import Block
from graphprompt_bench.backbones.gnn.g2pm.walks import NO_EDGE, Walks, fresh_draws, walk
from graphprompt_bench.backbones.objectives.moving_average import follow
from graphprompt_bench.benchmark.core.errors import MismatchError
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("g2pm")
class MaskedWalks(Objective):
    """G2PM: from a few corrupted random walks, predicts a teacher's embeddings of a sample's other walks.

    Paper: "Scalable Graph Generative Modeling via Substructure Sequences"
    <https://arxiv.org/abs/2505.16130>

        t    = teacher(all walks)
        p    = W decoder([f(corrupt(visible walks)), mask tokens])
        loss = mean over masked walks i of (p_i - t_i)^2

    f is the `g2pm` backbone, and the teacher a moving average of it. A step zeroes either rows or columns of
    the features, and either blanks or replaces nodes of the walks.

    Args:
        visible_walks, masked_walks: V and M, for each sample.
        feature_rate, walk_rate: The strengths of the two corruptions.
        target_decay: Of the moving average.
        sampled_nodes: B, on one large graph.

    Shapes:
        t (B, V + M, C). Tokens have no positions, so a sample's M predictions are the same, (B, 1, C).
    """

    paper = "Wang et al., 2025"
    modalities = ("molecule", "graph")
    why_not_others = "its walks need nodes that differ in their attributes"

    class Options(Objective.Options):
        visible_walks: int = Field(4, ge=1, le=128)
        """The walks of a sample that the encoder sees. The authors' code has 16."""
        masked_walks: int = Field(12, ge=1, le=512)
        """The walks of a sample that only the teacher sees. The authors' code has 112."""
        feature_rate: float = Field(0.7, ge=0, lt=1)
        """The probability that a row, or a column, of the features is zeroed."""
        walk_rate: float = Field(0.3, ge=0, lt=1)
        """The probability that a node of a visible walk is blanked, or replaced by a random one."""
        target_decay: float = Field(0.999, ge=0, le=1)
        """The share of the teacher's weights that a step keeps. The rest is the trained encoder's."""
        sampled_nodes: int = Field(64, ge=1, le=4096)
        """On one large graph, the number of nodes that a step takes as its samples."""

    backbone: WalkTransformer

    def setup(self) -> None:
        if not isinstance(self.backbone, WalkTransformer):
            raise MismatchError("The objective g2pm masks random walks, which only the backbone g2pm reads.")
        width = self.backbone.width
        self.teacher = deepcopy(self.backbone).requires_grad_(False)
        self.teacher.dropout = 0
        self.mask_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.decoder = Block(width)
        self.projection = nn.Linear(width, width)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        if self.training:
            follow(self.teacher, self.backbone, self.options.target_decay)
        if len(inputs.sizes) == 1:  # one graph, whose samples are its nodes
            nodes = torch.randperm(len(inputs.x), device=inputs.x.device)[: self.options.sampled_nodes]
            inputs = inputs._replace(targets=nodes[:, None])
        visible = self.options.visible_walks
        walks = walk(inputs, fresh_draws(inputs, visible + self.options.masked_walks))
        with torch.no_grad():
            targets = self.teacher.encode_walks(*self.teacher.visits(self.teacher.embed(inputs), walks))
        seen = self.corrupt(self.backbone.embed(inputs), Walks(*(own[:, :visible] for own in walks)))
        prediction = self.predict(self.backbone.encode_walks(*self.backbone.visits(*seen)))
        return (prediction - targets[:, visible:]).square().mean()

    def corrupt(self, batch: GraphBatch, walks: Walks) -> tuple[GraphBatch, Walks]:
        """The batch gains a last row of zeros, which is the blank node."""
        by_rows, blanks = (torch.rand(2) < 0.5).tolist()
        draws = torch.rand_like(batch.x[:, :1] if by_rows else batch.x[:1])
        x = F.pad(batch.x * (draws >= self.options.feature_rate), (0, 0, 0, 1))
        changed = torch.rand(walks.nodes.shape, device=x.device) < self.options.walk_rate
        substitutes = len(batch.x) if blanks else torch.randint_like(walks.nodes, len(batch.x))
        nodes = torch.where(changed, substitutes, walks.nodes)
        return batch._replace(x=x), Walks(nodes, walks.edges.masked_fill(changed, NO_EDGE))

    def predict(self, encoded: Tensor) -> Tensor:
        """From the visible walks' outputs, (B, V, C), to what each mask token predicts, (B, 1, C)."""
        tokens = torch.cat([encoded, self.mask_token.expand(len(encoded), -1, -1)], dim=1)
        # M equal keys get as much attention as one whose logit is higher by log M.
        key_bias = F.pad(
            encoded.new_zeros(1, encoded.shape[1]), (0, 1), value=math.log(self.options.masked_walks)
        )
        return self.projection(self.decoder(tokens, key_bias=key_bias)[:, -1:])
