from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.method import Batch, Method, TrainingData
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.training_graph import whole_graph
from graphprompt_bench.methods.graph.gpf import SharedOffset
from graphprompt_bench.methods.graph.gpf_plus import AttentiveOffset
from graphprompt_bench.methods.graph.gpromptshield.pseudo_labels import pseudo_label

VALUES_AT_ONCE = 2**18
# Glorot's start suits features this large, such as bags of words. Beside smaller ones it would decide which
# edges are pruned.
FULL_START_NORM = 4


@register_method("gpromptshield")
class GPromptShield(Method):
    """GPromptShield: feature prompts for the nodes that attacks favour, and pruning of suspect edges.

    Paper: "GPromptShield: Elevating Resilience in Graph Prompt Tuning Against Adversarial Attacks"
    <https://openreview.net/forum?id=yCN4yI6zhH>

        x_i' = x_i + the mean of p_g over node i's groups g
        an edge is dropped if cos(x_i', x_j') < t
        loss = CE + a MSE(h_i, h_j) + b sum_g KL(softmax(mean h outside g) || softmax(mean h in g)) / C
                  + c |cos(p_g, p_g') - Jaccard(g, g')|_F

    The groups are the nodes unlike their neighbours, the nodes of low degree, and all others. The MSE is over
    all edges, dropped ones too. The KL terms are those of the first two groups.

    Args:
        low_similarity, low_degree: Define the first two groups.
        bases: With more than 1, each p_g is a `gpf_plus` prompt, and the last term is left out.
        prune_below: t.
        smoothness_weight, alignment_weight, overlap_weight: a, b and c.
        pseudo_labels: The paper's second strategy, which adds nodes to CE.

    Shapes:
        p_g (1, F), for embedded node features x (N, F) and embeddings h (N, C).
    """

    paper = "Song et al., ICLR 2025"
    taxonomy = "data: features"
    needs = ("readout",)
    search_space: ClassVar = Method.search_space | {
        "prune_below": [-1.0, 0.1, 0.15, 0.2, 0.3, 0.5],
        "low_similarity": [0.1, 0.2, 0.4],
        "alignment_weight": [0.0, 0.3, 0.8],
    }

    class Options(Method.Options):
        low_similarity: float | None = Field(0.2, ge=-1, le=1)
        """One group has the nodes whose mean cosine similarity to their neighbours is at most this."""
        low_degree: NonNegativeInt | None = 2
        """One group has the nodes of at most this degree."""
        bases: PositiveInt = 1
        """The number of basis vectors in each group's prompt."""
        prune_below: float = Field(0.15, ge=-1, le=1)
        """Drop the edges whose prompted endpoints have a lower cosine similarity. -1 keeps all."""
        smoothness_weight: NonNegativeFloat = 0.1
        """The weight of the loss that draws neighbours' embeddings together."""
        alignment_weight: NonNegativeFloat = 0.3
        """The weight of the loss that draws a group's mean embedding to that of all other nodes."""
        overlap_weight: NonNegativeFloat = 0.2
        """The weight of the loss that makes two groups' prompts as similar as the groups are."""
        pseudo_labels: NonNegativeInt = 0
        """Also train on this many nodes of each class that an MLP labels by features. The source has 80."""

    options: Options
    pseudo_nodes: Tensor
    pseudo_classes: Tensor

    def setup(self) -> None:
        options = self.options
        self.own_readout = self.backbone.read_out  # as in `training_step`, and never a class token
        width = self.backbone.layers[0].width
        group_count = 1 + sum(limit is not None for limit in (options.low_similarity, options.low_degree))
        self.offsets = nn.ModuleList(
            SharedOffset(width) if options.bases == 1 else AttentiveOffset(width, options.bases)
            for _ in range(group_count)
        )
        for name in ("pseudo_nodes", "pseudo_classes"):
            self.register_buffer(name, torch.empty(0, dtype=torch.long), persistent=False)

    def prepare(self, data: TrainingData) -> None:
        self._shrink_start(data)
        if self.options.pseudo_labels:
            self._find_pseudo_labels(data)

    @torch.no_grad()
    def _shrink_start(self, data: TrainingData) -> None:
        inputs, _ = next(data.batches())
        feature_norm = self.backbone.embed(inputs).x.square().sum(1).mean().sqrt()
        for offset in self.offsets:
            vectors = offset.get_parameter("vector" if self.options.bases == 1 else "bases")
            vectors.mul_((feature_norm / FULL_START_NORM).clamp(max=1))

    def _find_pseudo_labels(self, data: TrainingData) -> None:
        if (self.task.level, self.task.kind) != ("node", "multiclass"):
            raise BenchmarkError("pseudo_labels needs a task with one class for each node of a graph.")
        graph = whole_graph(data, "gpromptshield with pseudo_labels")
        assert graph.targets is not None
        self.pseudo_nodes, self.pseudo_classes = pseudo_label(
            graph.x, graph.targets[:, 0], data.labels, self.task.outputs, self.options.pseudo_labels
        )

    @torch.no_grad()
    def groups(self, batch: GraphBatch) -> Tensor:
        """(N, groups): 1 where a node is in a group. The last has the nodes that are in no other."""
        adjacency = batch.adjacency
        degrees = (adjacency @ batch.x.new_ones(len(batch.x), 1))[:, 0]
        members = []
        if self.options.low_similarity is not None:
            unit = F.normalize(batch.x, dim=1)
            mean_similarity = torch.linalg.vecdot(unit, adjacency @ unit) / degrees
            members.append((degrees > 0) & (mean_similarity <= self.options.low_similarity))
        if self.options.low_degree is not None:
            members.append(degrees <= self.options.low_degree)
        others = sum(members, torch.zeros_like(degrees)) == 0
        return torch.stack([*members, others], dim=1).to(batch.x.dtype)

    def input_offsets(self, batch: GraphBatch) -> Tensor:
        return self.mixed_offsets(batch.x, self.groups(batch))

    def mixed_offsets(self, features: Tensor, groups: Tensor) -> Tensor:
        shares = groups / groups.sum(1, keepdim=True)
        offsets = [offset(features) for offset in self.offsets]
        if self.options.bases == 1:
            return shares @ torch.cat(offsets)
        return torch.einsum("ng,gnf->nf", shares, torch.stack(offsets))

    def shielded(self, batch: GraphBatch, groups: Tensor) -> GraphBatch:
        """The graph with its prompts added and its suspect edges dropped."""
        batch = batch._replace(x=batch.x + self.mixed_offsets(batch.x, groups))
        return batch.keep_edges(edge_cosines(batch) >= self.options.prune_below)

    def input_graph(self, batch: GraphBatch) -> GraphBatch:
        return self.shielded(batch, self.groups(batch))

    def training_step(self, batch: Batch) -> Tensor:
        graph = self.backbone.embed(batch.inputs)
        groups = self.groups(graph)
        nodes, _ = self.backbone.encode_nodes(self.shielded(graph, groups))
        features = self.backbone.read_out(nodes, graph)
        if len(self.pseudo_nodes):
            features = torch.cat([features, nodes[self.pseudo_nodes]])
            batch = batch._replace(labels=torch.cat([batch.labels, self.pseudo_classes]))
        loss = self.batch_loss(self.classify(features), batch)
        loss = loss + self.options.smoothness_weight * smoothness_loss(nodes, graph)
        loss = loss + self.options.alignment_weight * alignment_loss(nodes, groups[:, :-1])
        if self.options.bases == 1:
            prompts = torch.cat([offset(graph.x) for offset in self.offsets])
            loss = loss + self.options.overlap_weight * overlap_loss(prompts, groups)
        return loss


