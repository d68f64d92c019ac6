"""A product with a frozen block-diagonal matrix."""

from typing import Any

import torch
from torch import Tensor


class FixedBlockProduct(torch.autograd.Function):
    """x @ diag(blocks).T + bias, for square blocks. Unlike a grouped convolution, it does not save x."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, blocks: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(blocks)
        return _multiply(x, blocks.mT).add_(bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _multiply(gradient, *ctx.saved_tensors), None, None


def _multiply(x: Tensor, blocks: Tensor) -> Tensor:
    output = x.new_empty(x.shape)
    sources, targets = (rows.flatten(0, -2).chunk(len(blocks), dim=1) for rows in (x, output))
    for source, block, target in zip(sources, blocks, targets, strict=True):
        torch.mm(source, block, out=target)
    return output
