from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.psp import feature_encoder
from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.method import Method, TrainingData
from graphprompt_bench.benchmark.core.options import LogRange
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.class_tokens import class_means
from graphprompt_bench.methods.common.eval_mode import eval_mode
from graphprompt_bench.methods.common.training_graph import TrainingGraph, whole_graph, why_too_large

MOST_CLASS_EDGES = 10_000_000


@register_method("psp")
class PSP(Method):
    """PSP: one new node for each class, whose learned edges from all nodes make it the class's prototype.

    Paper: "PSP: Pre-Training and Structure Prompt Tuning for Graph Neural Networks"
    <https://arxiv.org/abs/2310.17394>

        the edge from node i to class node k has the weight softmax_k(W_ik)
        logit_ik = MLP(x_i) . h_k / |h_k|

    A class node has the mean features of its training nodes, and sends no message. h_k is its embedding. W
    alone is trained, and starts as each node's mean cosine similarity to each class's training nodes. The
    frozen MLP comes from the `psp` objective.

    Shapes:
        W (N, K), for the N nodes of the graph that it trains on and K classes.
    """

    paper = "Ge et al., ECML PKDD 2024"
    taxonomy = "data: insertion"
    tasks = ("multiclass",)
    levels = ("node",)
    needs = ("readout",)
    needs_objective = "psp"
    search_space: ClassVar = {"prompt_lr": LogRange(1e-3, 1)}

    class Options(Method.Options):
        prompt_lr: PositiveFloat = 0.1
        """The learning rate of the class nodes' edges."""

    class_features: Tensor

    @classmethod
    def why_unable(cls, inputs: Inputs) -> str | None:
        return why_too_large(inputs, "psp")

    def build_head(self) -> nn.Module:
        return nn.Identity()

    def setup(self) -> None:
        self.graph = TrainingGraph("psp")
        self.mlp = feature_encoder(self.backbone.layers[0].width, self.backbone.node_width)
        self.mlp.requires_grad_(False).load_state_dict(self.backbone.pretext)
        self.edge_scores = nn.Parameter(torch.empty(0))
        self.register_buffer("class_features", torch.empty(0))

    @torch.no_grad()
    def prepare(self, data: TrainingData) -> None:
        graph = self.backbone.embed(whole_graph(data, "psp"))
        assert graph.targets is not None
        if (edge_count := len(graph.x) * self.task.outputs) > MOST_CLASS_EDGES:
            raise BenchmarkError(
                f"psp links every node to every class, and takes at most {MOST_CLASS_EDGES:,} such edges, "
                f"not {edge_count:,}."
            )
        self.graph.remember(graph)
        labelled = graph.targets[:, 0]
        self.class_features = class_means(self.task, graph.x[labelled], data.labels)
        unit = F.normalize(self.backbone.encode_nodes(graph)[0], dim=1)
        self.edge_scores = nn.Parameter(unit @ class_means(self.task, unit[labelled], data.labels).T)

    def input_graph(self, batch: GraphBatch) -> GraphBatch:
        self.graph.check(batch)
        x = torch.cat([batch.x, self.class_features])
        real_nodes, class_nodes = torch.arange(len(x), device=x.device).split(list(self.edge_scores.shape))
        with_class_nodes = batch._replace(x=x, ptr=batch.ptr.new_tensor([0, len(x)]))
        class_edges = torch.cartesian_prod(real_nodes, class_nodes).T
        return with_class_nodes.add_edges(class_edges, self.edge_scores.softmax(1).flatten())

    def prototypes(self, inputs: Any) -> Tensor:
        nodes, _ = self.backbone.encode_nodes(inputs, self)
        return F.normalize(nodes[-self.task.outputs :], dim=1)

    def represent(self, inputs: Any) -> Tensor:
        batch = self.backbone.embed(inputs)
        assert batch.targets is not None
        with eval_mode(self.mlp):
            return self.mlp(batch.x[batch.targets[:, 0]])

    def forward(self, inputs: Any) -> Tensor:
        return self.represent(inputs) @ self.prototypes(inputs).T
