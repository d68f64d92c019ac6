"""The pieces that both forms of VGP are made of."""

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.method import Method


class LowRankOptions(Method.Options):
    rank: PositiveInt = 32
    """r, the width of the semantic space."""
    alpha: float = Field(0.2, ge=0, le=1)
    """The node prompt's share of a node's features."""
    beta: float = Field(0.2, ge=0, le=1)
    """The edge prompt's share of a layer's update."""


class SemanticProjection(nn.Linear):
    """The paper's MLP_s, which its code makes one layer and a GELU."""

    def reset_parameters(self) -> None:
        nn.init.kaiming_normal_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        return F.gelu(super().forward(features))


def zero_prompt(rank: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(rank, width))


def blend(features: Tensor, semantic: Tensor, prompt: Tensor, share: float) -> Tensor:
    """(1 - share) features + share semantic @ prompt, as one matrix product."""
    rows = torch.addmm(features.flatten(0, -2), semantic.flatten(0, -2), prompt, beta=1 - share, alpha=share)
    return rows.view_as(features)
