"""Learned borders around an image."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.method import Method

REFERENCE_SIZE = 224  # the size that the papers' pixel counts refer to


class FrameOptions(Method.Options):
    frame: PositiveInt = 30
    """The frame's width in pixels at an image size of 224 px. It scales with the image size."""
    init_std: NonNegativeFloat = 0.0
    """The standard deviation of the frame's initial values. The papers use 1."""


class Border(nn.Module):
    """The pixels outside a centred square. Only they are stored, so parameter counts are the papers'."""

    positions: Tensor

    def __init__(self, size: int, inner: int) -> None:
        super().__init__()
        self.size = size
        self.start = (size - inner) // 2
        outside = torch.ones(3, size, size, dtype=torch.bool)
        outside[:, self.start : self.start + inner, self.start : self.start + inner] = False
        self.register_buffer("positions", outside.flatten().nonzero()[:, 0], persistent=False)

    @classmethod
    def of_width(cls, size: int, options: Any) -> Border:
        width = max(1, round(options.frame * size / REFERENCE_SIZE))
        return cls(size, max(0, size - 2 * width))

    @property
    def count(self) -> int:
        return len(self.positions)

    def forward(self, values: Tensor) -> Tensor:
        """Scatters (B, count) values into (B, 3, size, size) images that are zero inside the border."""
        canvas = values.new_zeros(len(values), 3 * self.size**2).index_copy(1, self.positions, values)
        return canvas.view(-1, 3, self.size, self.size)
