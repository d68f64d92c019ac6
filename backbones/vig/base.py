"""The base classes of the vision GNNs."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.vig.blocks import Block, ConvNorm, Downsample, Grapher, Stem
from graphprompt_bench.backbones.vig.positions import Size, resize_grid
from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.ops.memo import memoised
from graphprompt_bench.benchmark.core.sites import LayerShape, Prompt
from graphprompt_bench.benchmark.core.weights import State

VIG_RELEASES = "https://github.com/huawei-noah/Efficient-AI-Backbones/releases/download"
IMAGENET_CLASSES = 1000
DROP_PATH = 0.1  # the last block's probability; the first block's is 0


class VisionGNN(ImageBackbone):
    """Loads a checkpoint whose classifier has any number of classes, or is missing."""

    classifier_prefixes: ClassVar[tuple[str, ...]]
    logits_weight: ClassVar[str]  # the key of a tensor with a row for each class

    @classmethod
    def from_state(cls, state: State) -> tuple[Self, State]:
        model = cls("image")
        model.reset_pretrained_head(len(state.get(cls.logits_weight, ())))
        # The architecture defines the position tables, and a batch norm's counter changes no output.
        defaults = {key: table for key, table in model.named_buffers() if key.endswith("relative_pos")}
        for key in model.state_dict():
            if key.endswith("num_batches_tracked"):
                defaults[key] = torch.tensor(0, device="cpu")
        state = defaults | state
        # Only AutoVP uses the classifier, so an incomplete one is left out and the encoder still loads.
        classifier = {key for key in model.state_dict() if key.startswith(cls.classifier_prefixes)}
        if not classifier or not classifier <= state.keys():
            model.reset_pretrained_head(0)
            state = {key: own for key, own in state.items() if not key.startswith(cls.classifier_prefixes)}
        return model, state

    def linear_maps(self) -> dict[str, nn.Module]:
        maps = super().linear_maps()
        return {name: layer for name, layer in maps.items() if not name.startswith(self.classifier_prefixes)}


class ViG(VisionGNN):
    """A stem, a position embedding and stages of blocks. Each stage halves the side of the one before."""

    classifier_prefixes = ("prediction",)
    logits_weight = "prediction.4.weight"

    depths: ClassVar[tuple[int, ...]]
    widths: ClassVar[tuple[int, ...]]
    stem_halvings: ClassVar[int]

    def __init__(self, modality: Modality = "image") -> None:
        super().__init__(modality)
        self.width = self.widths[-1]
        side = self.side_of(0)
        self.pos_embed = nn.Parameter(torch.zeros(1, self.widths[0], side, side))
        stem_widths = [self.widths[0] // 2**remaining for remaining in reversed(range(self.stem_halvings))]
        self.stem = nn.ModuleDict({"convs": Stem(stem_widths, ends_unstrided=True)})
        self.backbone = nn.ModuleList()
        for stage, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True)):
            if stage:
                self.backbone.append(Downsample(self.widths[stage - 1], width))
            first_index = sum(self.depths[:stage])
            for index in range(first_index, first_index + depth):
                drop_probability = DROP_PATH * index / (sum(self.depths) - 1)
                self.backbone.append(Block(index, width, self.new_grapher(stage, index), drop_probability))
        self.reset_pretrained_head(IMAGENET_CLASSES)

    @abstractmethod
    def new_grapher(self, stage: int, index: int) -> Grapher: ...

    @abstractmethod
    def layer_shape(self, stage: int) -> LayerShape: ...

    def side_of(self, stage: int) -> int:
        """The patches along one side of a stage's grid, at the current `image_size`."""
        return math.ceil(self.image_size / 2 ** (self.stem_halvings + stage))

    @property
    def layers(self) -> list[LayerShape]:
        return [self.layer_shape(stage) for stage, depth in enumerate(self.depths) for _ in range(depth)]

    def encode(self, inputs: Tensor, prompt: Prompt) -> Tensor:
        memo: dict[str, Any] = {}
        grid = self.stem["convs"](prompt.pixels(inputs, memo))
        positions = self._positions((grid.shape[1], grid.shape[2])).to(grid.dtype)
        grid = prompt.embedded((grid + positions).flatten(1, 2)).view_as(grid)
        for module in self.backbone:
            grid = module(grid) if isinstance(module, Downsample) else module(grid, prompt, memo)
        return grid.mean((1, 2))

    def _positions(self, size: Size) -> Tensor:
        def resized() -> Tensor:
            return resize_grid(self.pos_embed, size).permute(0, 2, 3, 1).contiguous()

        return memoised(self, [self.pos_embed], resized, key=size)

    def drop_position_bias(self) -> None:
        for key, table in self.named_buffers():
            if key.endswith("relative_pos"):
                table.zero_()

    def reset_pretrained_head(self, classes: int) -> None:
        self.pretrained_classes = classes
        self.prediction = nn.ModuleList()
        if classes:
            self.prediction.extend([*ConvNorm(self.width, 1024), nn.GELU(), nn.Identity()])
            self.prediction.append(nn.Conv2d(1024, classes, 1))

    def pretrained_logits(self, features: Tensor) -> Tensor:
        conv, norm, _, _, last = self.prediction
        return linear(linear(features, conv, norm, "gelu"), last)
