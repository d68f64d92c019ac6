"""The structure-aware transformer, whose queries and keys come from a GNN in each layer."""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn import convolutions, plain_convolutions
from graphprompt_bench.backbones.gnn.encoder import GraphEncoder
from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.merging import IdentityRows
from graphprompt_bench.backbones.gnn.residual import sizes_of
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.backbones.gnn.transformers.attention import HEADS, Sequences, unbiased_attention
from graphprompt_bench.backbones.gnn.transformers.encoder import Block, GraphTransformer
from graphprompt_bench.backbones.gnn.transformers.subgraphs import induced_subgraphs
from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import EdgeOffsets
from graphprompt_bench.benchmark.core.weights import State, Weights

HOME = "https://raw.githubusercontent.com/BorgwardtLab/SAT/a35620d65b4c792c237a0ad3a0e75a52e1b388f6"
MUTAGENICITY = Weights(
    Remote(
        f"{HOME}/pretrained_models/sat/Mutagenicity/model.pth",
        "git-blob:180e1982205189004826e9546270dd55a362d12d",
    ),
    "Mutagenicity",
    "supervised",
    "graph",
    labelled_split="unpublished",  # so any test split of that set may hold labels that they learned
)


@register_backbone("sat")
class SAT(GraphTransformer):
    """The structure-aware transformer with the k-subtree extractor, https://arxiv.org/abs/2202.03036.

        s = Linear(BatchNorm([h ‖ g_1 ‖ ... ‖ g_k])),    g_l = ReLU(GCN(g_(l-1))),    g_0 = h

    Queries and keys come from s, and values from h. Without a class token, the attention's output is divided
    by √(1 + degree). In a molecule, the GCN's messages carry an embedding of their bond.
    """

    sites = (*GraphEncoder.sites, "global_attention")
    computes: ClassVar = {"heads": str(HEADS)}
    released: ClassVar = {"mutagenicity_supervised": MUTAGENICITY}
    activation = "relu"
    dropout = 0.2
    most_nodes = 20_000  # memory is linear, but time is quadratic

    def __init__(
        self, feature_width: int | None, width: int, depth: int, hops: int = 2, class_token: bool = False
    ) -> None:
        super().__init__(feature_width, width, depth, class_token)
        self.hops = hops
        attentions = (Attention(self.modality, width, hops, self.structure_width) for _ in range(depth))
        self.blocks = nn.ModuleList(Block(attention, width, 2 * width, BatchNorm) for attention in attentions)

    @classmethod
    def from_state(cls, state: State) -> tuple[Backbone, State]:
        state = {
            key.replace("encoder.layers.", "blocks.", 1): tensor
            for key, tensor in state.items()
            if not key.startswith("classifier.")
        }
        first_gcn = "blocks.0.self_attn.structure_extractor.gcn."
        hops = len({key.removeprefix(first_gcn).split(".")[0] for key in state if key.startswith(first_gcn)})
        return cls(*sizes_of(state), hops, class_token="cls_token" in state), state

    @property
    def structure_width(self) -> int:
        return (1 + self.hops) * self.width

    def topology(self, batch: GraphBatch) -> Topology:
        self.check_size(batch)
        return Sequences(batch, "symmetric")

    def attention(self, rows: Tensor, layer: SparseLayer) -> Tensor:
        sequences = layer.topology
        assert isinstance(sequences, Sequences)
        graph = sequences.derived(("graph", len(rows)), lambda: self._with_tokens(sequences.batch, len(rows)))
        offsets = None
        if layer.offsets is not None:  # the tokens' self-loops come last, and get none
            shares = F.pad(layer.edge_shares, (0, 0, 0, len(rows) - sequences.node_count))
            offsets = EdgeOffsets(self.projected(layer.offsets.vectors, layer), shares)

        attention = self.blocks[layer.index].self_attn
        extractor = attention.structure_extractor
        structure = self.structure(extractor.gcn, rows, graph, offsets)
        structure = linear(extractor.bn(structure) if self.hops else structure, extractor.out_proj)
        keys, queries = linear(structure, attention.to_qk).chunk(2, dim=1)
        projected = torch.cat([queries, keys, linear(rows, attention.to_v)], dim=1)
        output = linear(sequences.attend(projected, unbiased_attention), attention.out_proj)
        return output * graph.degrees.rsqrt() if self.cls_token is None else output

    def structure(self, convs: Any, rows: Tensor, graph: Sequences, offsets: EdgeOffsets | None) -> Tensor:
        """What the extractor knows of each row, before its batch norm."""
        return torch.cat(_convolved(convs, rows, graph, offsets), dim=1)

    def _with_tokens(self, batch: GraphBatch, row_count: int) -> Sequences:
        """The same edges among more rows, so that the GCN takes each token as an isolated node."""
        graph = Sequences(batch._replace(x=batch.x.new_empty(row_count, 0)), "symmetric")
        self.with_bonds(graph)
        return graph


