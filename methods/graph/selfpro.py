from dataclasses import dataclass, field
from typing import ClassVar

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.graph.prototypes import Prototypes


@register_method("selfpro")
class SelfPro(Prototypes):
    """Self-Pro: tunes the projector that pre-training left, on embeddings with and without the edges.

    Paper: "Self-Pro: A Self-Prompt and Tuning Framework for Graph Neural Networks"
    <https://arxiv.org/abs/2310.10362>

        h       = READOUT((1 - p) f(A, X) + p f(I, X))
        logit_k = cos(g(h), g(c_k)) / tau

    g alone is trained, and starts as the projector of the `graphacl` objective. The prototype c_k is the
    mean h of class k's training samples.

    Args:
        edgeless_share: p. With 1, edges have no effect.
        temperature: tau.

    Shapes:
        g maps C -> C, for h (B, C).
    """

    paper = "Gong et al., ECML PKDD 2024"
    taxonomy = "representation: output"
    levels = ("graph", "node")
    needs = ("readout",)
    needs_objective = "graphacl"
    extra_hops = 0
    search_space: ClassVar = Method.search_space | {"edgeless_share": [0.0, 0.25, 0.5, 0.9, 1.0]}

    class Options(Prototypes.Options):
        edgeless_share: float = Field(0.25, ge=0, le=1)
        """The weight of the embedding without edges. The authors' code has 1 on citation graphs, else 0.9."""
        temperature: PositiveFloat = 0.8
        """The softmax temperature, by which cosine similarities are divided."""

    options: Options

    def setup(self) -> None:
        super().setup()
        self.projector = nn.Linear(self.backbone.node_width, self.backbone.node_width)
        self.projector.load_state_dict(self.backbone.pretext)
        self.own_readout = EdgelessMixture(self.options.edgeless_share, self.backbone)

    @property
    def head_only(self) -> bool:
        return True

    def after_mean(self, features: Tensor) -> Tensor:
        return self.projector(features)


@dataclass(frozen=True)
class EdgelessMixture:
    """The readout h. Equal shares compare equal, so that runs on the same weights encode only once."""

    share: float
    backbone: Backbone = field(compare=False)

    def __call__(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        no_edge = torch.zeros_like(batch.edge_index[0], dtype=torch.bool)
        edgeless, _ = self.backbone.encode_nodes(batch.keep_edges(no_edge))
        mixed = nodes.lerp(edgeless, self.share)
        return batch.mean_pool @ mixed if batch.targets is None else mixed[batch.targets[:, 0]]
