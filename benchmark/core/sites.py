"""Prompt sites: the places where a backbone calls a prompt, and what it hands over there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from graphprompt_bench.benchmark.core.graphs import GraphBatch

# Each site, and the `Prompt` methods that use it. Those with none are asked for in `Prompt.needs`.
SITE_HOOKS = {
    "pixels": ("pixels",),
    "graph": ("input_graph",),
    "nodes": ("embedded", "nodes"),
    "virtual_nodes": ("virtual_nodes",),
    "messages": ("messages",),
    "update": ("update", "feed_forward"),
    "readout": (),
    "global_attention": (),
}
# Nodes this close to a virtual node's last link are linked too, so that rounding never splits equal nodes.
LINK_TOLERANCE = 1e-5


class LayerShape(NamedTuple):
    """What a method needs to know to size its tensors for one layer."""

    width: int
    has_feed_forward: bool = False
    grid: int | None = None  # the grid's side, where the layer finds neighbours in a grid of patches
    key_pooling: int = 1  # a neighbour there is the mean of a square of this side
    widens_to: int | None = None

    @property
    def output_width(self) -> int:
        """The width at the `update` site."""
        return self.widens_to or self.width


@dataclass(frozen=True)
class VirtualNodes:
    """Nodes added to a layer, as (M, C), or as (B, M, C) when they differ by image.

    Each is heard by its `links` most similar real nodes of each sample; in a transformer, by all of them.
    With `as_grid_rows`, a grid layer instead appends them as bottom rows, where they compete to be neighbours
    and no position bias applies. `keys`, (Q, C), are heard by every node, after any key and value projection.
    """

    features: Tensor
    links: int = 9
    as_grid_rows: bool = False
    keys: Tensor | None = None


class EdgeOffsets(NamedTuple):
    """What is added to the sender's features on each edge: `shares` (E, M) times `vectors` (M, C).

    Without shares, every edge gets the one vector.
    """

    vectors: Tensor
    shares: Tensor | None = None


class Layer(ABC):
    """One layer's graph during one pass. Node tensors are (B, N, C) or (N, C); act on the last axis."""

    index: int
    memo: dict[str, Any]  # lasts for the pass, to carry values from one site to a later one
    peers: Tensor  # at the virtual-nodes site: the real nodes, in the space that virtual ones join
    edges: tuple[Tensor, Tensor]  # at the messages site: senders and receivers, with any self-loops

    @abstractmethod
    def neighbour_mean(self, values: Tensor, virtual_values: Tensor | None = None) -> Tensor:
        """Each node's mean over the neighbours it aggregated, at the `update` site.

        Virtual neighbours count if their values, (M, C), are given.
        """

    @abstractmethod
    def pool(self, values: Tensor) -> Tensor:
        """Each sample's mean over its nodes, (B, C)."""


class Prompt(nn.Module):
    """Every site, changing nothing. A method overrides the ones it uses."""

    # Sites that are used other than by overriding their hooks.
    needs: ClassVar[tuple[str, ...]] = ()

    # Promises that allow faster paths. A subclass does not inherit them.
    # `update` is affine in the output and in neighbour means, so the last layer may be pooled before it.
    update_is_affine: ClassVar[bool] = False
    # No site is random or tells equal rows apart, so nodes with equal surroundings may share one row.
    keeps_equal_nodes_equal: ClassVar[bool] = False
    # It runs under `torch.vmap` and never replaces a tensor while training, so seeds may share one pass.
    stackable: ClassVar[bool] = False
    # No site, nor the loss, mixes the samples of a batch, so a step may take them a few at a time.
    separable: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        for promise in ("update_is_affine", "keeps_equal_nodes_equal", "stackable", "separable"):
            setattr(cls, promise, vars(cls).get(promise, False))

    def pixels(self, images: Tensor, memo: dict[str, Any]) -> Tensor:
        """Changes normalised images, (B, 3, S, S)."""
        return images

    def input_graph(self, batch: GraphBatch) -> GraphBatch:
        """Changes the graphs themselves, whose `x` is already embedded."""
        return batch

    def embedded(self, features: Tensor) -> Tensor:
        """Changes the embedded nodes, once, before the first layer."""
        return features

    def nodes(self, features: Tensor, layer: Layer) -> Tensor:
        """Changes the real nodes' features before a layer aggregates them."""
        return features

    def virtual_nodes(self, layer: Layer) -> VirtualNodes | None:
        """Adds nodes to a layer. A transformer carries them on until a later layer replaces them."""
        return None

    def messages(self, features: Tensor, layer: Layer) -> EdgeOffsets | None:
        """Changes what each of `layer.edges` carries."""
        return None

    def update(self, output: Tensor, layer: Layer) -> Tensor:
        """Changes the output of a layer's aggregation, before any skip connection is added."""
        return output

    def feed_forward(self, output: Tensor, layer: Layer) -> Tensor:
        """Likewise for a layer's feed-forward branch, where it has one."""
        return output

    @classmethod
    @cache
    def overrides(cls, hook: str) -> bool:
        """Whether the class replaces the first definition of a method."""
        return sum(hook in vars(base) for base in cls.__mro__ if base is not nn.Module) > 1

    @classmethod
    def sites(cls) -> list[str]:
        return [
            site for site, hooks in SITE_HOOKS.items() if site in cls.needs or any(map(cls.overrides, hooks))
        ]


NO_PROMPT = Prompt()
