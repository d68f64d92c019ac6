"""FAGCN, whose edges can weigh negatively, so that a node can differ from its neighbours."""

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.convolutions import BOND_DIRECTIONS, BOND_TYPES, embedding
from graphprompt_bench.backbones.gnn.layer import Factors, SparseLayer, joined
from graphprompt_bench.backbones.gnn.residual import ResidualEncoder
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.backbones.kernels.dropout import dropout
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.linear import add_product, linear, linear_without_bias
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import Prompt

EPSILON = 0.3
RELU_GAIN = 2**0.5


@register_backbone("fagcn")
class FAGCN(ResidualEncoder):
    """The frequency adaptation graph convolutional network, https://arxiv.org/abs/2101.00797.

        h⁰ = ReLU(W x + b)
        h_i' = ε h⁰_i + Σ_j tanh(g · [h_i ‖ m_ij] + c) m_ij / √(d_i d_j)

    j runs over the neighbours, and d is the degree. The message m_ij is h_j, plus in a molecule the layer's
    embedding of the bond.
    """

    default_depth = 2
    hops_per_layer = 1

    def __init__(self, feature_width: int | None, width: int, depth: int) -> None:
        super().__init__(feature_width, width, depth)
        self.embedding = nn.Linear(feature_width or width, width)
        nn.init.xavier_normal_(self.embedding.weight, RELU_GAIN)
        has_bonds = self.modality == "molecule"
        self.blocks = nn.ModuleList(SignedConv(width, has_bonds) for _ in range(depth))

    def topology(self, batch: GraphBatch) -> Topology:
        return self.with_bonds(Topology(batch, "symmetric", loops=False))

    def apply_block(self, nodes: Tensor, layer: SparseLayer, prompt: Prompt) -> Tensor:
        probability = self.dropout if self.training else 0.0
        if layer.virtual is not None:
            layer.link(layer.virtual)
        virtual = layer.virtual_messages(by_degree=True)
        offsets = None if layer.offsets is None else (layer.edge_shares, layer.offsets.vectors)
        if layer.index == 0:
            nodes = linear(dropout(nodes, probability, rectify=False), self.embedding, activation="relu")
            nodes = layer.memo["fagcn_input"] = dropout(nodes, probability, rectify=False)
            if virtual is not None:
                virtual = virtual[0], linear(virtual[1], self.embedding, activation="relu")
            if offsets is not None:
                offsets = offsets[0], linear_without_bias(offsets[1], self.embedding)
        total = self.blocks[layer.index](nodes, layer.topology, offsets, virtual, probability)
        return prompt.update(total, layer).add(layer.memo["fagcn_input"], alpha=EPSILON)


class SignedConv(nn.Module):
    """The sum over j, computed without a message for each edge."""

    def __init__(self, width: int, has_bonds: bool) -> None:
        super().__init__()
        # The two halves of g. A score is linear in the receiver and in the message, so each is scored once.
        self.gate = nn.Linear(width, 2)
        nn.init.normal_(self.gate.weight, std=RELU_GAIN / width**0.5)
        nn.init.zeros_(self.gate.bias)  # a random one would decide the sign that all edges settle on
        if has_bonds:
            self.bonds = embedding(BOND_TYPES + BOND_DIRECTIONS, width)

    def forward(
        self,
        nodes: Tensor,
        topology: Topology,
        edge_terms: Factors | None,
        virtual: Factors | None,
        probability: float,
    ) -> Tensor:
        """The product of `edge_terms` is added to the messages. `virtual` has links and virtual nodes."""
        if topology.edge_features is not None:
            edge_terms = joined((topology.edge_features, self.bonds.weight), edge_terms)
        receiving, sending = linear(nodes, self.gate).unbind(1)
        scores = receiving.index_select(0, topology.receivers) + sending.index_select(0, topology.senders)
        if edge_terms is not None:
            shares, vectors = edge_terms
            scores = scores + shares @ linear_without_bias(vectors, self.gate)[:, 1]
        weights = dropout(scores.tanh() * topology.adjacency.weights, probability, rectify=False)
        signed = topology.adjacency.reweighted(weights)
        total = signed @ nodes
        if edge_terms is not None:
            total = add_product(total, signed.row_totals(shares), vectors)
        if virtual is not None:
            links, features = virtual
            gates = torch.tanh(receiving[:, None] + linear(features, self.gate)[:, 1])
            total = add_product(total, links * gates, features)
        return total
