"""Trainable low-rank updates of a frozen backbone's linear maps."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from graphprompt_bench.backbones.wrapped.hooks import Hooks
from graphprompt_bench.backbones.wrapped.products import route_updates
from graphprompt_bench.benchmark.core.ops.linear import LowRankUpdate, low_rank_updates


class LowRankFactors(nn.Module):
    """A and B for one weight. A convolution's weight counts as a matrix with a row for each filter."""

    def __init__(self, weight: Any, rank: int) -> None:
        super().__init__()
        inputs = weight[0].numel()
        bound = inputs**-0.5  # as for a new `nn.Linear`
        self.down = nn.Parameter(torch.empty(rank, inputs).uniform_(-bound, bound))
        self.up = nn.Parameter(torch.zeros(len(weight), rank))


@contextmanager
def adapted(layers: Iterable[nn.Module], factors: Any, scale: float) -> Iterator[None]:
    """Within the block, each layer's weight W acts as W + scale B A, with its own `LowRankFactors`."""
    updates = {
        layer: LowRankUpdate(own.down, scale * own.up) for layer, own in zip(layers, factors, strict=True)
    }
    with low_rank_updates(updates), Hooks() as hooks:
        route_updates(hooks, updates)
        yield
