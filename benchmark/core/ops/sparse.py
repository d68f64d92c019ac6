"""Weighted sums over a graph's edges."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.benchmark.core.ops.backend import runs_natively


class SparseMatrix:
    """A matrix with `weights` at (`rows`, `columns`), to multiply node features by. Entries may repeat."""

    def __init__(self, rows: Tensor, columns: Tensor, weights: Tensor, shape: tuple[int, int]) -> None:
        self.rows = rows
        self.columns = columns
        self.weights = weights
        self.shape = shape
        self._orders: dict[bool, tuple[Tensor, Tensor, Tensor]] = {}

    def __matmul__(self, values: Tensor) -> Tensor:
        if runs_natively(values):
            return _Product.apply(values, self.weights, self, False)
        return self.row_totals(values.index_select(0, self.columns))

    def reweighted(self, weights: Tensor) -> SparseMatrix:
        """The same entries with other weights. The two matrices sort their entries only once."""
        other = SparseMatrix(self.rows, self.columns, weights, self.shape)
        other._orders = self._orders
        return other

    def row_totals(self, entry_values: Tensor) -> Tensor:
        """Each row's weighted sum of values that belong to its entries."""
        weighted = entry_values * self.weights[:, None]
        return weighted.new_zeros(self.shape[0], weighted.shape[1]).index_add(0, self.rows, weighted)

    def multiply(self, values: Tensor, transpose: bool) -> Tensor:
        """On the CPU, with no gradient. `embedding_bag` is torch's fastest sparse product there."""
        _, columns, starts = self._by_row(transpose)
        weights = self._weights_by_column if transpose else self._weights_by_row
        return F.embedding_bag(
            columns,
            values.detach().contiguous(),
            starts,
            mode="sum",
            per_sample_weights=weights.to(values.dtype),
        )

    @cached_property
    def _weights_by_row(self) -> Tensor:
        return self.weights.detach().index_select(0, self._by_row(False)[0])

    @cached_property
    def _weights_by_column(self) -> Tensor:
        return self.weights.detach().index_select(0, self._by_row(True)[0])

    def _by_row(self, transpose: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The order that sorts the entries by row, their columns in that order, and where each row starts."""
        if transpose not in self._orders:
            rows, columns = (self.columns, self.rows) if transpose else (self.rows, self.columns)
            height = self.shape[1] if transpose else self.shape[0]
            # NumPy sorts 16-bit keys by radix, several times faster than torch sorts anything.
            keys = rows.numpy().astype(np.min_scalar_type(height))
            order = torch.from_numpy(keys.argsort(kind="stable"))
            counts = rows.bincount(minlength=height)
            self._orders[transpose] = order, columns.index_select(0, order), counts.cumsum(0) - counts
        return self._orders[transpose]


class _Product(torch.autograd.Function):
    """`embedding_bag`'s own backward pass sorts at every call."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, matrix: SparseMatrix, transpose: bool) -> Tensor:
        ctx.matrix = matrix
        ctx.transpose = transpose
        ctx.save_for_backward(values if ctx.needs_input_grad[1] else None)
        return matrix.multiply(values, transpose)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, (values,) = ctx.matrix, ctx.saved_tensors
        for_values = for_weights = None
        if ctx.needs_input_grad[0] and torch.is_grad_enabled():  # a second derivative is wanted
            for_values = _Product.apply(gradient, matrix.weights, matrix, not ctx.transpose)
        elif ctx.needs_input_grad[0]:
            for_values = matrix.multiply(gradient, not ctx.transpose)
        if values is not None:
            by_row, by_column = (values, gradient) if ctx.transpose else (gradient, values)
            for_weights = _dot_products(by_row, matrix.rows, by_column, matrix.columns)
        return for_values, for_weights, None, None


def _dot_products(left: Tensor, rows: Tensor, right: Tensor, columns: Tensor) -> Tensor:
    """`left[row] @ right[column]` for each entry."""
    if torch.is_grad_enabled() or len(rows) == 0:
        return (left[rows] * right[columns]).sum(1)
    # This gathers nothing, so it needs no tensor with a row for each edge.
    rows, columns = rows.contiguous(), columns.contiguous()
    return torch.ops.aten._embedding_bag_per_sample_weights_backward.default(
        left.contiguous(), right.contiguous(), columns, rows, rows, 0
    )
