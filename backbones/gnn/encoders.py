"""Five-layer GIN, GCN, GraphSAGE and GAT, for molecules and for protein ego networks."""

from typing import Any, ClassVar, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn import releases
from graphprompt_bench.backbones.gnn.convolutions import (
    GATConv,
    GCNConv,
    GINConv,
    SAGEConv,
    edge_features,
    embedding,
)
from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.merging import MergedNodes, Nodes
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.heads import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import NO_PROMPT, LayerShape, Prompt
from graphprompt_bench.benchmark.core.sparse import runs_natively
from graphprompt_bench.benchmark.core.weights import State

DEPTH, WIDTH = 5, 300
ATOM_TYPES, CHIRALITIES = 120, 3


class GraphEncoder(Backbone):
    """A molecule is the mean of its atoms. An ego network is the mean of its nodes, then its centre."""

    modalities = ("molecule", "protein")
    sites = ("nodes", "virtual_nodes", "update")
    convolution: ClassVar[type[GINConv | GCNConv | GATConv]]
    dropout = 0.5

    def __init__(self, modality: Modality = "molecule") -> None:
        super().__init__(modality)
        self.width = 2 * WIDTH if modality == "protein" else WIDTH
        self.gnns: Any = nn.ModuleList(self.convolution(modality, WIDTH) for _ in range(DEPTH))
        if modality == "protein":
            self.gnns[0].input_node_embeddings = embedding(2, WIDTH)
            self.batch_norms: Any = [None] * DEPTH
        else:
            self.x_embedding1 = embedding(ATOM_TYPES, WIDTH)
            self.x_embedding2 = embedding(CHIRALITIES, WIDTH)
            self.batch_norms = nn.ModuleList(BatchNorm(WIDTH) for _ in range(DEPTH))

    @classmethod
    def from_state(cls, state: State) -> tuple[Self, State]:
        return cls("protein" if "gnns.0.input_node_embeddings.weight" in state else "molecule"), state

    @property
    def layers(self) -> list[LayerShape]:
        return [LayerShape(WIDTH)] * DEPTH

    def encode(self, inputs: Any, prompt: Prompt) -> Tensor:
        batch = GraphBatch.of(inputs)
        if self.modality == "molecule":
            return self._run(batch, prompt, pool=True)[0]
        assert batch.center_node_idx is not None, "An ego network needs its center_node_idx."
        nodes, topology = self._run(batch, prompt, pool=False)
        return torch.cat([topology.mean_pool @ nodes, nodes[batch.ptr[:-1] + batch.center_node_idx]], dim=1)

    def node_features(self, batch: GraphBatch) -> Tensor:
        """The last layer's output for every node, unprompted."""
        return self._run(batch, NO_PROMPT, pool=False)[0]

    def _run(self, batch: GraphBatch, prompt: Prompt, pool: bool) -> tuple[Tensor, Topology]:
        rows = MergedNodes.by_type(batch.x) if self._can_merge(batch, prompt) else Nodes()
        x = prompt.embedded(self._embed(rows.pick(batch.x).long()))
        edges = edge_features(self.modality, batch.edge_attr, len(batch.x)).to(x.dtype)
        topology = Topology(batch, edges, self.gnns[0].weighting)
        pool_early = (
            pool and not self.training and (prompt.update_is_affine or not prompt.overrides("update"))
        )
        memo: dict[str, Any] = {}
        for index, (conv, norm) in enumerate(zip(self.gnns, self.batch_norms, strict=True)):
            layer, last = SparseLayer(index, memo, topology, rows), index == DEPTH - 1
            nodes = layer.peers = rows.spread(prompt.nodes(x, layer))
            mixed = conv.mix(nodes, topology, layer.connect(nodes, prompt.virtual_nodes(layer)))
            rows = layer.after
            x = conv.transform(rows.pick(mixed))
            if last and pool_early:
                x, layer.pooled = layer.pool(x), True
            x = prompt.update(conv.finish(x, norm), layer)
            x = F.dropout(x if last else x.relu(), self.dropout, self.training)
        if not pool_early:
            x = layer.pool(x) if pool else rows.spread(x)
        return x, topology

    def _can_merge(self, batch: GraphBatch, prompt: Prompt) -> bool:
        # Only GIN does enough work after its aggregation for merging to pay.
        suits = self.convolution is GINConv and self.modality == "molecule" and runs_natively(batch.x)
        return suits and not self.training and (prompt.keeps_equal_nodes_equal or not prompt.sites())

    def _embed(self, x: Tensor) -> Tensor:
        if self.modality == "protein":
            return self.gnns[0].input_node_embeddings(x[:, 0])
        return self.x_embedding1(x[:, 0]) + self.x_embedding2(x[:, 1])


@register_backbone("gin")
class GIN(GraphEncoder):
    convolution, released = GINConv, releases.GIN


@register_backbone("gcn")
class GCN(GraphEncoder):
    convolution, released = GCNConv, releases.GCN


@register_backbone("graphsage")
class GraphSAGE(GraphEncoder):
    convolution, released = SAGEConv, releases.GRAPHSAGE


@register_backbone("gat")
class GAT(GraphEncoder):
    convolution, released = GATConv, releases.GAT
