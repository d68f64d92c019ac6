"""Hu et al.'s four convolutions, https://arxiv.org/abs/1905.12265.

In their equations j runs over the neighbours of node i and over i itself, and e_ij is the layer's embedding
of the edge's attributes. Attribute names are those of the released checkpoints.
"""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.attention import attend
from graphprompt_bench.backbones.gnn.encoder import Convolution
from graphprompt_bench.backbones.gnn.layer import SparseLayer, joined
from graphprompt_bench.backbones.gnn.topology import Weighting
from graphprompt_bench.backbones.kernels.dropout import linear_norm_dropout
from graphprompt_bench.backbones.kernels.projected import project_then_aggregate
from graphprompt_bench.backbones.kernels.rows import UnsortedMatrix
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.ops.linear import add_product, linear, linear_without_bias, weight_of
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm

BOND_TYPES, BOND_DIRECTIONS = 6, 3
SELF_LOOP_BOND = 4
RELATIONS = 9
SELF_LOOP_RELATION = 7


def embedding(rows: int, width: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(nn.init.xavier_uniform_(torch.empty(rows, width)), freeze=False)


def edge_features(modality: Modality, edge_attr: Tensor, node_count: int) -> Tensor:
    """Rows for the edges and then the self-loops, which give embeddings when multiplied by `edge_table`."""
    if modality == "protein":
        loop = torch.arange(RELATIONS, device=edge_attr.device) == SELF_LOOP_RELATION
        relations = torch.cat([edge_attr, loop.expand(node_count, -1)])
        return F.pad(relations, (0, 1), value=1)  # the last column selects the encoder's bias
    types = F.pad(edge_attr[:, :1], (0, 0, 0, node_count), value=SELF_LOOP_BOND)
    directions = F.pad(edge_attr[:, 1:], (0, 0, 0, node_count))
    columns = torch.arange(BOND_TYPES + BOND_DIRECTIONS, device=edge_attr.device)
    return (columns == types) | (columns == directions + BOND_TYPES)


class BondConvolution(Convolution):
    """A layer with its own embedding of the edges' attributes."""

    def __init__(self, modality: Modality, edge_width: int) -> None:
        super().__init__()
        self.modality = modality
        if modality == "protein":
            self.edge_encoder = nn.Linear(RELATIONS, edge_width)
        else:
            self.edge_embedding1 = embedding(BOND_TYPES, edge_width)
            self.edge_embedding2 = embedding(BOND_DIRECTIONS, edge_width)

    def edge_table(self) -> Tensor:
        if self.modality == "protein":
            return torch.cat([weight_of(self.edge_encoder).T, self.edge_encoder.bias[None]])
        return torch.cat([self.edge_embedding1.weight, self.edge_embedding2.weight])


class GINConv(BondConvolution):
    """h_i' = MLP(Σ_j (h_j + e_ij)). For proteins, h_j and e_ij are concatenated instead."""

    def __init__(self, modality: Modality, width: int) -> None:
        super().__init__(modality, width)
        hidden: list[nn.Module] = [nn.Linear(width, 2 * width)]
        if modality == "protein":
            hidden = [nn.Linear(2 * width, 2 * width), BatchNorm(2 * width)]
        self.mlp: Any = nn.Sequential(*hidden, nn.ReLU(), nn.Linear(2 * width, width))

    def aggregate(self, nodes: Tensor, layer: SparseLayer) -> Tensor:
        additions = layer.additions(by_degree=False)
        if self.modality == "protein":
            total = layer.adjacency @ nodes
            if additions is not None:
                total = add_product(total, *additions)
            total = torch.cat([total, layer.edge_totals @ self.edge_table()], dim=1)
            return linear(total, self.mlp[0], self.mlp[1], "relu")
        counts, vectors = joined((layer.edge_totals, self.edge_table()), additions)
        if isinstance(layer.adjacency, UnsortedMatrix) and not counts.requires_grad:  # between merged rows
            return project_then_aggregate(nodes, layer.adjacency, counts, vectors, self.mlp[0])
        total = add_product(layer.adjacency @ nodes, counts, vectors)
        return linear(total, self.mlp[0], activation="relu")

    def project(self, aggregated: Tensor, norm: Any) -> Tensor:
        return linear(aggregated, self.mlp[-1], norm)

    def project_and_activate(
        self, aggregated: Tensor, norm: Any, probability: float, rectify: bool
    ) -> Tensor:
        return linear_norm_dropout(aggregated, self.mlp[-1], norm, probability, rectify)


class GCNConv(BondConvolution):
    """h_i' = Σ_j (W h_j + b + e_ij) / √(d_i d_j), where d is the degree."""

    weighting: ClassVar[Weighting] = "symmetric"

    def __init__(self, modality: Modality, width: int) -> None:
        super().__init__(modality, width)
        self.linear = nn.Linear(width, width)

    def aggregate(self, nodes: Tensor, layer: SparseLayer) -> Tensor:
        additions = layer.additions(by_degree=True)
        if additions is not None:
            additions = additions[0], linear_without_bias(additions[1], self.linear)
        total = layer.adjacency @ linear(nodes, self.linear)
        return add_product(total, *joined((layer.edge_totals, self.edge_table()), additions))


class SAGEConv(GCNConv):
    """h_i' = mean_j (W h_j + b + e_ij), scaled to unit length."""

    weighting: ClassVar[Weighting] = "mean"

    def aggregate(self, nodes: Tensor, layer: SparseLayer) -> Tensor:
        return F.normalize(super().aggregate(nodes, layer), dim=1)


class GATConv(BondConvolution):
    """h_i' = bias + the mean over two heads of Σ_j a_ij (W h_j + b + e_ij), with attention weights a."""

    heads = 2

    def __init__(self, modality: Modality, width: int) -> None:
        super().__init__(modality, self.heads * width)
        self.weight_linear = nn.Linear(width, self.heads * width)
        self.att = nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads, 2 * width))[None])
        self.bias = nn.Parameter(torch.zeros(width))

    def aggregate(self, nodes: Tensor, layer: SparseLayer) -> Tensor:
        assert layer.topology.edge_features is not None
        edge_terms = layer.topology.edge_features, self.edge_table()
        if layer.offsets is not None:
            offsets = linear_without_bias(layer.offsets.vectors, self.weight_linear)
            edge_terms = joined(edge_terms, (layer.edge_shares, offsets))
        for_receiver, for_sender = self.att[0].chunk(2, dim=1)
        projected = linear(nodes, self.weight_linear)
        first, second = attend(projected, for_receiver, for_sender, layer.topology, edge_terms)
        total = torch.add(self.bias, first + second, alpha=1 / self.heads)
        if (virtual := layer.virtual_messages(by_degree=True)) is None:
            return total
        links, features = virtual
        by_head = linear_without_bias(features, self.weight_linear).unflatten(1, (self.heads, -1))
        return add_product(total, links, by_head.mean(1))
