"""Switches that the training loop sets and the backbones read, for the `accelerate` setting."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

# In a padded batch, (N, 1): true for the nodes that batch statistics may count.
real_nodes: ContextVar[Tensor | None] = ContextVar("real_nodes", default=None)


@contextmanager
def switched[Value](switch: ContextVar[Value], value: Value) -> Iterator[None]:
    token = switch.set(value)
    try:
        yield
    finally:
        switch.reset(token)


@contextmanager
def tensor_float32() -> Iterator[None]:
    """CUDA's float32 products round their inputs to 10 bits, and so can use the tensor cores."""
    products = torch.backends.cuda.matmul
    before = products.fp32_precision
    products.fp32_precision = "tf32"
    try:
        yield
    finally:
        products.fp32_precision = before
