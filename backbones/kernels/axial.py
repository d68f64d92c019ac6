"""The inner loops of MobileViG and GreedyViG, where each node has a short list of candidates."""

from typing import Any

import torch
from torch import Tensor

from graphprompt_bench.backbones.kernels.neighbours import let_links_compete
from graphprompt_bench.benchmark.core.ops.backend import runs_natively


@torch.no_grad()
def l1_distances(nodes: Tensor, candidates: Tensor) -> Tensor:
    """From nodes (B, N, C) to their candidates (N, K), in at least float32: (B, N, K)."""
    nodes = nodes.to(torch.promote_types(nodes.dtype, torch.float32))
    if not runs_natively(nodes):
        return portable_l1_distances(nodes, candidates)
    from graphprompt_bench.backbones.kernels.axial_numba import fill_l1_distances
    from graphprompt_bench.benchmark.core.ops.threads import launch

    distances = nodes.new_empty(len(nodes), *candidates.shape)
    launch(fill_l1_distances, nodes.contiguous(), candidates.contiguous(), distances)
    return distances


def portable_l1_distances(nodes: Tensor, candidates: Tensor) -> Tensor:
    return torch.stack([(nodes[:, column] - nodes).abs().sum(2) for column in candidates.T], dim=2)


def with_largest_difference(keys: Tensor, neighbours: Tensor, links: Tensor, sign: int) -> Tensor:
    """Each node's features and then max_j sign (key_j - node), (B, N, 2C). All ties go to the first.

    Args:
        keys: (B, N + V, C): the nodes, then V virtual nodes.
        neighbours: (B, N, K) node numbers. Each node's first is its own, so no maximum is below 0.
        links: (B, N, V): the virtual nodes that j also runs over.
        sign: 1 or -1.
    """
    if not runs_natively(keys):
        return portable_with_largest_difference(keys, neighbours, links, sign)
    precision = torch.promote_types(keys.dtype, torch.float32)  # numba has no 16-bit floats
    return _LargestDifference.apply(keys.to(precision), neighbours, links, sign)


def portable_with_largest_difference(keys: Tensor, neighbours: Tensor, links: Tensor, sign: int) -> Tensor:
    with torch.no_grad():  # only the winners are needed for the backward pass
        signed = sign * keys
        samples = torch.arange(len(keys), device=keys.device)[:, None, None]
        best, places = signed[samples, neighbours].max(2)
        winners = neighbours.gather(2, places)
        if links.shape[2]:
            let_links_compete(best, winners, signed, links)
    nodes = keys[:, : neighbours.shape[1]]
    return torch.cat([nodes, sign * (keys.gather(1, winners) - nodes)], dim=2)


class _LargestDifference(torch.autograd.Function):
    """Saves only the winning key of each channel for the backward pass."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, neighbours: Tensor, links: Tensor, sign: int) -> Tensor:
        from graphprompt_bench.backbones.kernels.axial_numba import fill_largest_differences
        from graphprompt_bench.benchmark.core.ops.threads import launch

        samples, count, _ = neighbours.shape
        output = keys.new_empty(samples, count, 2 * keys.shape[2])
        winners = keys.new_empty(samples, count, keys.shape[2], dtype=torch.int32)
        inputs = (tensor.contiguous() for tensor in (keys, neighbours, links))
        launch(fill_largest_differences, *inputs, sign, output, winners)
        ctx.sign = sign
        ctx.key_shape = keys.shape
        ctx.save_for_backward(winners)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from graphprompt_bench.backbones.kernels.axial_numba import add_key_gradients
        from graphprompt_bench.benchmark.core.ops.threads import launch

        (winners,) = ctx.saved_tensors
        to_keys = gradient.new_zeros(ctx.key_shape)
        launch(add_key_gradients, gradient.contiguous(), winners, ctx.sign, to_keys)
        return to_keys, None, None, None
