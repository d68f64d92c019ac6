from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch, SingleGraph
from graphprompt_bench.benchmark.core.method import Method, TrainingData
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.training_graph import TrainingGraph, whole_graph, why_too_large

SHARPNESS = 6
MOST_NODES = 50_000  # the search for neighbours compares all pairs
SIMILARITIES_AT_ONCE = 2**24


@register_method("uniprompt")
class UniPrompt(Method):
    """UniPrompt: a k-NN graph of the features, with learned weights, is slowly fused into the graph.

    Paper: "One Prompt Fits All: Universal Graph Adaptation for Pretrained Models"
    <https://arxiv.org/abs/2509.22416>

        P_ij = ELU(6 w_ij - 6) + 1   for each of node i's k nearest nodes j by cosine, with w = 1 at first
        A_t  = tau stopgrad(A_(t-1)) + (1 - tau) P   in epoch t

    A_0 is the normalised adjacency. Our encoders normalise for themselves, so they are given D^1/2 A_t D^1/2,
    for the degrees D of the original graph with self-loops.

    Args:
        neighbours: k.
        retention: tau. With 1, this is `linear`.

    Shapes:
        w (N k,), for the N nodes of the graph that it trains on.
    """

    paper = "Huang et al., NeurIPS 2025"
    taxonomy = "data: insertion"
    levels = ("node",)
    search_space: ClassVar = Method.search_space | {
        "neighbours": [1, 10, 50],
        "retention": [0.99, 0.999, 0.9999, 0.99999],
    }

    class Options(Method.Options):
        neighbours: int = Field(50, ge=1, le=200)
        """The number of most similar nodes that each node sends a message to."""
        retention: float = Field(0.9999, ge=0, le=1)
        """The share of the fused graph that each epoch keeps. The rest is the prompt graph."""

    options: Options
    prompt_edges: Tensor
    fused_weights: Tensor  # what the epochs so far have added to each prompt edge
    original_share: Tensor  # tau^t

    @classmethod
    def why_unable(cls, inputs: Inputs) -> str | None:
        reason = _why_too_many(len(inputs.x)) if isinstance(inputs, SingleGraph) else None
        return reason or why_too_large(inputs, "uniprompt")

    def setup(self) -> None:
        self.graph = TrainingGraph("uniprompt")
        self.edge_scores = nn.Parameter(torch.empty(0))
        self.register_buffer("prompt_edges", torch.empty(0, dtype=torch.long))
        self.register_buffer("fused_weights", torch.empty(0))
        self.register_buffer("original_share", torch.ones(()))

    @torch.no_grad()
    def prepare(self, data: TrainingData) -> None:
        graph = self.backbone.embed(whole_graph(data, "uniprompt"))
        if reason := _why_too_many(len(graph.x)):
            raise BenchmarkError(reason)
        self.graph.remember(graph)
        self.prompt_edges = nearest_neighbour_edges(graph.x, self.options.neighbours)
        self.edge_scores = nn.Parameter(graph.x.new_ones(self.prompt_edges.shape[1]))
        self.fused_weights = torch.zeros_like(self.edge_scores)
        self.original_share.fill_(1)

    def prompt_weights(self) -> Tensor:
        return F.elu(SHARPNESS * (self.edge_scores - 1)) + 1

    @torch.no_grad()
    def before_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        self.fused_weights.lerp_(self.prompt_weights(), 1 - self.options.retention)
        self.original_share.mul_(self.options.retention)

    def input_graph(self, batch: GraphBatch) -> GraphBatch:
        self.graph.check(batch)
        # This epoch's share of P is in `fused_weights` already, so it adds only its gradient here.
        newest = (1 - self.options.retention) * self.prompt_weights()
        fused = self.fused_weights + (newest - newest.detach())
        degrees = batch.weights.new_ones(len(batch.x)).index_add(0, batch.edge_index[1], batch.weights)
        senders, receivers = self.prompt_edges
        faded = batch._replace(edge_weight=self.original_share * batch.weights)
        return faded.add_edges(self.prompt_edges, fused * (degrees[senders] * degrees[receivers]).sqrt())


def nearest_neighbour_edges(features: Tensor, k: int) -> Tensor:
    """Edges, (2, N k), from each node to the k others with the highest cosine similarity to it."""
    unit = F.normalize(features, dim=1)
    k = min(k, len(unit) - 1)
    nodes = torch.arange(len(unit), device=unit.device)
    nearest = []
    for chunk in nodes.split(max(1, SIMILARITIES_AT_ONCE // len(unit))):
        similarities = (unit[chunk] @ unit.T).scatter_(1, chunk[:, None], -torch.inf)
        nearest.append(similarities.topk(k).indices)
    return torch.stack([nodes.repeat_interleave(k), torch.cat(nearest).flatten()])


def _why_too_many(node_count: int) -> str | None:
    if node_count <= MOST_NODES:
        return None
    return f"uniprompt compares all pairs of nodes, and takes at most {MOST_NODES:,}, not {node_count:,}."
