"""GFT's vocabulary: a vector quantiser with several heads."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.ops.linear import linear
from graphprompt_bench.benchmark.core.weights import State

CODES_IN_PENALTY = 32


class Codebook(nn.Module):
    """Each of H heads projects an embedding, and takes the nearest of its own K codes by cosine."""

    def __init__(self, width: int, heads: int, size: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, heads * width)
        self.codes = nn.Parameter(F.normalize(torch.randn(heads, size, width), dim=-1))

    @classmethod
    def from_state(cls, state: State) -> Self:
        heads, size, width = state["codes"].shape
        codebook = cls(width, heads, size)
        codebook.load_state_dict(state)
        return codebook

    def queries(self, embeddings: Tensor) -> Tensor:
        """From (N, C) to each head's input, a unit vector, (N, H, C)."""
        return F.normalize(linear(embeddings, self.projection).unflatten(1, (len(self.codes), -1)), dim=-1)

    def nearest(self, queries: Tensor) -> Tensor:
        """Each query's code, of unit length, (N, H, C). Its gradient goes to the codes."""
        codes = F.normalize(self.codes, dim=-1)
        heads, size, _ = codes.shape
        with torch.no_grad():
            chosen = (queries.transpose(0, 1) @ codes.mT).max(-1).indices.T
        return F.embedding(chosen + size * torch.arange(heads, device=codes.device), codes.flatten(0, 1))

    def overlap(self) -> Tensor:
        """The mean squared cosine within a sample of each head's codes, less that of orthogonal ones."""
        sampled = torch.randperm(self.codes.shape[1], device=self.codes.device)[:CODES_IN_PENALTY]
        codes = F.normalize(self.codes[:, sampled], dim=-1)
        return (codes @ codes.mT).square().mean() - 1 / len(sampled)


def straight_through(queries: Tensor, codes: Tensor) -> Tensor:
    """The codes' values, with a gradient that goes to the queries."""
    return codes.detach() + (queries - queries.detach())
