"""Dropout, with the ReLU and the train-mode batch norm before it."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.ops.backend import as_arrays, runs_natively
from graphprompt_bench.benchmark.core.ops.linear import linear, linear_without_bias

_NO_DRAWS = np.empty((0, 0), np.uint8)


def dropout(x: Tensor, probability: float, rectify: bool) -> Tensor:
    if rectify:
        x = x.relu()
    if probability == 0:
        return x
    if probability != 0.5 or not runs_natively(x):
        return F.dropout(x, probability)
    # A byte's second bit is worth 0 or 2, which is the mask and its scale at once.
    return x * (_random_bytes(x) & 2).to(x.dtype)


def linear_norm_dropout(x: Tensor, layer: nn.Linear, norm: Any, probability: float, rectify: bool) -> Tensor:
    """In train mode the steps after the product cost as much as it does, unless they share their passes."""
    takes_statistics = norm is not None and norm.training and len(x) > 1
    if not (takes_statistics and runs_natively(x) and probability in (0, 0.5)):
        output = linear(x, layer, norm, "relu" if rectify else None)
        return dropout(output, probability, rectify=False)
    norm.num_batches_tracked += 1
    # The norm would subtract the linear layer's bias again, so only the running mean is told of it.
    projected = linear_without_bias(x, layer).to(norm.weight.dtype)
    return _Fused.apply(projected, layer.bias, norm.weight, norm.bias, norm, probability, rectify)


def _random_bytes(like: Tensor) -> Tensor:
    """The CPU's generator is slower than a layer's matrix products, so each draw serves eight values."""
    draws = torch.empty(math.ceil(like.numel() / 8), dtype=torch.int64).random_()
    return draws.view(torch.uint8)[: like.numel()].view(like.shape)


class _Fused(torch.autograd.Function):
    """Keeps only its input for the backward pass, so the output's memory is reused while still in cache."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        skipped_bias: Tensor,
        weight: Tensor,
        bias: Tensor,
        norm: Any,
        probability: float,
        rectify: bool,
    ) -> Tensor:
        from graphprompt_bench.backbones.kernels.dropout_numba import normalise, statistics

        rows, *parameters = as_arrays(x, skipped_bias, weight, bias, norm.running_mean, norm.running_var)
        table = statistics(rows, *parameters, norm.momentum, norm.eps)
        draws = _random_bytes(x).numpy() if probability else _NO_DRAWS
        floor = 0.0 if rectify else -np.inf
        ctx.arrays = rows, table, draws, floor
        output = torch.empty_like(x)
        normalise(*ctx.arrays, output.numpy())
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from graphprompt_bench.backbones.kernels.dropout_numba import normalise_backward

        gradient = gradient.contiguous()
        for_x = torch.empty_like(gradient)
        for_weight, for_bias = map(
            torch.from_numpy, normalise_backward(*ctx.arrays, *as_arrays(gradient, for_x))
        )
        return for_x, torch.zeros_like(for_bias), for_weight, for_bias, None, None, None
