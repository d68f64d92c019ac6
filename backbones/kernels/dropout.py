"""Dropout, with the ReLU before it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.benchmark.core.sparse import runs_natively


def dropout(x: Tensor, rate: float, rectify: bool) -> Tensor:
    x = x.relu() if rectify else x
    if rate != 0.5 or not runs_natively(x):
        return F.dropout(x, rate) if rate else x
    # The CPU's generator is slower than the layer's matrix products, so each draw decides eight values.
    draws = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_().view(torch.uint8)
    return x * (draws[: x.numel()] & 2).view_as(x).to(x.dtype)