@torch.no_grad()
def edge_cosines(batch: GraphBatch) -> Tensor:
    """A few edges at a time, since features for every edge can be far larger than the graph."""
    unit = F.normalize(batch.x, dim=1)
    chunks = batch.edge_index.split(max(1, VALUES_AT_ONCE // unit.shape[1]), dim=1)
    cosines = [
        torch.linalg.vecdot(unit.index_select(0, senders), unit.index_select(0, receivers))
        for senders, receivers in chunks
    ]
    return torch.cat(cosines).clamp(-1, 1)


def smoothness_loss(nodes: Tensor, batch: GraphBatch) -> Tensor:
    """The mean squared difference between edges' endpoints, without a row for each edge."""
    squares = nodes.square().sum(1)[batch.edge_index].sum(0) @ batch.weights
    products = (nodes * (batch.adjacency @ nodes)).sum()
    return (squares - 2 * products) / (batch.weights.sum().clamp(min=1e-12) * nodes.shape[1])


def alignment_loss(nodes: Tensor, groups: Tensor) -> Tensor:
    """The sum of the groups' KL terms. A group with no node, or with every node, has none."""
    sizes = groups.sum(0)
    inside = F.normalize(groups, p=1, dim=0).T @ nodes
    outside = F.normalize(1 - groups, p=1, dim=0).T @ nodes
    terms = F.kl_div(inside.log_softmax(1), outside.log_softmax(1), reduction="none", log_target=True)
    return (terms.mean(1) * ((sizes > 0) & (sizes < len(nodes)))).sum()


def overlap_loss(prompts: Tensor, groups: Tensor) -> Tensor:
    """The distance between the prompts' cosine similarities and their groups' Jaccard indices."""
    shared = groups.T @ groups
    sizes = shared.diagonal()
    jaccard = shared / (sizes + sizes[:, None] - shared).clamp(min=1)
    unit = F.normalize(prompts, dim=1)
    is_pair = 1 - torch.eye(len(unit), device=unit.device)
    return torch.linalg.vector_norm((unit @ unit.T - jaccard) * is_pair)
