"""A batch norm in evaluation mode is a scale and a shift, so the layer before it can absorb it."""

from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.backbones.kernels.blocks import FixedBlockProduct

Affine = nn.Linear | nn.Conv2d
_folded: WeakKeyDictionary[nn.Module, tuple[list[tuple[int, int]], Tensor, Tensor]] = WeakKeyDictionary()


def linear_with_norm(x: Tensor, layer: Affine, norm: nn.BatchNorm1d | None) -> Tensor:
    """A linear layer or a 1x1 convolution, then the norm, on rows (..., C)."""
    if norm is None or norm.training:
        output = F.linear(x, layer.weight.flatten(1), layer.bias)
        return output if norm is None else norm(output)
    weight, bias = _fold(layer, norm)
    return F.linear(x, weight.flatten(1), bias)


def conv_with_norm(grid: Tensor, conv: nn.Conv2d, norm: nn.BatchNorm1d) -> Tensor:
    """A convolution, then the norm, on a grid (B, H, W, C)."""
    weight, bias = (conv.weight, conv.bias) if norm.training else _fold(conv, norm)
    output = F.conv2d(grid.permute(0, 3, 1, 2), weight, bias, conv.stride, conv.padding, groups=conv.groups)
    output = output.permute(0, 2, 3, 1).contiguous()
    return norm(output) if norm.training else output


def grouped_with_norm(x: Tensor, conv: nn.Conv2d, norm: nn.BatchNorm1d) -> Tensor:
    """A grouped 1x1 convolution, then the norm, on rows (B, N, C)."""
    if norm.training or conv.weight.requires_grad or not x.is_cpu or torch.is_autocast_enabled("cpu"):
        return conv_with_norm(x[:, None], conv, norm).squeeze(1)
    weight, bias = _fold(conv, norm)
    return FixedBlockProduct.apply(x, weight.flatten(1).unflatten(0, (conv.groups, -1)), bias)


def _fold(layer: Affine, norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    sources = [*layer._parameters.values(), *norm._parameters.values(), *norm._buffers.values()]
    tensors = [tensor for tensor in sources if tensor is not None]
    if any(tensor.requires_grad for tensor in tensors):
        _folded.pop(layer, None)
        return _combine(layer, norm)
    # Any move or in-place change of a tensor alters its stamp.
    stamp = [(tensor.data_ptr(), tensor._version) for tensor in tensors]
    if layer not in _folded or _folded[layer][0] != stamp:
        with torch.inference_mode(False):
            _folded[layer] = (stamp, *_combine(layer, norm))
    return _folded[layer][1:]


def _combine(layer: Affine, norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    assert layer.bias is not None and norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight = layer.weight * scale.view(-1, *[1] * (layer.weight.ndim - 1))
    if weight.ndim == 4:
        weight = weight.contiguous(memory_format=torch.channels_last)
    return weight, (layer.bias - norm.running_mean) * scale + norm.bias
