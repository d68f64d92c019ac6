"""What MobileViG and GreedyViG share: the stem, the convolutional block and the classifier."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.vig.base import DROP_PATH, IMAGENET_CLASSES, VisionGNN
from graphprompt_bench.backbones.vig.blocks import (
    INITIAL_BRANCH_SCALE,
    ConvNorm,
    Downsample,
    Stem,
    drop_path,
)
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.hub import HubFile
from graphprompt_bench.benchmark.core.ops.linear import convolution, linear
from graphprompt_bench.benchmark.core.sites import Prompt
from graphprompt_bench.benchmark.core.weights import Weights

PREPROCESSING = Weights(crop_fraction=224 / 248, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def release(repository: str, filename: str) -> Weights:
    source = HubFile.of(repository, filename=filename)
    return replace(PREPROCESSING, source=source, data="ImageNet-1k", objective="supervised")


def layer_scale(*shape: int) -> nn.Parameter:
    """The authors start at 1e-5, where a prompt would reach nothing of an untrained model's output."""
    return nn.Parameter(torch.full(shape, INITIAL_BRANCH_SCALE))


def drop_probabilities(blocks: int) -> Iterator[float]:
    return (DROP_PATH * position / (blocks - 1) for position in range(blocks))


class ConvBlock(nn.Module):
    """An inverted residual: x + λ W_2 GELU(depthwise(GELU(W_1 x))), through four times the dimension.

    The two models' checkpoints name its parts differently, so each has a subclass that holds the names.
    """

    branch_name: ClassVar[str]
    layer_names: ClassVar[Sequence[str]]  # each convolution, and then its norm
    scale_shape: ClassVar[tuple[int, ...]]  # after the channels

    def __init__(self, width: int, drop_probability: float) -> None:
        super().__init__()
        hidden = 4 * width
        depthwise = ConvNorm(hidden, hidden, 3, groups=hidden)
        layers = [*ConvNorm(width, hidden), *depthwise, *ConvNorm(hidden, width)]
        self.add_module(self.branch_name, nn.ModuleDict(dict(zip(self.layer_names, layers, strict=True))))
        self.layer_scale_2 = layer_scale(width, *self.scale_shape)
        self.drop_probability = drop_probability

    def forward(self, grid: Tensor) -> Tensor:
        layers = list(self.get_submodule(self.branch_name).children())
        hidden = linear(grid, layers[0], layers[1], "gelu")
        hidden = convolution(hidden, layers[2], layers[3], "gelu")
        output = linear(hidden, layers[4], layers[5])
        output = drop_path(output, self.drop_probability if self.training else 0.0)
        return grid.addcmul(output, self.layer_scale_2.flatten().to(output.dtype))


class HybridViG(VisionGNN):
    """Convolutional blocks and graph blocks in four stages. Only the graph blocks are a prompt's layers."""

    classifier_prefixes = ("prediction", "head", "dist_head")
    logits_weight = "head.weight"

    widths: ClassVar[tuple[int, ...]]
    classifier_width: ClassVar[int] = 768

    def __init__(self, modality: Modality = "image") -> None:
        super().__init__(modality)
        self.width = self.widths[-1]
        self.weights = PREPROCESSING
        stem = Stem([self.widths[0] // 2, self.widths[0]], ends_unstrided=False)
        self.stem = nn.ModuleDict({"stem": stem})
        self.build_stages()
        self.reset_pretrained_head(IMAGENET_CLASSES)

    @abstractmethod
    def build_stages(self) -> None: ...

    @abstractmethod
    def blocks(self) -> Iterable[Any]:
        """Everything between the stem and the classifier, in order."""

    @property
    def pos_embed(self) -> nn.Parameter:  # type: ignore[override]
        raise BenchmarkError(f"{type(self).__name__} has no position embedding to train.")

    def encode(self, inputs: Tensor, prompt: Prompt) -> Tensor:
        memo: dict[str, Any] = {}
        grid = self.stem["stem"](prompt.pixels(inputs, memo))
        for block in self.blocks():
            if isinstance(block, ConvBlock | Downsample):
                grid = block(grid)
                continue
            if block.index == 0:
                grid = prompt.embedded(grid.flatten(1, 2)).view_as(grid)
            grid = block(grid, prompt, memo)
        return grid.mean((1, 2))

    def reset_pretrained_head(self, classes: int) -> None:
        self.pretrained_classes = classes
        self.prediction = nn.ModuleList()
        self.head: nn.Module = nn.Identity()
        self.dist_head: nn.Module = nn.Identity()
        if classes:
            self.prediction.extend([nn.Identity(), *ConvNorm(self.width, self.classifier_width)])
            self.head = nn.Conv2d(self.classifier_width, classes, 1)
            self.dist_head = nn.Conv2d(self.classifier_width, classes, 1)

    def pretrained_logits(self, features: Tensor) -> Tensor:
        """The mean of two heads, of which one learned from the labels and the other from a teacher."""
        _, conv, norm = self.prediction
        hidden = linear(features, conv, norm, "gelu")
        return (linear(hidden, self.head) + linear(hidden, self.dist_head)) / 2
