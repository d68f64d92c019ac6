from copy import deepcopy

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.convolutions import BOND_DIRECTIONS, BOND_TYPES, edge_features
from graphprompt_bench.backbones.objectives.augmentations import mask_features, sample_non_edges
from graphprompt_bench.backbones.objectives.gft.codebook import Codebook, straight_through
from graphprompt_bench.backbones.objectives.graphmae import ATOM_TYPES
from graphprompt_bench.backbones.objectives.losses import binary_contrast, mean
from graphprompt_bench.backbones.objectives.moving_average import follow
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.ops.graph_ops import undirected
from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_objective
from graphprompt_bench.benchmark.core.weights import State

SCORED_EDGES = 0.1  # as a share of all


@register_objective("gft")
class TreeVocabulary(Objective):
    """GFT: quantises each node's embedding with a codebook, and reconstructs the graph from the codes.

    Paper: "GFT: Graph Foundation Model with Transferable Tree Vocabulary"
    <https://arxiv.org/abs/2411.06070>

        u_h  = normalise(P_h standardise(f(corrupted graph)))   for each head h
        c_h  = the code of head h that is nearest to u_h
        q    = W [c_1, ..., c_H]
        loss = 100 MSE(features) + 10 BCE(links) + 100 MSE(bonds) + (1 - cos(W_t q, teacher(graph)))
               + 10 MSE(u, c) + overlap(codes)

    The first four terms decode q against the clean graph, and their gradient passes straight from c to u. The
    teacher is a moving average of f. P and the codes are saved with the weights, for the `gft` method.

    Args:
        heads, codes: H, and the K codes of each.
        drop_rate: Of edges and of feature columns.
        target_decay: Of the moving average.
        feature_weight, link_weight, teacher_weight, commitment_weight: As in the equation.

    Shapes:
        u and c (N, H, C), the codebook (H, K, C), and q (N, C).
    """

    paper = "Wang et al., NeurIPS 2024"
    modalities = ("molecule", "graph")
    why_not_others = "it needs nodes that differ in their attributes"

    class Options(Objective.Options):
        heads: int = Field(4, ge=1, le=32)
        """The number of codes that describe a node, each from a codebook of its own."""
        codes: int = Field(128, ge=2, le=8192)
        """The size of each head's codebook."""
        drop_rate: float = Field(0.2, ge=0, lt=1)
        """The probability that an edge is dropped, and that a column of the features is zeroed."""
        target_decay: float = Field(0.99, ge=0, le=1)
        """The share of the teacher's weights that a step keeps. The rest is the trained encoder's."""
        feature_weight: NonNegativeFloat = 100.0
        """The weight of reconstructing the nodes' features, and a molecule's bonds."""
        link_weight: NonNegativeFloat = 10.0
        """The weight of telling edges from non-edges. The authors' 0.01 is too little for bags of words."""
        teacher_weight: NonNegativeFloat = 1.0
        """The weight of predicting the teacher's embeddings."""
        commitment_weight: NonNegativeFloat = 10.0
        """The weight that draws each head's input and its code together."""

    def setup(self) -> None:
        width, heads = self.node_width, self.options.heads
        self.teacher = deepcopy(self.backbone).requires_grad_(False)
        # The authors' encoder ends in a batch norm. Without one, all nodes start out near the same code.
        self.standardise = BatchNorm(width).requires_grad_(False)
        self.standardise_teacher = BatchNorm(width).requires_grad_(False)
        self.codebook = Codebook(width, heads, self.options.codes)
        self.merge = nn.Linear(heads * width, width)
        self.feature_decoder = nn.Linear(width, self.backbone.feature_width or ATOM_TYPES)
        self.link_decoder = nn.Linear(width, width)
        self.teacher_decoder = nn.Linear(width, width)
        if self.backbone.modality == "molecule":
            self.bond_decoder = nn.Linear(2 * width, BOND_TYPES + BOND_DIRECTIONS)

    def pretext(self) -> State:
        """The codebook, with the standardisation folded into its projection."""
        state, norm = self.codebook.state_dict(), self.standardise
        assert norm.running_mean is not None and norm.running_var is not None
        weight = state["projection.weight"] * (norm.running_var + norm.eps).rsqrt()
        bias = state["projection.bias"] - weight @ norm.running_mean
        return state | {"projection.weight": weight, "projection.bias": bias}

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        if self.training:
            follow(self.teacher, self.backbone, self.options.target_decay)
        queries = self.codebook.queries(self.standardise(self.nodes(self.corrupt(inputs))))
        codes = self.codebook.nearest(queries)
        quantised = linear(straight_through(queries, codes).flatten(1), self.merge)
        commitment = self.options.commitment_weight * F.mse_loss(queries, codes)
        return self.reconstruction_loss(quantised, inputs) + commitment + self.codebook.overlap()

    def corrupt(self, inputs: GraphBatch) -> GraphBatch:
        """An edge is dropped in both directions at once."""
        batch = mask_features(self.backbone.embed(inputs), self.options.drop_rate)
        _, pair_of_edge = undirected(batch)
        return batch.keep_edges(torch.rand_like(batch.weights)[pair_of_edge] >= self.options.drop_rate)

    def reconstruction_loss(self, quantised: Tensor, clean: GraphBatch) -> Tensor:
        options, edge_count = self.options, clean.edge_index.shape[1]
        scored = torch.randperm(edge_count, device=quantised.device)[: max(1, int(SCORED_EDGES * edge_count))]
        edges = clean.edge_index[:, scored]
        with torch.no_grad():
            targets = self.standardise_teacher(self.teacher.encode_nodes(clean)[0])
        agreement = F.cosine_similarity(linear(quantised, self.teacher_decoder), targets)
        return (
            options.feature_weight * self._attribute_error(quantised, clean, scored)
            + options.link_weight * self._link_error(quantised, edges, sample_non_edges(clean, edges))
            + options.teacher_weight * (1 - agreement).mean()
        )

    def _attribute_error(self, quantised: Tensor, clean: GraphBatch, scored_edges: Tensor) -> Tensor:
        features = linear(quantised, self.feature_decoder)
        if self.backbone.modality == "graph":
            return F.mse_loss(features, clean.x)
        ends = quantised[clean.edge_index[:, scored_edges].T].flatten(1)
        bonds = edge_features("molecule", clean.edge_attr[scored_edges], 0).float()
        bond_error = mean((self.bond_decoder(ends) - bonds).square().mean(1))
        return F.mse_loss(features, F.one_hot(clean.x[:, 0], ATOM_TYPES).float()) + bond_error

    def _link_error(self, quantised: Tensor, edges: Tensor, non_edges: Tensor) -> Tensor:
        nodes = linear(quantised, self.link_decoder)
        ends = (F.embedding(pairs, nodes) for pairs in (edges, non_edges))
        return binary_contrast(*((first * second).sum(1) for first, second in ends))
