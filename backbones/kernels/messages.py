"""GIN's aggregation with a ReLU on each message, which keeps edge offsets from being summed beforehand."""

from typing import Any

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.sites import EdgeOffsets
from graphprompt_bench.benchmark.core.sparse import SparseMatrix, runs_natively

MOST_UNROLLED = 64


def rectified_sum(nodes: Tensor, own: Tensor, edges: SparseMatrix, offsets: EdgeOffsets | None) -> Tensor:
    """own * h_i + the sum over edges j -> i of weight * ReLU(h_j + offset)."""
    if offsets is None or offsets.shares is None:
        return torch.addcmul(
            edges @ (nodes if offsets is None else nodes + offsets.vectors).relu(), nodes, own
        )
    if (
        runs_natively(nodes)
        and len(offsets.vectors) <= MOST_UNROLLED
        and not (edges.weights.requires_grad or own.requires_grad)
    ):
        return _Fused.apply(nodes, offsets.shares, offsets.vectors, float(own), edges)
    messages = torch.addmm(nodes.index_select(0, edges.columns), offsets.shares, offsets.vectors).relu()
    return (nodes * own).index_add(0, edges.rows, messages * edges.weights[:, None])


class _Fused(torch.autograd.Function):
    """Never builds the (E, C) messages. The backward pass computes each one again."""

    @staticmethod
    def forward(ctx: Any, nodes: Tensor, shares: Tensor, vectors: Tensor, own: float, edges: Any) -> Tensor:
        from graphprompt_bench.backbones.kernels.messages_numba import sum_messages

        tensors = nodes, shares, vectors, edges.columns, edges.rows, edges.weights.to(nodes.dtype)
        ctx.arrays, ctx.own = [tensor.contiguous().numpy() for tensor in tensors], own
        ctx.arrays.append((0,) * len(vectors))
        total = nodes * own
        sum_messages(*ctx.arrays, total.numpy())
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from graphprompt_bench.backbones.kernels.messages_numba import spread_gradient

        gradient = gradient.contiguous()
        for_nodes = gradient * ctx.own
        rest = spread_gradient(*ctx.arrays, gradient.numpy(), for_nodes.numpy())
        return for_nodes, *map(torch.from_numpy, rest), None, None
