"""A frozen layer's weight, with a batch norm folded in and packed for oneDNN."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.ops import onednn
from graphprompt_bench.benchmark.core.ops.backend import is_transformed
from graphprompt_bench.benchmark.core.ops.memo import forget, memoised
from graphprompt_bench.benchmark.core.ops.onednn import Activation


def fold(weight: Tensor, bias: Tensor | None, norm: Any) -> tuple[Tensor, Tensor | None]:
    """A batch norm in evaluation mode is a scale and a shift, so the layer before it can absorb it."""
    if norm is None:
        return weight, bias
    scale = norm_scale(norm)
    shift = -norm.running_mean if bias is None else bias - norm.running_mean
    return weight * scale.view(-1, *[1] * (weight.ndim - 1)), shift * scale + norm.bias


def norm_scale(norm: Any) -> Tensor:
    return norm.weight * (norm.running_var + norm.eps).rsqrt()


class FrozenWeight:
    """A weight and bias that do not train, with any batch norm after them folded in."""

    def __init__(self, weight: Tensor, bias: Tensor | None, norm: nn.Module | None, groups: int) -> None:
        self._sources = weight, bias, norm
        self.groups = groups
        self._packed: tuple[object, Tensor, Tensor | None] | None = None  # what for, weight and bias

    @cached_property
    def folded(self) -> tuple[Tensor, Tensor | None]:
        """The weight and bias for torch's own operations."""
        with torch.inference_mode(False), torch.no_grad():  # a later training step may have to save them
            weight, bias = self._fold()
            if weight.ndim == 4:
                weight = weight.contiguous(memory_format=torch.channels_last)
        return weight, bias

    @cached_property
    def transposed(self) -> FrozenWeight:
        """What the backward pass multiplies by."""
        return _Transposed(*self._sources, self.groups)

    @cached_property
    def without_bias(self) -> FrozenWeight:
        """For a layer with no norm after it."""
        return FrozenWeight(self._sources[0], None, None, self.groups)

    def multiply(self, x: Tensor, activation: Activation = None, residual: Tensor | None = None) -> Tensor:
        """The product through oneDNN, without autograd. The weight is packed on first use."""
        if self.groups == 1:
            return onednn.multiply(x, *self._packed_for(x.dtype, None), activation, residual)
        packed, bias = self._packed_for(x.dtype, row_count=x.numel() // x.shape[-1])
        output = onednn.multiply_groups(x, packed, bias, activation, self.groups)
        return output if residual is None else output.add_(residual)

    def _packed_for(self, precision: torch.dtype, row_count: int | None) -> tuple[Tensor, Tensor | None]:
        """Only the latest packing is kept. A grouped weight is packed for a number of rows."""
        known = self._packed
        if known is None or known[0] != (precision, row_count):
            weight, bias = self._fold()
            weight = weight.flatten(1).to(precision)
            if row_count is None:
                packed = onednn.pack(weight)
            else:
                packed = onednn.pack_groups(weight, self.groups, row_count)
            if bias is not None:
                bias = bias.to(precision)
            known = self._packed = (precision, row_count), packed, bias
        return known[1:]

    def _fold(self) -> tuple[Tensor, Tensor | None]:
        return fold(*self._sources)


class _Transposed(FrozenWeight):
    @cached_property
    def transposed(self) -> FrozenWeight:
        """For a second derivative."""
        return FrozenWeight(_transpose(self._fold()[0], self.groups), None, None, self.groups)

    def _fold(self) -> tuple[Tensor, None]:
        return _transpose(super()._fold()[0], self.groups), None


def _transpose(weight: Tensor, groups: int) -> Tensor:
    return weight.flatten(1).unflatten(0, (groups, -1)).mT.flatten(0, 1)


def frozen_weight(layer: Any, norm: nn.Module | None) -> FrozenWeight | None:
    """The layer's copies, made anew if any of its tensors has changed. None if one of them trains."""
    if is_transformed():
        return None
    sources = [*layer._parameters.values()]
    if norm is not None:
        sources += [*norm._parameters.values(), *norm._buffers.values()]
    tensors = [tensor for tensor in sources if tensor is not None]
    if any(tensor.requires_grad for tensor in tensors):
        forget(layer)
        return None
    return memoised(
        layer, tensors, lambda: FrozenWeight(layer.weight, layer.bias, norm, getattr(layer, "groups", 1))
    )
