"""GreedyViG in its three sizes, and their released weights."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, ClassVar

from torch import Tensor, nn

from graphprompt_bench.backbones.vig.axial_graph import GreedyGraph
from graphprompt_bench.backbones.vig.blocks import ConvNorm, Downsample, drop_path
from graphprompt_bench.backbones.vig.hybrid import (
    ConvBlock,
    HybridViG,
    drop_probabilities,
    layer_scale,
    release,
)
from graphprompt_bench.benchmark.core.ops.linear import convolution, linear
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import LayerShape, Prompt

REPOSITORY = "SLDGroup/GreedyViG"
STEPS = (8, 4, 2, 1)  # between a node's candidates, by stage


class GreedyConvBlock(ConvBlock):
    branch_name = "dws"
    layer_names = ("pw1", "norm1", "dw", "norm2", "pw2", "norm3")
    scale_shape = ()


class GreedyMixer(nn.Module):
    """The message-passing branch, without its scale and residual connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cpe = nn.ModuleDict({"pe": nn.Conv2d(width, width, 7, padding=3, groups=width)})
        self.fc1 = ConvNorm(width, width)
        self.graph_conv = nn.ModuleDict({"nn": ConvNorm(2 * width, width)})
        self.fc2 = ConvNorm(width, width)

    def forward(self, grid: Tensor, graph: GreedyGraph, prompt: Prompt) -> Tensor:
        with_positions = grid + convolution(grid, self.cpe["pe"])
        nodes = graph.peers = prompt.nodes(self.fc1(with_positions.flatten(1, 2)), graph)
        messages = graph.aggregate(nodes, prompt.virtual_nodes(graph), sign=1)
        return self.fc2(self.graph_conv["nn"](messages, "gelu"))


class GreedyBlock(nn.Module):
    """A prompt sees each branch after its scale λ, which would otherwise shrink the prompt too."""

    def __init__(self, index: int, width: int, step: int, drop_probability: float) -> None:
        super().__init__()
        self.index = index
        self.step = step
        self.drop_probability = drop_probability
        self.mixer = GreedyMixer(width)
        self.ffn = nn.ModuleList([*ConvNorm(width, 4 * width), nn.GELU(), *ConvNorm(4 * width, width)])
        self.layer_scale_1 = layer_scale(width)
        self.layer_scale_2 = layer_scale(width)

    def forward(self, grid: Tensor, prompt: Prompt, memo: dict[str, Any]) -> Tensor:
        graph = GreedyGraph(self.index, memo, (grid.shape[1], grid.shape[2]), self.step)
        drop_probability = self.drop_probability if self.training else 0.0

        def add_branch(x: Tensor, output: Tensor, scale: Tensor, site: str) -> Tensor:
            scale = scale.to(output.dtype)
            if not prompt.overrides(site):
                return x.addcmul(drop_path(output, drop_probability), scale)
            return x + drop_path(getattr(prompt, site)(output * scale, graph), drop_probability)

        x = add_branch(grid.flatten(1, 2), self.mixer(grid, graph, prompt), self.layer_scale_1, "update")
        first, first_norm, _, second, second_norm = self.ffn
        output = linear(linear(x, first, first_norm, "gelu"), second, second_norm)
        return add_branch(x, output, self.layer_scale_2, "feed_forward").view_as(grid)


class GreedyViG(HybridViG):
    """From "GreedyViG: Dynamic Axial Graph Construction for Efficient Vision GNNs" (Munir et al., 2024).

    Each of four stages has convolutional blocks and then graph blocks. Those apply
    x = x + λ W_out GELU(W [h_i, max_j (h_j - h_i)]) with h = W_in (x + depthwise(x)), and then a feed-forward
    branch. j runs over evenly spaced patches of i's row and column, if their L1 distance from i is more than
    a standard deviation below the image's mean distance. Up to 32 px, the graph has no edges.

    Shapes:
        The input is normalised images, (B, 3, S, S). The nodes of stage s = 0 to 3 are (B, N, widths[s]),
        with N = (S / 2^(s + 2))². The output is the last stage's mean, (B, widths[3]).
    """

    conv_depths: ClassVar[tuple[int, ...]]
    graph_depths: ClassVar[tuple[int, ...]]

    def build_stages(self) -> None:
        probabilities = drop_probabilities(sum(self.conv_depths) + sum(self.graph_depths))
        self.backbone: Any = nn.ModuleList()
        for stage, width in enumerate(self.widths):
            blocks = nn.ModuleList()
            if stage:
                blocks.append(Downsample(self.widths[stage - 1], width))
            for _ in range(self.conv_depths[stage]):
                blocks.append(GreedyConvBlock(width, next(probabilities)))
            first_index = sum(self.graph_depths[:stage])
            for index in range(first_index, first_index + self.graph_depths[stage]):
                blocks.append(GreedyBlock(index, width, STEPS[stage], next(probabilities)))
            self.backbone.append(blocks)

    def blocks(self) -> Iterable[Any]:
        return chain.from_iterable(self.backbone)

    @property
    def layers(self) -> list[LayerShape]:
        stages = zip(self.widths, self.graph_depths, strict=True)
        return [LayerShape(width, has_feed_forward=True) for width, depth in stages for _ in range(depth)]


@register_backbone("greedyvig_s")
class GreedyViGSmall(GreedyViG):
    conv_depths = (2, 2, 6, 2)
    graph_depths = (2, 2, 2, 2)
    widths = (48, 96, 192, 384)
    released: ClassVar = {"in1k": release(REPOSITORY, "S_GreedyViG_81_1.pth")}


@register_backbone("greedyvig_m")
class GreedyViGMedium(GreedyViG):
    conv_depths = (3, 3, 9, 3)
    graph_depths = (3, 3, 3, 3)
    widths = (56, 112, 224, 448)


@register_backbone("greedyvig_b")
class GreedyViGBase(GreedyViG):
    conv_depths = (4, 4, 12, 3)
    graph_depths = (4, 4, 4, 3)
    widths = (64, 128, 256, 512)
    released: ClassVar = {"in1k": release(REPOSITORY, "B_GreedyViG_83_9.pth")}
