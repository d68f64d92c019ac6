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
from graphprompt_bench.backbones.gnn.topology import SparseLayer, Topology
from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.heads import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import NO_PROMPT, LayerShape, Prompt
from graphprompt_bench.benchmark.core.weights import State

DEPTH, WIDTH = 5, 300
ATOM_TYPES, CHIRALITIES = 120, 3


class GraphEncoder(Backbone):
    """A molecule is the mean of its atoms. An ego network is the mean of its nodes, then its centre."""

    modalities = ("molecule", "protein")
    sites = ("nodes", "virtual_nodes", "update")
    convolution: ClassVar[type[GINConv | GCNConv | GATConv]]
    dropout = 0.5  # in train mode only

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
        commutes = prompt.update_is_affine or not prompt.overrides("update")
        pool_early = commutes and not self.training and self.modality == "molecule"
        output, topology = self._run(batch, prompt, pool_early)
        if pool_early:
            return output
        if self.modality == "molecule":
            return topology.mean_pool @ output
        assert batch.center_node_idx is not None, "An ego network needs its center_node_idx."
        return torch.cat([topology.mean_pool @ output, output[batch.ptr[:-1] + batch.center_node_idx]], dim=1)

    def node_features(self, batch: GraphBatch) -> Tensor:
        """The last layer's output for every node, unprompted."""
        return self._run(batch, NO_PROMPT, pool_early=False)[0]

    def _run(self, batch: GraphBatch, prompt: Prompt, pool_early: bool) -> tuple[Tensor, Topology]:
        nodes = prompt.embedded(self._embed(batch.x.long()))
        edges = edge_features(self.modality, batch.edge_attr, len(nodes)).to(nodes.dtype)
        topology = Topology(batch, edges, self.gnns[0].weighting)
        memo: dict[str, Any] = {}
        for index, (conv, norm) in enumerate(zip(self.gnns, self.batch_norms, strict=True)):
            layer, last = SparseLayer(index, memo, topology), index == DEPTH - 1
            nodes = prompt.nodes(nodes, layer)
            mixed = conv.mix(nodes, topology, layer.connect(nodes, prompt.virtual_nodes(layer)))
            if last and pool_early:
                mixed, layer.pooled = layer.pool(mixed), True
            nodes = prompt.update(conv.finish(mixed, norm), layer)
            nodes = F.dropout(nodes if last else nodes.relu(), self.dropout, self.training)
        return nodes, topology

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
