"""The layers that vision GNNs share, on channels-last tensors. Attribute names are the checkpoints'."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.vig.grid_graph import GridGraph
from graphprompt_bench.backbones.vig.positions import Size
from graphprompt_bench.benchmark.core.ops.linear import Activation, convolution, linear
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm
from graphprompt_bench.benchmark.core.sites import Prompt, VirtualNodes

# Branches start small, which lets a deep model train from scratch in a few epochs.
INITIAL_BRANCH_SCALE = 0.1


class ConvNorm(nn.Sequential):
    """A convolution and its batch norm. A 1x1 convolution takes rows, and a 3x3 one takes a grid."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> None:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)
        super().__init__(conv, BatchNorm(outputs))

    def forward(self, x: Tensor, activation: Activation = None, residual: Tensor | None = None) -> Tensor:
        conv, norm = self
        assert isinstance(conv, nn.Conv2d)
        if conv.kernel_size != (1, 1):
            return convolution(x, conv, norm, activation)
        return linear(x, conv, norm, activation, residual)


class Stem(nn.Sequential):
    """From images (B, 3, S, S) to a grid (B, H, W, C), by a strided convolution and a GELU for each width."""

    def __init__(self, widths: Sequence[int], ends_unstrided: bool) -> None:
        super().__init__()
        for inputs, outputs in pairwise((3, *widths)):
            self.extend([*ConvNorm(inputs, outputs, 3, stride=2), nn.GELU()])
        if ends_unstrided:
            self.extend(ConvNorm(widths[-1], widths[-1], 3))

    def forward(self, images: Tensor) -> Tensor:
        grid = images.permute(0, 2, 3, 1).contiguous()
        layers = list(self)
        for start in range(0, len(layers), 3):
            conv, norm, *activation = layers[start : start + 3]
            grid = convolution(grid, conv, norm, "gelu" if activation else None)
        return grid


class Downsample(nn.Module):
    """Halves a grid's side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = ConvNorm(inputs, outputs, 3, stride=2)

    def forward(self, grid: Tensor) -> Tensor:
        return self.conv(grid)


class Grapher(nn.Module, ABC):
    """A block's message-passing branch: x + W_out convolve(W_in x)."""

    fc1: ConvNorm
    fc2: ConvNorm

    @abstractmethod
    def new_graph(self, index: int, memo: dict[str, Any], size: Size) -> GridGraph:
        """This layer's graph for one forward pass, as yet without edges."""

    @abstractmethod
    def convolve(self, nodes: Tensor, virtual: VirtualNodes | None, graph: Any) -> Tensor:
        """Connects the nodes, (B, N, C), and updates them with their messages to (B, N, 2C)."""

    def forward(self, x: Tensor, graph: GridGraph, prompt: Prompt, drop_probability: float) -> Tensor:
        nodes = graph.peers = prompt.nodes(self.fc1(x), graph)
        hidden = self.convolve(nodes, prompt.virtual_nodes(graph), graph)
        has_extra_rows = hidden.shape[1] > x.shape[1]
        if not (drop_probability or prompt.overrides("update") or has_extra_rows):
            return self.fc2(hidden, residual=x)
        output = self.fc2(hidden)[:, : x.shape[1]]
        return x + drop_path(prompt.update(output, graph), drop_probability)


class FeedForward(nn.Module):
    """x + W_2 GELU(W_1 x), through four times the dimension."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = ConvNorm(width, 4 * width)
        self.fc2 = ConvNorm(4 * width, width)

    def forward(self, x: Tensor, graph: GridGraph, prompt: Prompt, drop_probability: float) -> Tensor:
        hidden = self.fc1(x, "gelu")
        if not (drop_probability or prompt.overrides("feed_forward")):
            return self.fc2(hidden, residual=x)
        return x + drop_path(prompt.feed_forward(self.fc2(hidden), graph), drop_probability)


def drop_path(output: Tensor, probability: float) -> Tensor:
    """Stochastic depth: drops a branch's whole output for some images."""
    if not probability:
        return output
    one_for_each_image = output.new_ones(len(output), *[1] * (output.ndim - 1))
    return output * F.dropout(one_for_each_image, probability)


class Block(nn.ModuleList):
    """A Grapher, then a feed-forward branch. It is the layer that a prompt knows by `index`."""

    def __init__(self, index: int, width: int, grapher: Grapher, drop_probability: float) -> None:
        branches = grapher, FeedForward(width)
        super().__init__(branches)
        self.index = index
        self.drop_probability = drop_probability
        for branch in branches:
            nn.init.constant_(branch.fc2.get_parameter("1.weight"), INITIAL_BRANCH_SCALE)

    def forward(self, grid: Tensor, prompt: Prompt, memo: dict[str, Any]) -> Tensor:
        grapher, _ = self
        assert isinstance(grapher, Grapher)
        graph = grapher.new_graph(self.index, memo, (grid.shape[1], grid.shape[2]))
        x = grid.flatten(1, 2)
        for branch in self:
            x = branch(x, graph, prompt, self.drop_probability if self.training else 0.0)
        return x.view_as(grid)
