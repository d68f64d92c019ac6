from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.method import Batch, TrainingData
from graphprompt_bench.benchmark.core.options import LogRange
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.benchmark.core.sites import Layer, Prompt
from graphprompt_bench.methods.common.class_tokens import class_scores
from graphprompt_bench.methods.common.low_rank import LowRankFactors, adapted
from graphprompt_bench.methods.common.training_graph import TrainingGraph, whole_graph
from graphprompt_bench.methods.graph.prototypes import Prototypes

READOUT_HOPS = 2


@register_method("dagprompt")
class DAGPrompT(Prototypes):
    """DAGPrompT: low-rank adapters in the encoder, and a prompt and class prototypes for each of its layers.

    Paper: "Pushing the Limits of Graph Prompting with a Distribution-aware Graph Prompt Tuning Approach"
    <https://arxiv.org/abs/2501.15142>

        W'    = W + B A / r   for each linear map, with B = 0 at first
        s_l   = p_l * READOUT(h_l)   for the input h_0 and each layer's output h_l
        z_lk  = cos(s_l, c_lk + o_lk) / tau
        logit = sum_l gamma_l z_l,   with gamma_l = alpha (1 - alpha)^l at first
        loss  = sum_l CE(z_l) + CE(logit)

    c_lk is the mean s_l of class k's training samples, and o_lk a learned offset. The last term trains gamma
    and nothing else. READOUT is a graph's mean, or for a node two rounds of averaging with its neighbours.

    Args:
        rank: r.
        layer_decay: alpha. With 1, only the input features count.
        edge_weights: Adds a parameter for each edge.
        temperature: tau.

    Shapes:
        p_l (C_l,) and o_l (K, C_l), for K classes. A (r, C_in) and B (C_out, r).
    """

    paper = "Chen et al., WWW 2025"
    taxonomy = "representation: hidden"
    needs = ("nodes", "readout")
    search_space: ClassVar = {
        "prompt_lr": LogRange(1e-5, 1e-2),
        "rank": [8, 16],
        "layer_decay": [0.1, 0.3, 0.5, 0.7, 0.9],
    }

    class Options(Prototypes.Options):
        rank: PositiveInt = 16
        """The rank of each adapter."""
        layer_decay: float = Field(0.5, gt=0, le=1)
        """The share by which each layer's first weight in the prediction is less than the one before."""
        edge_weights: bool = False
        """Also learn a weight for each edge of one large graph, as the source does on the WebKB graphs."""

    options: Options
    first_gammas: Tensor

    @property
    def extra_hops(self) -> int | None:  # type: ignore[override]
        """Edge weights are found by their nodes' numbers in the whole graph."""
        return None if self.options.edge_weights else READOUT_HOPS

    def setup(self) -> None:
        super().setup()
        self.widths = [*(layer.width for layer in self.backbone.layers), self.backbone.node_width]
        maps = self.backbone.linear_maps().values()
        self.factors = nn.ModuleList(LowRankFactors(layer.weight, self.options.rank) for layer in maps)
        self.edge_weights = EdgeWeights() if self.options.edge_weights else None
        # The layers' prompts lie side by side, and so do their offsets.
        self.prompts = nn.Parameter(torch.ones(sum(self.widths)))
        classes = (self.task.outputs,) if self.task.kind == "multiclass" else (self.task.outputs, 2)
        self.offsets = nn.Parameter(torch.zeros(*classes, sum(self.widths)))
        decay = self.options.layer_decay
        self.register_buffer("first_gammas", decay * (1 - decay) ** torch.arange(len(self.widths)))
        self.log_gamma_factors = nn.Parameter(torch.zeros(len(self.widths)))

    def prepare(self, data: TrainingData) -> None:
        if self.edge_weights is not None and not len(self.edge_weights.keys):
            self.edge_weights.create(whole_graph(data, EdgeWeights.NAME))
        super().prepare(data)

    def represent(self, inputs: Any) -> Tensor:
        """Every layer's readout, side by side, before the prompts."""
        batch = GraphBatch.of(inputs)
        weighted = batch if self.edge_weights is None else self.edge_weights(batch)
        recorder = LayerInputs()
        with adapted(self.backbone.linear_maps().values(), self.factors, 1 / self.options.rank):
            last, _ = self.backbone.encode_nodes(weighted, recorder)
        return torch.cat([neighbourhood_mean(nodes, batch) for nodes in (*recorder.seen, last)], dim=1)

    def layer_logits(self, features: Tensor) -> Tensor:
        """z, (B, outputs, layers)."""
        samples = (self.prompts * features).split(self.widths, dim=-1)
        prototypes = (self.prompts * self.means + self.offsets).split(self.widths, dim=-1)
        cosines = [
            F.normalize(own, dim=-1) @ class_scores(self.task, F.normalize(classes, dim=-1)).T
            for own, classes in zip(samples, prototypes, strict=True)
        ]
        return torch.stack(cosines, dim=-1) / self.options.temperature

    def gammas(self) -> Tensor:
        return self.first_gammas * self.log_gamma_factors.exp()

    def classify(self, features: Tensor) -> Tensor:
        return self.layer_logits(features) @ self.gammas()

    def training_step(self, batch: Batch) -> Tensor:
        logits = self.layer_logits(self.represent(batch.inputs))
        predictions = [*logits.unbind(-1), logits.detach() @ self.gammas()]
        return torch.stack([self.batch_loss(own, batch) for own in predictions]).sum()


class LayerInputs(Prompt):
    """Changes nothing, and keeps each layer's input."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[Tensor] = []

    def nodes(self, features: Tensor, layer: Layer) -> Tensor:
        self.seen.append(features)
        return features


class EdgeWeights(nn.Module):
    """A learned factor on each edge of the training graph, from 1. Any other edge keeps its weight."""

    NAME = "dagprompt with edge_weights"
    keys: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.graph = TrainingGraph(self.NAME)
        self.register_buffer("keys", torch.empty(0, dtype=torch.long))
        self.factors = nn.Parameter(torch.empty(0))

    def create(self, graph: GraphBatch) -> None:
        self.graph.remember(graph)
        # The last key is greater than any edge's, so that every search ends at some key.
        self.keys = F.pad(_edge_keys(graph).unique(), (0, 1), value=len(graph.x) ** 2)
        self.factors = nn.Parameter(graph.weights.new_ones(len(self.keys)))

    def forward(self, batch: GraphBatch) -> GraphBatch:
        self.graph.check(batch)
        keys = _edge_keys(batch)
        places = torch.searchsorted(self.keys, keys)
        factors = self.factors[places].clamp(min=0).where(self.keys[places] == keys, 1)
        return batch._replace(edge_weight=batch.weights * factors)


def _edge_keys(batch: GraphBatch) -> Tensor:
    return batch.edge_index[0] * len(batch.x) + batch.edge_index[1]


def neighbourhood_mean(nodes: Tensor, batch: GraphBatch) -> Tensor:
    """READOUT. A link's is the product of its two nodes'."""
    if batch.targets is None:
        return batch.mean_pool @ nodes
    adjacency = batch.adjacency
    sizes = 1 + adjacency @ nodes.new_ones(len(nodes), 1)
    for _ in range(READOUT_HOPS):
        nodes = (nodes + adjacency @ nodes) / sizes
    return nodes[batch.targets].prod(1)
