"""ViHGNN, which passes messages through hyperedges. Its authors released no weights."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.vig.base import ViG
from graphprompt_bench.backbones.vig.blocks import ConvNorm, Grapher
from graphprompt_bench.backbones.vig.clustering import incidence
from graphprompt_bench.backbones.vig.grid_graph import GridGraph
from graphprompt_bench.backbones.vig.positions import Size
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import LayerShape, VirtualNodes
from graphprompt_bench.benchmark.core.weights import State

HYPEREDGES = 25


class Hypergraph(GridGraph):
    """A virtual node is not clustered. It joins the hyperedges that its linked nodes receive from."""

    sends: Tensor  # (B, N, E): 1 where a node is a member of a hyperedge
    receives: Tensor  # (B, N, E): each hyperedge's share of a node's message

    def connect(self, nodes: Tensor, hyperedges: int) -> None:
        self.sends, receives = incidence(nodes, hyperedges, seed=self.index)
        self.receives = receives / receives.sum(2, keepdim=True)

    def hyperedge_means(self, values: Tensor, virtual_values: Tensor | None, links: Tensor) -> Tensor:
        """(B, E, C), with zeros for an empty hyperedge."""
        totals = self.sends.mT @ values
        members = self.sends.sum(1)
        if virtual_values is not None:
            virtual_sends = (links.to(self.receives.dtype).mT @ self.receives).sign()
            totals = totals + virtual_sends.mT @ virtual_values
            members = members + virtual_sends.sum(1)
        return totals / members.clamp(min=1)[..., None]

    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        return self.receives @ self.hyperedge_means(values, virtual_values, self.links)


class HypergraphConv(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.eps = nn.Parameter(torch.zeros(1))
        self.nn_node_to_hyperedge = ConvNorm(width, width, groups=4)
        self.nn_hyperedge_to_node = ConvNorm(width, 2 * width, groups=4)

    def forward(self, nodes: Tensor, virtual: VirtualNodes | None, graph: Hypergraph) -> Tensor:
        means = graph.hyperedge_means(nodes, *graph.link(nodes, virtual))
        messages = self.nn_node_to_hyperedge(means, "gelu")
        return self.nn_hyperedge_to_node(
            torch.baddbmm((1 + self.eps) * nodes, graph.receives, messages), "gelu"
        )


class HyperGrapher(Grapher):
    def __init__(self, width: int, hyperedges: int) -> None:
        super().__init__()
        self.hyperedges = hyperedges
        self.fc1 = ConvNorm(width, width)
        self.graph_conv = nn.ModuleDict({"gconv": HypergraphConv(width)})
        self.fc2 = ConvNorm(2 * width, width)

    def new_graph(self, index: int, memo: dict[str, Any], size: Size) -> Hypergraph:
        return Hypergraph(index, memo, size)

    def convolve(self, nodes: Tensor, virtual: VirtualNodes | None, graph: Hypergraph) -> Tensor:
        graph.connect(nodes, self.hyperedges)
        return self.graph_conv["gconv"](nodes, virtual, graph)


class ViHGNN(ViG):
    """From "Vision HGNN: An Image is More than a Graph of Nodes" (Han et al., 2023).

    It is ViG with another Grapher. Fuzzy c-means groups the nodes h = W_in x into hyperedges e. Then
    z_e = GELU(W_1 mean_(i in e) h_i), and x = x + W_out GELU(W_2 ((1 + ε) h_i + mean_(e of i) z_e)).

    Shapes:
        As in the ViG of the same size.
    """

    @classmethod
    def from_state(cls, state: State) -> tuple[Self, State]:
        # The authors' pyramid stores ViG's position tables, and never reads them.
        return super().from_state(
            {key: own for key, own in state.items() if not key.endswith("relative_pos")}
        )

    def layer_shape(self, stage: int) -> LayerShape:
        return LayerShape(self.widths[stage], has_feed_forward=True)


@register_backbone("vihgnn_ti")
class PyramidViHGNNTiny(ViHGNN):
    depths = (2, 2, 6, 2)
    widths = (48, 96, 240, 384)
    stem_halvings = 2

    def new_grapher(self, stage: int, index: int) -> HyperGrapher:
        return HyperGrapher(self.widths[stage], HYPEREDGES)


@register_backbone("vihgnn_iso_ti")
class IsotropicViHGNNTiny(ViHGNN):
    depths = (12,)
    widths = (192,)
    stem_halvings = 4

    def new_grapher(self, stage: int, index: int) -> HyperGrapher:
        return HyperGrapher(self.width, HYPEREDGES + HYPEREDGES * index // (self.depths[0] - 1))
