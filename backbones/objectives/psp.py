import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_objective
from graphprompt_bench.benchmark.core.weights import State


@register_objective("psp")
class DualViewContrast(Objective):
    """PSP's pre-training: InfoNCE between the encoder and an MLP that sees no edges.

    Paper: "PSP: Pre-Training and Structure Prompt Tuning for Graph Neural Networks"
    <https://arxiv.org/abs/2310.17394>

        s_ij = cos(MLP(x_i), h_j) / tau
        loss = -mean_i (log softmax_j(s_ij)_i + log softmax_j(s_ji)_i) / 2

    The MLP is saved with the weights, for the `psp` method.

    Args:
        temperature: tau.
        contrasted: n.

    Shapes:
        x (n, F) and h (n, C), for n sampled nodes. The similarity matrix is (n, n).
    """

    paper = "Ge et al., ECML PKDD 2024"
    modalities = ("molecule", "graph")
    why_not_others = "it needs nodes that differ in their attributes"
    damages_inputs = False

    class Options(Objective.Options):
        temperature: PositiveFloat = 0.5
        """The InfoNCE temperature, by which cosine similarities are divided."""
        contrasted: int = Field(1024, ge=2, le=8192)
        """The maximum number of nodes that a step samples for the loss, which bounds its memory."""

    def setup(self) -> None:
        self.mlp = feature_encoder(self.backbone.layers[0].width, self.node_width)

    def pretext(self) -> State:
        return self.mlp.state_dict()

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        batch = self.backbone.embed(inputs)
        sampled = torch.randperm(len(batch.x))[: self.options.contrasted]
        from_features = F.normalize(self.mlp(batch.x[sampled]), dim=1)
        from_graph = F.normalize(self.nodes(batch)[sampled], dim=1)
        scores = from_features / self.options.temperature @ from_graph.T
        return -(scores.log_softmax(0) + scores.log_softmax(1)).diagonal().mean() / 2


def feature_encoder(feature_width: int, width: int) -> nn.Module:
    """PSP's MLP."""
    return nn.Sequential(
        nn.Linear(feature_width, width), nn.ReLU(), BatchNorm(width), nn.Dropout(0.5), nn.Linear(width, width)
    )
