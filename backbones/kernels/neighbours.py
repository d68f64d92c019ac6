"""ViG's two inner loops: choosing each node's neighbours, and the maximum over them."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor


def select_neighbours(distances: Tensor, count: int, dilation: int) -> Tensor:
    """The keys of rank 0, d, 2d, ... in each row of (B, N, M), as (B, N, count). Ties go to the lower key."""
    if kernels := _kernels_for(distances):
        return kernels.select(distances.contiguous(), count, dilation)
    return distances.argsort(dim=-1, stable=True)[..., : count * dilation : dilation]


def max_relative(nodes: Tensor, keys: Tensor, neighbours: Tensor, links: Tensor) -> Tensor:
    """Interleaves each node's channels with those of max_j(key_j - node), as (B, N, 2C).

    j runs over the node's `neighbours`, (B, N, K), and over those of the last V keys that `links`, (B, N, V),
    marks. The first of equal keys gets the gradient.
    """
    if _kernels_for(nodes):
        return _MaxRelative.apply(nodes, keys, neighbours, links)
    with torch.no_grad():
        winners = _winners(keys, neighbours, links)
    return torch.stack([nodes, keys.gather(1, winners) - nodes], dim=-1).flatten(2)


def _winners(keys: Tensor, neighbours: Tensor, links: Tensor) -> Tensor:
    """The key that holds each node's maximum in each channel."""
    linked = torch.arange(keys.shape[1] - links.shape[2], keys.shape[1], device=keys.device)
    candidates = torch.cat([neighbours, torch.where(links, linked, neighbours[..., :1])], dim=2)
    samples = torch.arange(len(keys), device=keys.device)[:, None]
    # One candidate at a time, so that no (B, N, K, C) tensor is ever held.
    best, winners = keys[samples, candidates[..., 0]], candidates[..., :1]
    for candidate in candidates.unbind(2)[1:]:
        values = keys[samples, candidate]
        best, winners = torch.maximum(best, values), torch.where(values > best, candidate[..., None], winners)
    return winners.expand_as(best)


def _kernels_for(tensor: Tensor) -> ModuleType | None:
    if tensor.is_cpu and tensor.dtype in (torch.float32, torch.float64):
        from graphprompt_bench.backbones.kernels import neighbours_numba

        return neighbours_numba
    return None


class _MaxRelative(torch.autograd.Function):
    """Saves only the winning key of each channel for the backward pass."""

    @staticmethod
    def forward(ctx: Any, nodes: Tensor, keys: Tensor, neighbours: Tensor, links: Tensor) -> Tensor:
        ctx.kernels, ctx.key_count = _kernels_for(nodes), keys.shape[1]
        inputs = (tensor.detach().contiguous() for tensor in (nodes, keys.to(nodes.dtype), neighbours, links))
        output, winners = ctx.kernels.max_relative(*inputs)
        ctx.save_for_backward(winners)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.kernels.max_relative_backward(
            gradient.contiguous(), *ctx.saved_tensors, ctx.key_count
        )
        return *gradients, None, None