@register_backbone("sat_subgraph")
class SubgraphSAT(SAT):
    """SAT with the k-subgraph extractor, whose s tells apart nodes that message passing cannot.

        s_i = Linear(BatchNorm([h_i ‖ Σ_j g_j]))

    g is the output of k GCN layers that run within i's k-hop subgraph, and j runs over that subgraph.
    """

    released: ClassVar = {}

    @property
    def structure_width(self) -> int:
        return 2 * self.width

    def structure(self, convs: Any, rows: Tensor, graph: Sequences, offsets: EdgeOffsets | None) -> Tensor:
        subgraphs = graph.derived("subgraphs", lambda: induced_subgraphs(graph.batch, self.hops))
        copies = graph.derived("copies", lambda: self.with_bonds(Topology(subgraphs.batch, "symmetric")))
        if offsets is not None and offsets.shares is not None:
            loops = graph.batch.edge_index.shape[1] + subgraphs.nodes
            offsets = offsets._replace(shares=offsets.shares[torch.cat([subgraphs.edges, loops])])
        outputs = _convolved(convs, rows.index_select(0, subgraphs.nodes), copies, offsets)[-1]
        sums = (copies.mean_pool @ outputs) * subgraphs.batch.sizes[:, None]
        return torch.cat([rows, sums], dim=1)


class Attention(nn.Module):
    """One layer's modules, under the names that the released checkpoint has."""

    def __init__(self, modality: Modality, width: int, hops: int, structure_width: int) -> None:
        super().__init__()
        self.structure_extractor = nn.ModuleDict(
            {
                "gcn": nn.ModuleList(_gcn(modality, width) for _ in range(hops)),
                "bn": BatchNorm(structure_width),
                "out_proj": nn.Linear(structure_width, width),
            }
        )
        self.to_qk = nn.Linear(width, 2 * width, bias=False)  # its first half gives the key
        self.to_v = nn.Linear(width, width, bias=False)
        self.out_proj = nn.Linear(width, width)
        nn.init.xavier_uniform_(self.to_qk.weight)
        nn.init.xavier_uniform_(self.to_v.weight)


def _gcn(modality: Modality, width: int) -> nn.Module:
    if modality == "molecule":
        return convolutions.GCNConv(modality, width)
    return plain_convolutions.GCNConv(width, width)


def _convolved(convs: Any, rows: Tensor, graph: Topology, offsets: EdgeOffsets | None) -> list[Tensor]:
    """g_0 to g_k. Only the first convolution sends the layer's input, so it alone gets the edge offsets."""
    outputs = [rows]
    for index, conv in enumerate(convs):
        layer = SparseLayer(index, {}, graph, IdentityRows())
        layer.offsets = offsets if index == 0 else None
        outputs.append(conv.aggregate(outputs[-1], layer).relu())
    return outputs
