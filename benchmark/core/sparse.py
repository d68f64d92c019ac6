"""Weighted sums over a graph's edges."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def runs_natively(tensor: Tensor) -> bool:
    """Whether the CPU's own kernels apply. Stacked seeds run under vmap, which needs the portable forms."""
    return tensor.is_cpu and not torch._C._are_functorch_transforms_active()


def add_product(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """total + left @ right. It may overwrite `total`."""
    return total.addmm_(left, right) if runs_natively(total) else total.addmm(left, right)


class SparseMatrix:
    """A fixed matrix with `weights` at (`rows`, `columns`), to multiply node features by."""

    def __init__(self, rows: Tensor, columns: Tensor, weights: Tensor, shape: tuple[int, int]) -> None:
        self.rows, self.columns, self.weights, self.shape = rows, columns, weights, shape

    def __matmul__(self, values: Tensor) -> Tensor:
        if runs_natively(values) and not self.weights.requires_grad:
            return _Product.apply(values, self)
        products = values.index_select(0, self.columns) * self.weights[:, None]
        return products.new_zeros(self.shape[0], values.shape[1]).index_add(0, self.rows, products)

    @cached_property
    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(self.columns, self.rows, self.weights, (self.shape[1], self.shape[0]))

    @cached_property
    def by_row(self) -> tuple[Tensor, Tensor, Tensor]:
        """Columns and weights in row order, and where each row starts."""
        # NumPy sorts 16-bit keys by radix, several times faster than torch sorts anything.
        keys = self.rows.numpy().astype(np.min_scalar_type(self.shape[0]))
        order, counts = (
            torch.from_numpy(keys.argsort(kind="stable")),
            self.rows.bincount(minlength=self.shape[0]),
        )
        return (
            self.columns.index_select(0, order),
            self.weights.index_select(0, order),
            counts.cumsum(0) - counts,
        )


class _Product(torch.autograd.Function):
    """`embedding_bag` is the CPU's fastest sparse product. Its own backward pass sorts at every call."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        columns, weights, starts = matrix.by_row
        return F.embedding_bag(
            columns,
            values.detach().contiguous(),
            starts,
            mode="sum",
            per_sample_weights=weights.to(values.dtype),
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed @ gradient, None
