"""The backbone that G2PM pre-trains."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.convolutions import BOND_DIRECTIONS, BOND_TYPES, edge_features, embedding
from graphprompt_bench.backbones.gnn.g2pm.layers import Block, WalkTokeniser
from graphprompt_bench.backbones.gnn.g2pm.walks import NO_EDGE, STEPS, Walks, even_draws, fresh_draws, walk
from graphprompt_bench.backbones.gnn.hu import ATOM_TYPES, CHIRALITIES
from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.merging import IdentityRows
from graphprompt_bench.backbones.gnn.residual import sizes_of
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.benchmark.core.backbone import Backbone, EncoderSize
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import NO_PROMPT, LayerShape, Prompt
from graphprompt_bench.benchmark.core.weights import State

DEPTH = 3
WALKS = 32  # for each sample
SAMPLES_AT_ONCE = 256  # which bounds the memory of a pass without gradients


@register_backbone("g2pm")
class WalkTransformer(Backbone):
    """G2PM's encoder, https://arxiv.org/abs/2505.16130: a transformer whose tokens are random walks.

        token = mean over a walk of Layer(W x_v + e_v)
        h     = mean over a sample's walks of Transformer(tokens)

    A node's walks start at it, and a graph's at random nodes. In a molecule, e_v embeds the bond that led to
    v. Evaluation uses the draws that are saved with the weights, so a sample always gets the same walks.

    Shapes:
        `x` is (N, feature_width), or (N, 2) atom types and chiralities. The output is (B, width).
    """

    modalities = ("molecule", "graph")
    sites = ("nodes",)
    refusals: ClassVar = {  # type: ignore[misc]
        "graph": "its walks ignore edge weights",
        "messages": "it passes no messages",
        "readout": "it embeds a sample's walks, and not every node",
    }
    hops_per_layer = STEPS
    normalises_output = True
    dropout = 0.3
    draws: Tensor

    def __init__(self, feature_width: int | None, width: int, depth: int) -> None:
        super().__init__("graph" if feature_width else "molecule")
        self.feature_width = feature_width
        self.width = width
        self.embedding = nn.Linear(feature_width or width, width)
        if self.modality == "molecule":
            self.atom_types = embedding(ATOM_TYPES, width)
            self.chiralities = embedding(CHIRALITIES, width)
            self.bonds = embedding(BOND_TYPES + BOND_DIRECTIONS, width)
        self.tokeniser = WalkTokeniser(width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.register_buffer("draws", even_draws(WALKS))

    @classmethod
    def untrained(cls, modality: Modality, feature_width: int | None, size: EncoderSize) -> Backbone:
        return cls(feature_width, size.width, size.depth or DEPTH)

    @classmethod
    def from_state(cls, state: State) -> tuple[Backbone, State]:
        return cls(*sizes_of(state)), state

    @property
    def layers(self) -> list[LayerShape]:
        """To a prompt it is one layer, since only its input has a row for each node."""
        return [LayerShape(self.embedding.in_features, widens_to=self.width)]

    def embed(self, inputs: Any) -> GraphBatch:
        batch = GraphBatch.of(inputs)
        if self.modality == "graph" or batch.x.shape[1] == self.width:  # plain features, or embedded atoms
            return batch
        types, chiralities = batch.x.long().T
        return batch._replace(x=self.atom_types(types) + self.chiralities(chiralities))

    def encode(self, inputs: Any, prompt: Prompt) -> Tensor:
        batch = self.embed(inputs)
        if batch.weights.requires_grad:
            raise BenchmarkError("g2pm's walks have no gradient for an edge attack. Use noise_rate instead.")
        layer = SparseLayer(0, {}, Topology(batch, "sum", loops=False), IdentityRows())
        batch = batch._replace(x=prompt.nodes(prompt.embedded(batch.x), layer))
        walks = walk(batch, fresh_draws(batch, len(self.draws)) if self.training else self.draws)
        table, rows = self.visits(batch, walks)
        means = torch.cat([self.encode_walks(table, own).mean(1) for own in rows.split(SAMPLES_AT_ONCE)])
        return means if batch.targets is None else means.unflatten(0, batch.targets.shape).prod(1)

    def encode_nodes(self, inputs: Any, prompt: Prompt = NO_PROMPT) -> tuple[Tensor, GraphBatch]:
        raise MismatchError(
            f"This needs an embedding of each node, and g2pm has none: {self.refusals['readout']}. "
            "It takes the objective g2pm, and feature prompts such as gpf."
        )

    def visits(self, batch: GraphBatch, walks: Walks) -> tuple[Tensor, Tensor]:
        """A table of the distinct inputs W x + e that the walks meet, and the walks as rows of it."""
        if self.modality == "graph":
            nodes, rows = walks.nodes.unique(return_inverse=True)
            return linear(batch.x.index_select(0, nodes), self.embedding), rows
        # A visit is to a node from nowhere, or along an edge, which names its node too.
        nodes = linear(batch.x, self.embedding)
        bonds = edge_features(self.modality, batch.edge_attr, 0).to(batch.precision) @ self.bonds.weight
        table = torch.cat([nodes, nodes.index_select(0, batch.edge_index[0]) + bonds])
        visited = torch.where(walks.edges == NO_EDGE, walks.nodes, len(nodes) + walks.edges)
        distinct, rows = visited.unique(return_inverse=True)
        return table.index_select(0, distinct), rows

    def encode_walks(self, table: Tensor, rows: Tensor) -> Tensor:
        """From what `visits` gives to the output for each walk, (B, W, C)."""
        dropout = self.dropout if self.training else 0.0
        if len(table) > rows.numel():  # a few samples of a large batch
            distinct, rows = rows.unique(return_inverse=True)
            table = table.index_select(0, distinct)
        tokens = self.tokeniser(table, rows, dropout)
        for block in self.blocks:
            tokens = block(tokens, dropout)
        return tokens
