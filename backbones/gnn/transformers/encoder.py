"""What Graphormer and SAT share: post-norm transformer blocks over a graph's nodes and tokens."""

from collections.abc import Callable
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.residual import ResidualEncoder
from graphprompt_bench.backbones.gnn.transformers.attention import HEADS
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.ops.onednn import Activation
from graphprompt_bench.benchmark.core.sites import Layer, LayerShape, Prompt


class Block(nn.Module):
    """One layer's modules, under the names that SAT's checkpoint has."""

    def __init__(self, attention: nn.Module, width: int, hidden_width: int, norm: type[nn.Module]) -> None:
        super().__init__()
        self.self_attn = attention
        self.linear1 = nn.Linear(width, hidden_width)
        self.linear2 = nn.Linear(hidden_width, width)
        self.norm1 = norm(width)
        self.norm2 = norm(width)


class GraphTransformer(ResidualEncoder):
    """Each block is h = Norm(h + Attention(h)) and then h = Norm(h + MLP(h)).

    Tokens are nodes without edges. A graph's embedding is its class token if the model has one, and otherwise
    the mean of its nodes. Virtual nodes are further tokens, carried on until a later layer replaces them.
    """

    default_depth = 6
    normalises_output = True
    activation: ClassVar[Activation]
    most_nodes: ClassVar[int]  # in one graph

    def __init__(self, feature_width: int | None, width: int, depth: int, class_token: bool) -> None:
        if width % HEADS:
            raise BenchmarkError(f"{type(self).__name__} has {HEADS} heads, which must divide width={width}.")
        super().__init__(feature_width, width, depth)
        if feature_width:
            self.embedding = nn.Linear(feature_width, width, bias=False)
        self.cls_token = nn.Parameter(torch.randn(1, width)) if class_token else None

    @property
    def layers(self) -> list[LayerShape]:
        return [shape._replace(has_feed_forward=True) for shape in super().layers]

    def check_size(self, batch: GraphBatch) -> None:
        largest = int(batch.sizes.max())
        if largest > self.most_nodes:
            raise BenchmarkError(
                f"{type(self).__name__} attends between all nodes of a graph, so it takes at most "
                f"{self.most_nodes:,}, and one has {largest:,}. Use gcn, or for a node task "
                "--set ego_hops=2 --weights pretrain:simgrace."
            )

    def first_input(self, rows: Tensor, layer: SparseLayer) -> Tensor:
        """The first block's input, from the projected nodes and tokens."""
        return rows

    def pool_graphs(self, nodes: Tensor, last_layer: SparseLayer) -> Tensor:
        return last_layer.pool(nodes) if self.cls_token is None else last_layer.memo["carried_tokens"][:, 0]

    def apply_block(self, nodes: Tensor, layer: SparseLayer, prompt: Prompt) -> Tensor:
        block = self.blocks[layer.index]
        nodes = self.projected(nodes, layer)
        tokens = self._tokens(nodes, layer)
        rows = torch.cat([nodes, tokens.flatten(0, 1)])
        if layer.index == 0:
            rows = self.first_input(rows, layer)
        attended = _on_nodes(prompt.update, self.attention(rows, layer), layer)
        rows = block.norm1(rows + self._dropout(attended))
        hidden = self._dropout(linear(rows, block.linear1, activation=self.activation))
        fed_forward = _on_nodes(prompt.feed_forward, linear(hidden, block.linear2), layer)
        rows = block.norm2(rows + self._dropout(fed_forward))
        layer.memo["carried_tokens"] = rows[len(nodes) :].unflatten(0, tokens.shape[:2])
        return rows[: len(nodes)]

    def attention(self, rows: Tensor, layer: SparseLayer) -> Tensor:
        """The attention branch's output for all nodes and tokens."""
        raise NotImplementedError

    def projected(self, features: Tensor, layer: SparseLayer) -> Tensor:
        """From the layer's input dimension to `width`."""
        return linear(features, self.embedding) if layer.index == 0 and self.feature_width else features

    def _tokens(self, nodes: Tensor, layer: SparseLayer) -> Tensor:
        """(graphs, T, C): any class token, and then any virtual nodes."""
        graph_count = layer.topology.graph_count
        class_token = nodes[:0] if self.cls_token is None else self.cls_token
        tokens = layer.memo.get("carried_tokens", class_token.expand(graph_count, -1, -1))
        virtual = layer.virtual
        if virtual is None:
            return tokens
        added = virtual.features if virtual.keys is None else torch.cat([virtual.features, virtual.keys])
        added = self.projected(added, layer).expand(graph_count, -1, -1)
        return torch.cat([tokens[:, : len(class_token)], added], dim=1)

    def _dropout(self, values: Tensor) -> Tensor:
        return F.dropout(values, self.dropout, self.training)


def _on_nodes(site: Callable[[Tensor, Layer], Tensor], rows: Tensor, layer: SparseLayer) -> Tensor:
    """Calls a prompt on the real nodes alone."""
    nodes = rows[: layer.topology.node_count]
    prompted = site(nodes, layer)
    return rows if prompted is nodes else torch.cat([prompted, rows[len(nodes) :]])
