"""Graphormer, which sees a graph's edges only as degrees and as a bias on its attention."""

from functools import partial
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from graphprompt_bench.backbones.gnn.convolutions import BOND_DIRECTIONS, BOND_TYPES
from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.backbones.gnn.transformers.attention import HEADS, PAIRS_AT_ONCE, Sequences
from graphprompt_bench.backbones.gnn.transformers.encoder import Block, GraphTransformer
from graphprompt_bench.backbones.gnn.transformers.paths import (
    DISTANCES,
    PATH_EDGES,
    Relations,
    find_relations,
)
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.registry import register_backbone

MOST_DEGREE = 511
INITIAL_STD = 0.02


@register_backbone("graphormer")
class Graphormer(GraphTransformer):
    """The model of "Do Transformers Really Perform Bad for Graph Representation?".

    https://arxiv.org/abs/2106.05234

        h⁰_i = LayerNorm(embedding of x_i + embedding of i's degree)
        logit_ij = q_i · k_j / √C + b[distance from i to j] + c_ij, in each head

    In a molecule, c_ij is the mean over the first five bonds of a shortest path of their embeddings, each
    times the matrix of its step. All layers share b and c. A pair with a token has one bias of its own.
    """

    sites = ("graph", "nodes", "virtual_nodes", "update", "readout", "global_attention")
    refusals: ClassVar = {"messages": "nothing is sent along its edges"}  # type: ignore[misc]
    activation = "gelu"
    dropout = 0.1
    most_nodes = 6_000  # it keeps a byte for each pair

    def __init__(self, feature_width: int | None, width: int, depth: int) -> None:
        super().__init__(feature_width, width, depth, class_token=True)
        self.degrees = _table(MOST_DEGREE + 1, width)
        self.input_norm = nn.LayerNorm(width)
        self.pair_bias = PairBias(has_bonds=self.modality == "molecule")
        self.blocks = nn.ModuleList(
            Block(_projections(width), width, width, nn.LayerNorm) for _ in range(depth)
        )

    def topology(self, batch: GraphBatch) -> Topology:
        self.check_size(batch)
        return Sequences(batch, "sum", loops=False)

    def first_input(self, rows: Tensor, layer: SparseLayer) -> Tensor:
        # A weighted degree lies between two embeddings, so that an edge's weight has a gradient.
        degrees = layer.topology.degrees.clamp(0, MOST_DEGREE)
        below = degrees.detach().floor().clamp(max=MOST_DEGREE - 1)
        index = below[:, 0].long()
        lower = self.degrees[index]
        centrality = lower + (degrees - below) * (self.degrees[index + 1] - lower)
        return self._dropout(self.input_norm(rows + F.pad(centrality, (0, 0, 0, len(rows) - len(degrees)))))

    def attention(self, rows: Tensor, layer: SparseLayer) -> Tensor:
        sequences = layer.topology
        assert isinstance(sequences, Sequences)
        relations = sequences.derived("paths", lambda: find_relations(sequences, self.modality == "molecule"))
        if layer.index == 0:
            layer.memo["bias_tables"] = [self.pair_bias(group) for group in relations]
        projections = self.blocks[layer.index].self_attn
        attend = partial(_biased_attention, relations, layer.memo["bias_tables"])
        return linear(sequences.attend(linear(rows, projections.qkv), attend), projections.out_proj)


class PairBias(nn.Module):
    """Each head's bias for R relations, then for a pair with a token and for padding: (heads, R + 2)."""

    def __init__(self, has_bonds: bool) -> None:
        super().__init__()
        self.distances = _table(DISTANCES, HEADS)
        self.token = _table(1, HEADS)
        if has_bonds:
            self.bond_types = _table(BOND_TYPES, HEADS)
            self.bond_directions = _table(BOND_DIRECTIONS, HEADS)
            self.steps = nn.Linear(PATH_EDGES * HEADS, HEADS, bias=False)  # the steps' matrices, side by side

    def forward(self, relations: Relations) -> Tensor:
        bias = self.distances[relations.distances]
        if relations.bonds is not None:
            kinds = (self.bond_types[:, None] + self.bond_directions).flatten(0, 1) / 2
            on_path = F.pad(kinds, (0, 0, 1, 0))[relations.bonds].flatten(1)
            bias = bias + linear(on_path, self.steps) / relations.distances.clamp(1, PATH_EDGES)[:, None]
        return torch.cat([bias, self.token, torch.full_like(self.token, -torch.inf)]).T.contiguous()


def _biased_attention(
    relations: list[Relations],
    tables: list[Tensor],
    group: int,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    present: Tensor,
) -> Tensor:
    """Takes the queries a few at a time, so that no whole matrix of scores exists."""
    table = tables[group]
    of_pair = relations[group].of_pair
    token_column, padding_column = table.shape[1] - 2, table.shape[1] - 1
    token_count = present.shape[1] - of_pair.shape[1]
    columns = F.pad(of_pair, (token_count, 0, token_count, 0), value=token_column)
    columns = columns.masked_fill(~present[:, None], padding_column)

    attend: Any = _with_bias
    pair_count = sum(own.of_pair.numel() for own in relations)
    if torch.is_grad_enabled() and pair_count > PAIRS_AT_ONCE:  # the backward pass computes the scores again
        attend = partial(checkpoint, _with_bias, use_reentrant=False)
    at_once = max(1, PAIRS_AT_ONCE // present.numel())
    pieces = zip(queries.split(at_once, dim=2), columns.split(at_once, dim=1), strict=True)
    return torch.cat([attend(some, keys, values, table, their) for some, their in pieces], dim=2)


def _with_bias(queries: Tensor, keys: Tensor, values: Tensor, table: Tensor, columns: Tensor) -> Tensor:
    bias = table.gather(1, columns.flatten().long().expand(HEADS, -1)).view(HEADS, *columns.shape)
    return F.scaled_dot_product_attention(queries, keys, values, bias)


def _projections(width: int) -> nn.Module:
    return nn.ModuleDict({"qkv": nn.Linear(width, 3 * width), "out_proj": nn.Linear(width, width)})


def _table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(nn.init.normal_(torch.empty(rows, width), std=INITIAL_STD))
